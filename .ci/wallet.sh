# The stage `wallet`: coins, watch and sweep against a real node. Sourced by .ci/run.

stage_wallet() {
    need_installed
    need_bitcoind
    need_python
    together "scripts/test-wallet.py '$INSTALLED' '$BITCOIND'" \
        "scripts/test-watch.py '$INSTALLED' '$BITCOIND'"
}
