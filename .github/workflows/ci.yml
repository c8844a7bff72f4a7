name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    strategy:
      matrix:
        node: [20, 24]
    runs-on: ubuntu-latest
    # Debian, whose PostgreSQL and Chromium packages .ci/run installs.
    container: node:${{ matrix.node }}-bookworm
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory '*'
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run
