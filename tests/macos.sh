#!/usr/bin/env bash
# Type-checks the workspace for macOS. Nothing is linked, so the dependencies' C code is not compiled.
set -euo pipefail
cd "$(dirname "$0")/.."
source tests/tools.sh

export CC_aarch64_apple_darwin=true AR_aarch64_apple_darwin=true
PATH=$GUEST_TOOLS:$PATH RUSTFLAGS="-D warnings" cargo check --locked --workspace --all-targets \
  --target aarch64-apple-darwin --target-dir "$FUSEBOX_TOOLS/macos"
