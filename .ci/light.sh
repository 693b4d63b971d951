# The BlindBit protocols, between the installed binary, grpcio and a real node. Sourced by `run`.

install_grpcio() {
    python3 -m venv "$1"
    "$1/bin/pip" install grpcio-tools==1.85.1
}

stage_light() {
    need_packages openssl
    need_python
    once grpcio-1.85.1 install_grpcio
    need_bitcoind
    need_installed
    "$TOOLS/grpcio-1.85.1/bin/python" scripts/test-light.py "$INSTALLED" "$BITCOIND"
}
