#!/usr/bin/env bash
# Installs the command from the packaged crates and from a git URL, and replays a session with each.
# With --static, the first is linked statically, which compiles every dependency again.
set -euo pipefail
cd "$(dirname "$0")/.."

root=$PWD
target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

replay_with() {
  env -i HOME="$scratch" "$1/bin/fusebox" replay - <"$root/docs/examples/runaway.jsonl" | grep '1 halted'
}

echo "From the packaged crates:"
cargo package --locked --quiet --allow-dirty --no-verify -p fusebox-core -p fusebox --target-dir "$scratch/package"
mkdir "$scratch/core" "$scratch/host"
tar -xzmf "$scratch"/package/package/fusebox-core-*.crate -C "$scratch/core" --strip-components 1
tar -xzmf "$scratch"/package/package/fusebox-[0-9]*.crate -C "$scratch/host" --strip-components 1
# A package has no profiles. With the workspace's, the compiled dependencies are reused.
sed -n '/^\[profile\./,$p' Cargo.toml >"$scratch/profiles.toml"
options=(--target-dir "$target" --config "$scratch/profiles.toml")
[[ ${1:-} != --static ]] || options=(--target-dir "$target/static" --config "$scratch/host/static.toml")
# The core crate is not in a registry, so the patch points at its package.
cargo install --quiet --debug --path "$scratch/host" --root "$scratch/crates" "${options[@]}" \
  --config "patch.crates-io.fusebox-core.path='$scratch/core'" --locked
rm -r "$scratch/core" "$scratch/host"
if [[ ${1:-} == --static && $(readelf --program-headers "$scratch/crates/bin/fusebox") == *INTERP* ]]; then
  echo "error: the binary is not static" >&2 && exit 1
fi
(cd "$scratch" && replay_with "$scratch/crates")

echo "From a git URL:"
cargo install --locked --quiet --debug --git "file://$root" --rev "$(git rev-parse HEAD)" fusebox \
  --root "$scratch/git" --target-dir "$target"
(cd "$scratch" && replay_with "$scratch/git")
