name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    container:
      image: debian:bookworm
      # An init process reaps the servers that the crash tests kill.
      options: --init --shm-size=1g
    steps:
      - name: Install what a checkout needs
        run: |
          apt-get update
          apt-get install -y --no-install-recommends bzip2 ca-certificates git make
      - uses: actions/checkout@v4
        with:
          # A test builds the first release from history.
          fetch-depth: 0
      - name: Install micromamba, which fetches PostgreSQL 16 to 18
        uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: make test
        run: |
          git config --global --add safe.directory '*'
          bash .ci/run
      - name: Collect the logs
        if: failure()
        run: |
          find /var/cache/thermos/log /var/tmp -type f \
            \( -name '*.log' -o -name '*.diffs' -o -name 'regress_log_*' \) -print0 |
            tar -czf logs.tar.gz --null --files-from=-
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: logs
          path: logs.tar.gz
