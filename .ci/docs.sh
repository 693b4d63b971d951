# The docs: their links, the man page, and all code in the README and the guides. Sourced by `run`.

stage_docs() {
    need_packages curl jq openssl groff-base systemd make pkgconf
    need_python
    need_bitcoind
    need_electrumx
    need_installed

    local pages
    mapfile -t pages < <(git ls-files '*.md')
    .ci/links.py "${pages[@]}"
    diff /dev/null <(groff -man -ww -z docs/koblitz.1 2>&1) || fail "groff objects to the man page"

    # The stage `python` leaves the package there, and `drop-in` has built what a guide installs.
    [[ -d $SCRATCH/site/koblitz ]] ||
        CARGO_TARGET_DIR=$TARGET pip install --quiet --no-deps --target "$SCRATCH/site" ./bindings/python
    PYTHONPATH=$SCRATCH/site scripts/test-docs.py "$INSTALLED" "$BITCOIND" "$ELECTRUMX"
}
