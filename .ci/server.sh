# The Electrum server, against real programs. Sourced by `run`.

stage_server() {
    need_packages openssl
    need_python
    need_bitcoind
    need_electrumx
    need_installed
    together 'scripts/test-sparrow.py "$INSTALLED" "$BITCOIND" "$ELECTRUMX"' \
        'scripts/test-server.py "$INSTALLED" "$BITCOIND" &&
            scripts/test-with-bitcoind.py "$INSTALLED" "$BITCOIND"'
}
