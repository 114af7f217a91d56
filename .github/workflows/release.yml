# Tests on Linux, macOS and Windows, and builds each system's executable, wheel and npm packages.
# A tag such as v0.2.0 also makes a draft release of them, with checksums. Nothing is published to a registry.
name: release

on:
  push:
    tags: ['v*']
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: linux-x64, runner: ubuntu-22.04 }
          - { name: linux-arm64, runner: ubuntu-22.04-arm }
          - { name: darwin-arm64, runner: macos-15 }
          - { name: darwin-x64, runner: macos-15-intel }
          - { name: win32-x64, runner: windows-2025 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with: { node-version: 22 }
      - uses: actions/setup-python@v6
        with: { python-version: '3.11' }
      - run: rustup toolchain install 1.95.0 --profile minimal && rustup override set 1.95.0
      - name: Install BoringSSL's assembler
        if: runner.os == 'Windows'
        run: choco install nasm --no-progress && echo 'C:\Program Files\NASM' >>"$GITHUB_PATH"
      - name: Install the build tools
        if: runner.os == 'Linux'
        run: .ci/need rust

      - name: Run the portable tests
        run: .ci/portable-tests
      - name: Build with a profile
        if: runner.os == 'Linux'
        run: make release
      - name: Build
        if: runner.os != 'Linux'
        run: cargo build --locked --release
      # The Arm runner has no Chrome.
      - name: Check the set-up and run the demo in a real browser
        if: matrix.name != 'linux-arm64'
        run: target/release/writegate doctor && target/release/writegate demo

      - name: Pack
        run: |
          executable=writegate${{ runner.os == 'Windows' && '.exe' || '' }}
          clients/pack "target/release/$executable" dist
          tar -czf 'dist/writegate-${{ matrix.name }}.tar.gz' LICENSE -C target/release "$executable"
      # Every system packs the same npm package `writegate`, so one copy is kept.
      - if: matrix.name != 'linux-x64'
        run: rm dist/writegate-[0-9]*.tgz
      - uses: actions/upload-artifact@v4
        with: { name: '${{ matrix.name }}', path: dist }

  static:
    strategy:
      matrix:
        arch: [x86_64, aarch64]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install 1.95.0 --profile minimal && rustup override set 1.95.0
      - run: |
          .ci/cross/static '${{ matrix.arch }}' build --locked --release
          mkdir dist
          tar -czf 'dist/writegate-linux-${{ matrix.arch }}-static.tar.gz' LICENSE \
            -C 'target/cross/${{ matrix.arch }}-unknown-linux-musl/release' writegate
      - uses: actions/upload-artifact@v4
        with: { name: 'static-${{ matrix.arch }}', path: dist }

  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - name: Allow the jail's user namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      # The tests use Debian's Chromium and its headless shell, so they run in the project's image.
      - run: |
          docker build --target tools --tag writegate-tools .
          docker run --privileged --shm-size 1g --volume "$PWD:/src" writegate-tools make test test-slow

  release:
    needs: [build, static, test]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with: { path: dist, merge-multiple: true }
      - run: cd dist && sha256sum -- * >../SHA256SUMS && mv ../SHA256SUMS .
      - uses: actions/upload-artifact@v4
        with: { name: checksums, path: dist/SHA256SUMS }
      - if: github.ref_type == 'tag'
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --repo "$GITHUB_REPOSITORY"
