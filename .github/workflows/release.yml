name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: .ci/run
      - name: Hold the tag against the version and the changelog
        run: |
          version="${GITHUB_REF_NAME#v}"
          test "$(.venv/bin/kube-node-inspector --version)" = "kube-node-inspector $version"
          awk -v heading="## $version" '/^## / { wanted = ($0 == heading); next } wanted' CHANGELOG.md > notes.md
          test -s notes.md
      - run: .venv/bin/python -m build
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: |
            dist/
            notes.md

  # The job that may write runs none of the project's code.
  publish:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release
      - run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --notes-file notes.md
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
