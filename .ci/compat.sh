# What was written against the release, or stored with it, must work with today's product.
# Sourced by `run`. Each function takes the folder of the released tree.

RELEASE=f581e64c2e20a881acf550843f4e512d80a02d32

# Released tests that pin a result which has since been corrected.
CORRECTED=(
    a_bad_wallet_is_refused_without_showing_its_keys                # One wallet, stated twice.
    addresses_follow_the_files_network_and_warn_of_unscanned_labels # No note on a spend key.
)

# Puts the released command line and its tests into a workspace of links to today's members, and
# goes there. Cargo takes that for the checkout, moved, so it compiles only what is new.
enter_released_crate() {
    local workspace=$SCRATCH/compat name
    mkdir -p "$workspace/crates"
    cp Cargo.toml Cargo.lock "$workspace"
    ln -s "$ROOT"/{bindings,docs,examples,README.md} "$workspace"
    ln -s "$ROOT"/crates/* "$workspace/crates"
    cp -r "$1/crates/koblitz-cli" "$workspace/crates/released"
    cd "$workspace/crates/released" || exit
    for name in koblitz-cli koblitz; do
        sed -i "s/^name = \"$name\"/name = \"released-$name\"/" Cargo.toml
    done
    mv tests/cli tests/released

    # Hidden items are outside the promise.
    sed -i 's/^use koblitz_chain::internals::printable;/fn printable(text: \&str) -> String { text.into() }/' \
        src/output.rs src/summary.rs
    sed -i 's/self.options().node_at(&self.source)/Ok(None)/' src/args.rs
    sed -i 's/named.has_added_labels()/false/' src/commands/address.rs

    # The tests run today's binary on the released files. The wording of messages is not promised.
    sed -i "s|env!(\"CARGO_BIN_EXE_koblitz\")|\"$INSTALLED\"|" tests/released/*.rs
    sed -i -e "s|Path::new(env!(\"CARGO_MANIFEST_DIR\")).join(\"../..\")|\"$1\".into()|" \
        -e 's/assert!(self.err.contains(part), .*/let _ = part;/' tests/released/support.rs
    # A new index has today's format, and its files have other serial numbers.
    local last='fs::read_dir(dir.join("rows")).unwrap().map(|file| file.unwrap().path()).max().unwrap()'
    sed -i -e 's/"version 1"/"version "/' \
        -e "s#dir.join(\"rows/0000106-0000114-3.parquet\")#$last#" tests/released/index.rs
    cp "$ROOT/.ci/released_settings.rs" tests/released/settings.rs
    echo 'mod settings;' >>tests/released/main.rs
}

# The released command line builds on today's crates, and its tests pass with today's binary.
released_command_line() {
    enter_released_crate "$1"
    # Building a test builds its package's binary too.
    cargo test --workspace --test released --target-dir "$TARGET" -- "${CORRECTED[@]/#/--skip=}"
    INSTALLED=$TARGET/debug/released-koblitz check_scan --
}

# An index that the release wrote opens, is sound, and grows to hold every payment.
released_index() {
    local index=$SCRATCH/released-index chain=$1/examples/regtest
    cp -r "$1/crates/koblitz-chain/tests/fixtures/index-v1" "$index"
    "$INSTALLED" verify "$index"
    "$INSTALLED" index "$chain/blocks" --into "$index"
    diff <(payments <"$chain/matches.csv") \
        <("$INSTALLED" scan --wallet "$chain/wallet.json" "$index" --format csv | payments)
}

stage_compat() {
    need_packages g++ make pkgconf openssl
    need_opencl
    need_python
    need_installed
    local released=$SCRATCH/released
    mkdir "$released"
    git archive "$RELEASE" | tar x -C "$released"
    (released_command_line "$released")
    released_index "$released"

    # The released header, tests and examples, with today's libraries.
    make -C bindings/c
    CARGO_TARGET_DIR=$TARGET make -C "$released/bindings/c" check CARGO=true CHECK="$SCRATCH/c"

    bindings/duckdb/build.py
    # The stage `python` leaves today's package here.
    [[ -d $SCRATCH/site ]] ||
        CARGO_TARGET_DIR=$TARGET pip install --quiet --no-deps --target "$SCRATCH/site" bindings/python
    export KOBLITZ_BINARY=$INSTALLED PYTHONPATH=$SCRATCH/site CARGO_TARGET_DIR=$TARGET
    cd "$released" || exit
    # Corrected: on regtest the server's address starts with sprt, or Sparrow drops its payments.
    sed -i -e 's/(await response)\["address"\]/&[4:-6]/' \
        -e 's/(\[0\], WALLET\["address"\]/&[3:-6]/' scripts/test-server.py
    # Every released SQL function must exist. Others may have joined them.
    sed -i 's/- before == documented/- before >= documented/' bindings/duckdb/tests/test_loading.py
    # The Spark example calls nothing that the other tests do not.
    local tests="python -m pytest -q -p no:cacheprovider"
    together "$tests bindings/python/tests -k 'not spark'" "$tests bindings/duckdb/tests &&
        scripts/test-server.py $INSTALLED && python scripts/test-with-duckdb.py $INSTALLED"
}
