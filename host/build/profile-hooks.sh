#!/usr/bin/env bash
# Rewrites hook-functions.txt from a profile of many hooks. It needs perf and jq.
#
#     CARGO_PROFILE_RELEASE_STRIP=false cargo build --release
#     host/build/profile-hooks.sh target/release/fusebox
set -euo pipefail

list=$(realpath "$(dirname "$0")")/hook-functions.txt
home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
cp "${1:?the first argument must name a release build with symbols}" "$home/fusebox"
mkdir "$home/project" && cd "$home/project"
isolated=(env -i HOME="$home" PATH="$PATH")

touch README.md
"${isolated[@]}" "$home/fusebox" init claude >/dev/null
"${isolated[@]}" git init -q && "${isolated[@]}" git add -A
"${isolated[@]}" git -c user.name=dev -c user.email=dev@example.com commit -qm start

# Most functions run once for less than a microsecond, so few runs would miss them.
jq -nc --arg cwd "$PWD" --arg transcript "$home/session.jsonl" '
  [["Bash", {command: "cargo test --workspace 2>&1 | tail -20 && git status"}],
   ["Bash", {command: "grep -rn item src | head"}],
   ["Read", {file_path: "\($cwd)/README.md"}],
   ["Write", {file_path: "\($cwd)/a.py", content: "x = 1"}]] as $calls
  | range(1200) as $n | $calls[$n % 4] as [$tool, $input]
  | {type: "assistant", message: {id: "\($n)", model: "claude-sonnet-4-5",
      content: [{type: "text", text: "Step \($n) is next."}], usage: {input_tokens: 1, output_tokens: 1}}},
    ({session_id: "\($n / 100 | floor)", cwd: $cwd, transcript_path: $transcript, tool_name: $tool,
      tool_input: $input, tool_use_id: "\($n)", tool_response: {stdout: "line \($n)"}}
      | .hook_event_name = ("PreToolUse", "PostToolUse"))' >"$home/rows"

perf record --quiet --freq 20000 --all-user --output "$home/perf.data" -- "${isolated[@]}" bash -c '
  while read -r reply && read -r before && read -r after; do
    echo "$reply" >>~/session.jsonl
    ~/fusebox hook claude <<<"$before" && ~/fusebox hook claude <<<"$after"
  done <~/rows >/dev/null'

# The hashes in a symbol change with the compiler and the lock file.
perf script --input "$home/perf.data" --no-demangle --dsos fusebox --fields ip,sym |
  awk '$2 ~ /^[A-Za-z_][A-Za-z0-9_.$]*$/ { print $2 }' |
  sed -E 's/17h[0-9a-f]{16}E.*/17h*/; /^_R/ s/Cs[0-9A-Za-z]{9,11}_/Cs*_/g' | LC_ALL=C sort -u >"$list"
