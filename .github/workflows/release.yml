# Builds the source gem and the precompiled ones, tries them, and for a version tag publishes them.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  source:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: ruby/setup-ruby@v1
        with:
          ruby-version: "3.4"
      - run: rake build
      - name: Check that the tag names this version
        if: github.ref_type == 'tag'
        run: test -f "pkg/ruby-tia-${GITHUB_REF_NAME#v}.gem"
      - run: gem install rb_sys && .github/check-gem pkg/*.gem
      - uses: actions/upload-artifact@v4
        with:
          name: gem-source
          path: pkg/*.gem
          if-no-files-found: error

  precompile:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        platform: [x86_64-linux, aarch64-linux, x86_64-linux-musl, aarch64-linux-musl, x86_64-darwin, arm64-darwin]
    steps:
      - uses: actions/checkout@v5
      - uses: ruby/setup-ruby@v1
        with:
          ruby-version: "3.4"
          bundler-cache: true
      - uses: oxidize-rb/actions/cross-gem@v1
        id: build
        with:
          platform: ${{ matrix.platform }}
          ruby-versions: "3.2,3.3,3.4,4.0"
      - uses: actions/upload-artifact@v4
        with:
          name: gem-${{ matrix.platform }}
          path: ${{ steps.build.outputs.gem-path }}
          if-no-files-found: error

  check:
    needs: precompile
    runs-on: ${{ matrix.target.runner }}
    strategy:
      fail-fast: false
      matrix:
        ruby: ["3.2", "3.3", "3.4", "4.0"]
        target:
          - { platform: x86_64-linux, runner: ubuntu-latest }
          - { platform: aarch64-linux, runner: ubuntu-24.04-arm }
          - { platform: x86_64-linux-musl, runner: ubuntu-latest }
          - { platform: aarch64-linux-musl, runner: ubuntu-24.04-arm }
          - { platform: x86_64-darwin, runner: macos-15-intel }
          - { platform: arm64-darwin, runner: macos-latest }
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          name: gem-${{ matrix.target.platform }}
          path: pkg
      - if: ${{ !endsWith(matrix.target.platform, 'musl') }}
        uses: ruby/setup-ruby@v1
        with:
          ruby-version: ${{ matrix.ruby }}
      - if: ${{ !endsWith(matrix.target.platform, 'musl') }}
        run: .github/check-gem pkg/*.gem
      - if: endsWith(matrix.target.platform, 'musl')
        run: >-
          docker run --rm --volume "$PWD:/src" --workdir /src ruby:${{ matrix.ruby }}-alpine
          sh -c 'apk add bash && .github/check-gem pkg/*.gem'

  publish:
    if: github.ref_type == 'tag'
    needs: [source, check]
    runs-on: ubuntu-latest
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: gem-*
          merge-multiple: true
      - uses: ruby/setup-ruby@v1
        with:
          ruby-version: "3.4"
      - uses: rubygems/configure-rubygems-credentials@v1.0.0
      - run: for gem in *.gem; do gem push "$gem"; done
