name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make lint check-stubs check-wheels

  image:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
      - run: docker build --tag lookalike . && docker run --rm lookalike --version

  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, python: "3.11" }
          - { os: ubuntu-24.04-arm, python: "3.14" }
          - { os: macos-15, python: "3.13" }
          - { os: windows-2025, python: "3.12" }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: pip install uv
      # PyTorch's OpenMP clashes with that of FAISS on macOS, so training is tested only on Linux.
      - name: Install
        env:
          EXTRAS: ${{ runner.os == 'Linux' && 'cluster,milvus,ml' || 'cluster,milvus' }}
        run: uv pip install --system --torch-backend cpu --editable ".[$EXTRAS]" --group dev
      # The labelled data is not in the repository. With CI empty, the tests that need it skip.
      - run: CI='' python -m pytest
