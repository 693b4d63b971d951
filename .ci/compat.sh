# What was written against the release must work with today's product. Sourced by `run`.

RELEASE=f581e64c2e20a881acf550843f4e512d80a02d32

# released_command_line RELEASED: builds it against today's crates, and scans with it.
#
# It joins a workspace of links to today's members. Cargo takes that for the checkout, moved, so
# only the command line itself is compiled after `cargo test --workspace`.
released_command_line() {
    local workspace=$SCRATCH/compat name
    mkdir -p "$workspace/crates"
    cp Cargo.toml Cargo.lock "$workspace"
    ln -s "$ROOT"/{bindings,examples,README.md} "$workspace"
    ln -s "$ROOT"/crates/* "$workspace/crates"
    cp -r "$1/crates/koblitz-cli" "$workspace/crates/released"
    cd "$workspace/crates/released" || exit
    rm -r tests
    for name in koblitz-cli koblitz; do
        sed -i "s/^name = \"$name\"/name = \"released-$name\"/" Cargo.toml
    done

    # Hidden items are outside the promise.
    sed -i 's/^use koblitz_chain::internals::printable;/fn printable(text: \&str) -> String { text.into() }/' \
        src/output.rs src/summary.rs
    sed -i 's/self.options().node_at(&self.source)/Ok(None)/' src/args.rs
    sed -i 's/named.has_added_labels()/false/' src/commands/address.rs

    # The example brings in the features of the tests' dependencies.
    cargo build --workspace --bin released-koblitz --example scan --target-dir "$TARGET"
    INSTALLED=$TARGET/debug/released-koblitz check_scan --
}

stage_compat() {
    need_packages g++ make pkgconf
    need_opencl
    command -v java >/dev/null || need_packages default-jre-headless
    need_python
    need_installed
    local released=$SCRATCH/released
    mkdir "$released"
    git archive "$RELEASE" | tar x -C "$released"
    (released_command_line "$released")

    # The released header, tests and examples, with today's libraries.
    make -C bindings/c
    CARGO_TARGET_DIR=$TARGET make -C "$released/bindings/c" check CARGO=true CHECK="$SCRATCH/c"

    bindings/duckdb/build.py
    # The stage `python` leaves today's package here.
    [[ -d $SCRATCH/site ]] ||
        CARGO_TARGET_DIR=$TARGET pip install --quiet --no-deps --target "$SCRATCH/site" bindings/python
    export KOBLITZ_BINARY=$INSTALLED PYTHONPATH=$SCRATCH/site CARGO_TARGET_DIR=$TARGET
    cd "$released" || exit
    local tests="python -m pytest -q -p no:cacheprovider"
    together "$tests bindings/duckdb/tests && $tests bindings/python/tests -k 'not spark'" \
        "$tests bindings/python/tests -k spark"
}
