name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.command }}
    runs-on: ubuntu-latest
    # The linters' versions, and the cross compiler's libraries, are Debian 12's.
    container: debian:12
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        command:
          - .ci/run
          - scripts/test-long
          - scripts/portability arm
          - scripts/portability python
          - scripts/portability clang highway threads
    steps:
      - run: apt-get update -qq && apt-get install -y -qq --no-install-recommends git ca-certificates curl bzip2
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      # For Highway 1.4, and for a PyTorch without several GB of CUDA.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - run: ${{ matrix.command }}
