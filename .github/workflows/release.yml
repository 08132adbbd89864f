# Pushing a tag such as v0.2.0 drafts a release with a binary for each platform.
name: release
on:
  push:
    tags: ["v*"]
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
          # The oldest Linux image, so that the binary finds its glibc on more machines.
          - {os: ubuntu-22.04, target: x86_64-unknown-linux-gnu}
          - {os: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu}
          - {os: macos-latest, target: aarch64-apple-darwin}
          - {os: windows-latest, target: x86_64-pc-windows-msvc}
    runs-on: ${{ matrix.os }}
    env:
      NAME: shmake-${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal
      - run: cargo +1.95 install --locked --path . --root "$NAME"
      - name: Try it as a new user would
        run: |
          shmake="$PWD/$NAME/bin/shmake"
          test "v$("$shmake" --version | cut -d ' ' -f 2)" = "$GITHUB_REF_NAME"
          cd "$(mktemp -d)"
          "$shmake" init
          "$shmake" run quickstart.yaml
          "$shmake" report quickstart.yaml -o report.html
      - run: |
          cp README.md CHANGELOG.md LICENSE-* "$NAME"
          tar --exclude '.crates*' -czf "$NAME.tar.gz" "$NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ env.NAME }}
          path: ${{ env.NAME }}.tar.gz
  draft:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum -- *.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --notes "See CHANGELOG.md." -- *.tar.gz SHA256SUMS
