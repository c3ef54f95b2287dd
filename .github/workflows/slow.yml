name: Slow tests

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.name }}
    runs-on: ubuntu-latest
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: Slow and fault tests, target: test-slow, kubernetes: 1.34.3 }
          - { name: Kubernetes 1.32, target: test, kubernetes: 1.32.3 }
          - { name: Kubernetes 1.30, target: test, kubernetes: 1.30.3 }
    env:
      LAB_KUBERNETES: ${{ matrix.kubernetes }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make ${{ matrix.target }}
