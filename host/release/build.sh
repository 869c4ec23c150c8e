#!/usr/bin/env bash
# Builds the release artifacts for each target: a wheel, npm packages, an archive and an SBOM.
#
#     host/release/build.sh [--debug] DIRECTORY [TARGET...]
#
# The default target is this machine's. It needs the programs in requirements.txt, jq and npm.
# With --debug, it skips optimization and uses this machine's C library, which is enough for tests.
set -euo pipefail

is_debug=false
[[ ${1:-} != --debug ]] || { is_debug=true && shift; }
mkdir -p "${1:?the first argument must name the output directory}"
output=$(cd "$1" && pwd)
shift
cd "$(dirname "$0")"

host=$(rustc --print host-tuple)
metadata=$(cargo metadata --locked --no-deps --format-version 1)
package=$(jq '.packages[] | select(.name == "fusebox") | {version, description, license}' <<<"$metadata")
version=$(jq -r .version <<<"$package")
work=$(jq -r .target_directory <<<"$metadata")/packages
rm -rf "$work"

# Prints the name that npm uses for a target.
npm_platform() {
  case $1 in
    x86_64-unknown-linux-gnu) echo linux-x64 ;;
    aarch64-unknown-linux-gnu) echo linux-arm64 ;;
    aarch64-apple-darwin) echo darwin-arm64 ;;
    *) echo "error: $1 is not a supported target" >&2 && return 1 ;;
  esac
}

# Packs a directory for npm. The second argument is a jq expression for the rest of package.json.
pack_for_npm() {
  cp ../../LICENSE ../../README.md "$1/"
  jq ". + $2" <<<"$package" >"$1/package.json"
  (cd "$1" && npm pack --silent --pack-destination "$output")
}

build() {
  local target=$1 dir=$work/$1 platform precompile=() options=()
  platform=$(npm_platform "$target")
  [[ ${target%%-*} == "${host%%-*}" ]] || precompile=(--features fusebox-core/cross-compile)
  cargo run --locked --quiet -p fusebox --example precompile ${precompile[@]+"${precompile[@]}"} \
    -- "$target" "$dir/precompiled"

  if $is_debug; then
    options=(--profile dev --compatibility linux)
  elif [[ $target == *linux* ]]; then
    # Zig links against glibc 2.17, whatever this machine has.
    options=(--release --zig --compatibility manylinux2014)
  else
    options=(--release)
  fi
  $is_debug && [[ $target == "$host" ]] || options+=(--target "$target")
  FUSEBOX_PRECOMPILED=$dir/precompiled maturin build --locked --out "$dir" "${options[@]}"

  # Every artifact has the binary from the wheel.
  local name=fusebox-$version-$target
  python3 -m zipfile --extract "$dir"/*.whl "$dir/wheel"
  mkdir "$dir/$name" "$dir/npm"
  install -m 755 "$dir"/wheel/*.data/scripts/fusebox "$dir/$name/"
  cp "$dir"/wheel/*.dist-info/sboms/*.json "$output/$name.cdx.json"
  cp ../../LICENSE ../../README.md "$dir/$name/"
  tar -czf "$output/$name.tar.gz" -C "$dir" "$name"
  mv "$dir"/*.whl "$output/"

  cp -p "$dir/$name/fusebox" "$dir/npm/"
  local libc=""
  [[ $target != *linux* ]] || libc=', libc: ["glibc"]'
  pack_for_npm "$dir/npm" \
    "{name: \"fusebox-$platform\", os: [\"${platform%-*}\"], cpu: [\"${platform#*-}\"]$libc}"
}

for target in "${@:-$host}"; do
  build "$target"
done

mkdir "$work/launcher"
cp launcher.cjs "$work/launcher/"
pack_for_npm "$work/launcher" '{name: "fusebox", bin: {fusebox: "launcher.cjs"}, optionalDependencies:
  {"fusebox-linux-x64": .version, "fusebox-linux-arm64": .version, "fusebox-darwin-arm64": .version}}'

cd "$output"
shasum --algorithm 256 fusebox* >SHA256SUMS
