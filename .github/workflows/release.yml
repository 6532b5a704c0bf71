name: Release

on:
  push:
    tags: ["*-v[0-9]*"]
  schedule:
    - cron: "43 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

env:
  CARGO_INCREMENTAL: 0
  CARGO_TERM_COLOR: always
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  release-check:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          # Released versions are taken from their tags, and from the released commit.
          fetch-depth: 0
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy
      - uses: Swatinem/rust-cache@v2
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: cargo install --locked cargo-semver-checks@0.51.0
      - run: cargo fetch --locked
      - run: cargo xtask release-check

  outside:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: cargo xtask outside --latest

  audit:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo install --locked cargo-audit
      - run: cargo audit

  packages:
    strategy:
      fail-fast: false
      matrix:
        # A binary needs the C library that built it or a newer one, so these are the oldest Linux runners.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15-intel, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: cargo fetch --locked
      - run: cargo xtask package
      - run: .ci/try-packages
      - uses: actions/upload-artifact@v4
        with:
          name: packages-${{ matrix.runner }}
          path: dist/*
          if-no-files-found: error

  checksums:
    needs: packages
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: packages-*
          merge-multiple: true
      - run: sha256sum stepgate* > SHA256SUMS
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: "*"
          if-no-files-found: error

  # A person reads the draft, and then publishes it.
  draft:
    if: startsWith(github.ref, 'refs/tags/stepgate-v')
    needs: [release-check, outside, audit, checksums]
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
    env:
      GH_REPO: ${{ github.repository }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: release
      - name: Check that the tag names the version that was built
        run: test -f "stepgate-${GITHUB_REF_NAME#stepgate-v}-linux-x86_64.tar.gz"
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md." ./*
