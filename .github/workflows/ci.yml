name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        include:
          - { python: "3.11", task: tests }
          - { python: "3.13", task: tests }
          - { python: "3.11", task: lowest }
          - { python: "3.11", task: lint }
          - { python: "3.11", task: docs }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: bash .ci/install-browser
        if: matrix.task == 'tests' || matrix.task == 'lowest'
      # A public runner has no ../shared. Without CI set, the tests that read it skip.
      - run: env -u CI python run.py ${{ matrix.task }}
