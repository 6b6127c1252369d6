# Pushing the tag vX.Y.Z publishes that version's binaries, image and chart.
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
  names:
    runs-on: ubuntu-24.04
    outputs:
      version: ${{ steps.names.outputs.version }}
      image: ${{ steps.names.outputs.image }}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - id: names
        name: Check that the tag is the version of the code
        run: |
          version=$(cargo metadata --no-deps --format-version 1 |
            jq -r '.packages[] | select(.name == "hubbub").version')
          if [[ $GITHUB_REF_NAME != "v$version" ]]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but Cargo.toml has version $version."
            exit 1
          fi
          echo "version=$version" >> "$GITHUB_OUTPUT"
          echo "image=ghcr.io/${GITHUB_REPOSITORY,,}" >> "$GITHUB_OUTPUT"

  binary:
    needs: names
    strategy:
      matrix:
        include:
          # The older runner links against an older C library, so the binary runs in more places.
          - {runner: ubuntu-22.04, platform: linux-x86_64}
          - {runner: ubuntu-22.04-arm, platform: linux-aarch64}
          - {runner: macos-15-intel, platform: macos-x86_64}
          - {runner: macos-15, platform: macos-aarch64}
          - {runner: windows-2025, platform: windows-x86_64}
    runs-on: ${{ matrix.runner }}
    env:
      ARCHIVE: hubbub-${{ needs.names.outputs.version }}-${{ matrix.platform }}
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      - run: cargo build --release --locked --bin hubbub
      - name: Check that a node starts and takes a message
        env:
          HUBBUB_DATA_DIR: ${{ runner.temp }}/data
          HUBBUB_ADMIN_TOKEN: only-for-this-check
          HUBBUB_TOKEN: only-for-this-check
        run: |
          target/release/hubbub serve &
          trap 'kill $!' EXIT
          target/release/hubbub cluster status --wait 1m
          target/release/hubbub send hello
      - name: Pack it
        run: |
          if [[ $RUNNER_OS == Windows ]]; then
            7z a "$ARCHIVE.zip" ./target/release/hubbub.exe LICENSE
          else
            tar -czf "$ARCHIVE.tar.gz" LICENSE -C target/release hubbub
          fi
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: ${{ env.ARCHIVE }}.*
          if-no-files-found: error

  image:
    needs: [names, binary]
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, architecture: amd64}
          - {runner: ubuntu-24.04-arm, architecture: arm64}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      TAG: ${{ needs.names.outputs.image }}:${{ needs.names.outputs.version }}-${{ matrix.architecture }}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - run: >
          docker build --file deploy/Dockerfile --tag "$TAG"
          --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
      - run: docker run --rm "$TAG" --version
      - name: Push it
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker push "$TAG"

  publish:
    needs: [names, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      VERSION: ${{ needs.names.outputs.version }}
      IMAGE: ${{ needs.names.outputs.image }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: actions/download-artifact@v4
        with: {path: dist, merge-multiple: true}
      - name: Give both images one name
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE:$VERSION"-{amd64,arm64}
      - name: Push a chart that names this image
        run: |
          sed -i "s|^  repository: hubbub$|  repository: $IMAGE|" helm/hubbub/values.yaml
          helm package helm/hubbub --version "$VERSION" --app-version "$VERSION" --destination dist
          helm template "dist/hubbub-$VERSION.tgz" | grep --fixed-strings "$IMAGE:$VERSION"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          helm push "dist/hubbub-$VERSION.tgz" "oci://${IMAGE%/*}/charts"
      - name: Publish the release
        run: |
          (cd dist && sha256sum hubbub-* > SHA256SUMS)
          awk -v version="$VERSION" '/^## / { on = ($2 == version); next } on' CHANGELOG.md > notes.md
          gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --notes-file notes.md
