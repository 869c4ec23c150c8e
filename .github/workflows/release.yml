# Builds the release artifacts on a machine of each platform, and tests them there. It publishes nothing.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: rustup default 1.95.0
      - run: pip install -r host/release/requirements.txt
      - run: host/release/build.sh dist
      - run: tests/release.sh dist
      - run: tests/packaged.sh --static
        if: runner.os == 'Linux'
      - uses: actions/upload-artifact@v4
        with:
          name: fusebox-${{ matrix.runner }}
          path: dist
