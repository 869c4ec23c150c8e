#!/usr/bin/env bash
# Runs the tests that `cargo test` lists as ignored: those against PostgreSQL, PgBouncer, a registry,
# oras, cosign, an OpenTelemetry collector, a recent git, strace, four languages' test runners and the
# guests' toolchains. Each starts its own servers, on loopback.
# Arguments select tests by name.
set -euo pipefail
cd "$(dirname "$0")/.."
source tests/tools.sh
PATH=$FUSEBOX_TOOLS/git/bin:$FUSEBOX_TOOLS/go/bin:$PATH cargo test --locked --workspace --lib --test outside -- --ignored "$@"
