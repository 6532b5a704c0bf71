name: Weekly

on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

env:
  CARGO_INCREMENTAL: 0
  CARGO_TERM_COLOR: always
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  # Thousands of trials, which take minutes without optimisation.
  crashes:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: Swatinem/rust-cache@v2
      - run: cargo run --locked -- -c examples/fix-test/stepgate.toml test --crash --review

  # Claude Code, Codex and Gemini CLI, which are too large to install for every change.
  coding-agents:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: Swatinem/rust-cache@v2
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: cargo build --locked --bin stepgate
      - run: crates/hook/hosts/run target/debug/stepgate
