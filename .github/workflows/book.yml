name: Test and publish the book

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    # CIFAR's server has taken an hour over one download.
    timeout-minutes: 180
    env:
      ESA_DATA: ${{ github.workspace }}/data
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - id: datasets
        uses: actions/cache/restore@v5
        with:
          path: data
          key: datasets-1
      - name: Install, with the CPU build of torch
        run: make setup
        env:
          PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
      - name: Download the datasets
        run: .venv/bin/python -c 'import esa; [esa.load_dataset(name) for name in ("mnist", "cifar10", "cifar100")]'
      # Saved at once, so that a failing test does not cost the download again.
      - if: steps.datasets.outputs.cache-hit != 'true'
        uses: actions/cache/save@v5
        with:
          path: data
          key: datasets-1
      - run: make lint guard test
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _build/html

  publish:
    if: github.event_name == 'push'
    needs: test
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v5
