# pyproject.toml says which wheels to build, and how each is tested.
name: Wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheels:
    runs-on: ${{ matrix.machine }}
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        machine: [ubuntu-latest, ubuntu-24.04-arm, macos-latest]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: pipx run --spec "cibuildwheel>=3.1,<4" cibuildwheel --output-dir wheelhouse
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.machine }}
          path: wheelhouse/*.whl
          if-no-files-found: error
