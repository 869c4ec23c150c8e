#!/usr/bin/env bash
# Rebuilds the components that the host embeds. With --check, the script only compares them
# with the committed components, and fails if they differ.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly COMPILER=1.96.0 TARGET=wasm32-unknown-unknown

if [[ $(rustc --version) != "rustc $COMPILER "* ]]; then
  export RUSTUP_TOOLCHAIN=$COMPILER
  if [[ $(rustc --version 2>/dev/null) != "rustc $COMPILER "* ]]; then
    echo "error: the components are built with Rust $COMPILER. Put it on PATH, or run:" >&2
    echo "  rustup toolchain install $COMPILER --profile minimal --target $TARGET" >&2
    exit 1
  fi
fi

# A profile override for the host, such as one that keeps symbols, would also change the components.
unset "${!CARGO_PROFILE_@}" CARGO_INCREMENTAL

names=() packages=()
for manifest in policies/*/Cargo.toml; do
  names+=("$(basename "$(dirname "$manifest")")")
  packages+=(--package "${names[${#names[@]} - 1]}")
done

# The compiler includes a linker that produces components, so pinning the compiler pins both.
# Every evaluation uses a fresh instance, and a small stack reduces the memory to map for it.
# Most evaluations need no more than this initial heap.
flags=(-Clinker=wasm-component-ld -Clink-arg=-zstack-size=65536 -Clink-arg=--initial-heap=131072)
# The Rego interpreter links a source of randomness, which no policy can call.
flags+=('--cfg=getrandom_backend="unsupported"')

# Panic messages contain source paths, which must not depend on the machine.
cargo fetch --locked --quiet
for registry in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*; do
  flags+=("--remap-path-prefix=$registry=crates")
done
commit=$(rustc -vV | sed -n 's/^commit-hash: //p')
flags+=("--remap-path-prefix=$(rustc --print sysroot)/lib/rustlib/src/rust=/rustc/$commit")

build_dir=${CARGO_TARGET_DIR:-target}/guests
CARGO_ENCODED_RUSTFLAGS=$(IFS=$'\x1f' && echo "${flags[*]}") \
  cargo build --locked --profile guest --target $TARGET --target-dir "$build_dir" "${packages[@]}"

fresh=$(mktemp -d)
trap 'rm -r "$fresh"' EXIT
for name in "${names[@]}"; do
  install -m 644 "$build_dir/$TARGET/guest/${name//-/_}.wasm" "$fresh/$name.wasm"
done

if [[ ${1:-} == --check ]]; then
  diff -rq "$fresh" policies/components || { echo "error: run policies/build.sh and commit the result" >&2 && exit 1; }
  echo "The ${#names[@]} committed components equal a rebuild."
else
  rm -f policies/components/*.wasm
  cp "$fresh"/*.wasm policies/components/
fi
