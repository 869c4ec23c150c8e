#!/usr/bin/env bash
# Installs the wheel, the npm package and the archive from a directory that host/release/build.sh
# filled for this machine. Each goes into an empty home without Rust, and must guard a loop there.
set -euo pipefail
dist=$(cd "${1:?the first argument must name the directory of artifacts}" && pwd)
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() { echo "error: $1" >&2 && exit 1; }
(cd "$dist" && shasum --algorithm 256 --check --quiet SHA256SUMS)
jq -e '.components | map(.name) | index("wasmtime")' "$dist"/*.cdx.json >/dev/null || fail "the SBOM is incomplete"

mkdir "$scratch/tools"
ln -s "$(python3 -c 'import sys; print(sys.executable)')" "$scratch/tools/python3"
ln -s "$(command -v node)" "$(command -v npm)" "$scratch/tools/"
as_user() { env -i HOME="$home" PATH="$home/package/bin:$scratch/tools:/usr/bin:/bin" "$@"; }

install_wheel() {
  as_user python3 -m venv "$home/package"
  as_user "$home/package/bin/pip" install --quiet --disable-pip-version-check --no-index "$dist"/*.whl
}
install_npm() { as_user npm install --silent --offline --global --prefix "$home/package" "$dist"/*.tgz; }
install_archive() {
  mkdir -p "$home/package/bin"
  tar -xzf "$dist"/*.tar.gz -C "$home/package/bin" --strip-components 1
}

# Runs one of the hooks that `init` installed for Claude Code, with nothing but the system on PATH.
hook() {
  local command
  command=$(jq -r ".hooks.$1[0].hooks[0].command" "$home/.claude/settings.json")
  jq -n --arg id "$2" '{session_id: "s", cwd: env.PWD, tool_use_id: $id, tool_name: "Bash",
    tool_input: {command: "./migrate"}, error: "Exit code 1\nlocked"}' |
    env -i HOME="$home" PATH=/usr/bin:/bin sh -c "$command"
}

for kind in wheel npm archive; do
  home=$scratch/$kind
  mkdir -p "$home/project"
  cd "$home/project"
  "install_$kind"

  log=$(as_user env FUSEBOX_LOG=info fusebox init claude 2>&1)
  [[ $log == *"will be guarded"* ]] || fail "init failed: $log"
  [[ $log != *compiling* ]] || fail "init compiled policies: $log"
  as_user env FUSEBOX_LOG=info fusebox replay "$root/docs/examples/runaway.jsonl" >replay.log 2>&1 || true
  grep -q '1 halted' replay.log || fail "replay found no halt"
  ! grep compiling replay.log || fail "replay compiled policies"

  # The hooks must not depend on the package, which an upgrade or a cleaned cache removes.
  rm -r "$home/package"
  for call in $(seq 10); do
    [[ $(hook PreToolUse "$call") != *'"continue":false'* ]] || break
    hook PostToolUseFailure "$call" >/dev/null
  done
  [[ $call == 7 ]] || fail "the $kind did not halt the loop at the seventh call"
  echo "The $kind guards a loop."
done
