# The stage for bindings/secp256k1, the drop-in for libsecp256k1. Sourced by .ci/run.

# Unpacks the secp256k1 crate, and the one that carries libsecp256k1's source.
install_secp256k1_crates() {
    mkdir -p "$1/src"
    cd "$1" || exit
    touch src/lib.rs
    printf '%s\n' '[package]' 'name = "fetch"' 'edition = "2024"' '[workspace]' '[dependencies]' \
        'secp256k1 = { version = "=0.33.1", default-features = false }' \
        'secp256k1-sys = "=0.14.1"' >Cargo.toml
    cargo vendor --quiet
    printf '[workspace]\n' >>vendor/secp256k1/Cargo.toml
}

# The real library: the crate's copy, with its renaming and its patches undone.
install_libsecp256k1() {
    need_packages patch
    local depend=$TOOLS/secp256k1-0.33.1/vendor/secp256k1-sys/depend file module modules=()
    cp -r "$depend/secp256k1" "$1"
    cd "$1" || exit
    find . -name '*.[ch]' -exec sed -i -e s/rustsecp256k1_v0_14_ecdsa_signature_parse_der_lax/ecdsa_signature_parse_der_lax/ \
        -e s/rustsecp256k1_v0_14_/secp256k1_/g {} +
    for file in include/secp256k1.h src/{scratch.h,scratch_impl.h,secp256k1.c,util.h}; do
        patch --reverse "$file" "$depend/${file#*/}.patch"
    done
    for module in ECDH ELLSWIFT EXTRAKEYS MUSIG RECOVERY SCHNORRSIG SILENTPAYMENTS; do
        modules+=("-DENABLE_MODULE_$module")
    done
    # The tests need a right compression function to offer to both libraries.
    echo 'void compress_for_tests(uint32_t *state, const unsigned char *blocks, size_t count) {
        secp256k1_sha256_transform(state, blocks, count); }' >>src/secp256k1.c
    # The options are those of its default build.
    cc -O2 -shared -fPIC -Wl,-Bsymbolic -o libsecp256k1.so -Iinclude "${modules[@]}" -DUSE_ASM_X86_64 \
        -DECMULT_WINDOW_SIZE=15 -DCOMB_BLOCKS=43 -DCOMB_TEETH=6 \
        src/{secp256k1,precomputed_ecmult,precomputed_ecmult_gen}.c contrib/lax_der_parsing.c
}

install_bitcointx() {
    python3 -m venv "$1"
    "$1/bin/pip" install python-bitcointx==1.1.5
}

# bitcointx_tests FOLDER: python-bitcointx's own tests, on the library in that folder.
bitcointx_tests() {
    LD_LIBRARY_PATH=$1 "$TOOLS/bitcointx-1.1.5/bin/python" -I -W ignore \
        bindings/secp256k1/tests/run_bitcointx.py "$1" "$KOBLITZ_TEST_DATA/vectors"
}

# crate_tests FOLDER: the secp256k1 crate's own tests, on the library in that folder.
crate_tests() {
    cd "$TOOLS/secp256k1-0.33.1/vendor/secp256k1" || exit
    local tests
    # A plain -lsecp256k1 would find the archive that the crate still builds.
    export RUSTFLAGS="--cfg rust_secp_no_symbol_renaming --cap-lints allow -Clink-arg=-l:libsecp256k1.so.7"
    export LIBRARY_PATH=$1 LD_LIBRARY_PATH=$1 CARGO_PROFILE_DEV_DEBUG=false
    tests=$(cargo test --locked --lib --no-run --features rand,recovery,serde,global-context \
        --target "$HOST" --target-dir "$TARGET/secp256k1-crate" --message-format json-render-diagnostics |
        sed -n 's/.*"executable":"\([^"]*\)".*/\1/p')
    [[ $(ldd "$tests") == *"$1/libsecp256k1.so.7"* ]] || fail "the crate's tests do not load our library"
    [[ $(nm "$tests") != *rustsecp256k1_v0_14_ec* ]] || fail "the crate's tests hold the C library"
    "$tests" --quiet
}

stage_drop-in() {
    need_packages g++ make pkgconf binutils libsecp256k1-1
    need_python
    need_bitcoind
    once secp256k1-0.33.1 install_secp256k1_crates
    once libsecp256k1-0.8.0 install_libsecp256k1
    once bitcointx-1.1.5 install_bitcointx

    mkdir "$SCRATCH/headers"
    bindings/secp256k1/headers.py "$SCRATCH/headers"
    diff -r bindings/secp256k1/include "$SCRATCH/headers" || fail "run make -C bindings/secp256k1 headers"
    export KOBLITZ_DROP_IN_PREFIX=$SCRATCH/drop-in KOBLITZ_LIBSECP256K1=$TOOLS/libsecp256k1-0.8.0
    export KOBLITZ_OLD_LIBSECP256K1=/usr/lib/x86_64-linux-gnu/libsecp256k1.so.1
    make -C bindings/secp256k1 all install PREFIX="$KOBLITZ_DROP_IN_PREFIX"

    local folder=$KOBLITZ_DROP_IN_PREFIX/lib/koblitz-secp256k1
    together "python -m pytest -qs -p no:cacheprovider bindings/secp256k1/tests" \
        "bitcointx_tests $folder" \
        "crate_tests $folder" "scripts/test-drop-in-node.py $BITCOIND_TREE $folder/libsecp256k1.so.7"
}
