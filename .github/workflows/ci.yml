name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  CARGO_INCREMENTAL: 0
  CARGO_TERM_COLOR: always
  # The workspace's `rust-version`. A floating toolchain would bring new lints to old commits.
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  xtask:
    name: ${{ matrix.task }}
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        # Not `test --strict`: the corpus is not in the repository, so its suites are skipped here.
        task: [lint, test]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - uses: Swatinem/rust-cache@v2
        with:
          key: ${{ matrix.task }}
      - run: cargo fetch --locked
      - run: cargo xtask ${{ matrix.task }}

  interop:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: Swatinem/rust-cache@v2
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # The checks run in a network namespace, which Ubuntu lets only root set up by default.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: cargo build --locked --bin stepgate
      - run: proxy/interop/run target/debug/stepgate
      - run: crates/server/browser/run target/debug/stepgate
      - run: clients/python/run target/debug/stepgate
      - run: clients/typescript/run target/debug/stepgate
      - run: examples/crashes/run target/debug/stepgate
      - run: crates/hook/hosts/run --lint
