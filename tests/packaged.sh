#!/usr/bin/env bash
# Installs the crate that `cargo package` makes, linked statically, and replays a session with it in an empty home.
set -euo pipefail
cd "$(dirname "$0")/.."

target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

cargo package --locked --quiet --allow-dirty --no-verify -p fusebox --target-dir "$scratch/package"
tar -xzmf "$scratch"/package/package/fusebox-*.crate -C "$scratch"
cargo install --locked --quiet --debug --path "$scratch"/fusebox-*/ --root "$scratch" --target-dir "$target/packaged" \
  --config "$scratch"/fusebox-*/static.toml
rm -r "$scratch"/fusebox-*/

cd "$scratch"
[[ $(readelf --program-headers bin/fusebox) != *INTERP* ]] || { echo "error: the binary is not static" >&2 && exit 1; }
env -i HOME="$scratch" bin/fusebox replay - <"$OLDPWD/docs/examples/runaway.jsonl" | grep '1 halted'
