# The stages for Arm, WebAssembly and JavaScript. Sourced by .ci/run.

ARM=aarch64-unknown-linux-gnu
WASM=wasm32-unknown-unknown

need_arm() {
    need_packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
    export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
    export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu
}

# Debian's valgrind for Arm is unpacked, never installed.
install_arm_valgrind() {
    mkdir -p "$1/lists/partial"
    cd "$1" || exit
    local apt=(-o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::State::status=/dev/null
        -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD")
    apt_get "${apt[@]}" update
    apt_get "${apt[@]}" download valgrind
    dpkg-deb -x valgrind_*.deb .
    rm -r lists ./*.deb
}

# arm_tests CPU FEATURES [CARGO OPTION...]: the core's tests, on a CPU that has exactly these features.
arm_tests() {
    CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -cpu $1" \
        KOBLITZ_EXPECT_BACKENDS=neon KOBLITZ_EXPECT_FEATURES=$2 \
        msrv_cargo test -p koblitz --target "$ARM" --tests "${@:3}" -- --include-ignored
}

stage_aarch64() {
    need_arm
    aarch64-linux-gnu-gcc -shared -fPIC -o "$SCRATCH/hwcap.so" .ci/hwcap.c
    QEMU_SET_ENV=LD_PRELOAD=$SCRATCH/hwcap.so arm_tests max dit --features serde,signature
    # This core lacks the timing bit, so to touch it would be an illegal instruction.
    KOBLITZ_TEST_BACKENDS=neon arm_tests cortex-a76 sha2 --features lowmemory
    msrv_cargo check --workspace --all-features
}

# The npm package needs Node 20, which is newer than Debian 12's.
need_node() {
    node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)' 2>/dev/null && return
    once node-20 install_node
    PATH=$TOOLS/node-20/bin:$PATH
}
install_node() { micromamba create -y -p "$1" -c conda-forge nodejs=20; }

stage_wasm() {
    need_node
    seed_lock .ci/wasm
    local features
    for features in "" alloc alloc,lowmemory; do
        CC=false CXX=false msrv_cargo build --release --manifest-path .ci/wasm/Cargo.toml \
            --target "$WASM" --features "$features"
        node .ci/wasm/check.mjs "$TARGET/msrv/$WASM/release/koblitz_wasm.wasm" \
            examples/regtest "$features"
    done
}

# The core's unit tests on simd128. Clang compiles libsecp256k1, which they compare with.
stage_simd128() {
    need_node
    need_packages clang-19 llvm-19
    CC_wasm32_unknown_unknown=clang-19 AR_wasm32_unknown_unknown=llvm-ar-19 \
        CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_RUNNER="node $ROOT/.ci/wasm/test.mjs" \
        CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_RUSTFLAGS="-Ctarget-feature=+simd128 -Clink-arg=-zstack-size=8388608" \
        msrv_cargo test -p koblitz --target "$WASM" --lib --test engine
}

stage_js() {
    need_node
    need_msrv
    need_packages chromium
    cd bindings/js || exit
    export CARGO_TARGET_DIR=$TARGET/msrv
    npm ci
    CC=false PATH=$TOOLS/rust-$MSRV/bin:$PATH npm run build
    npm run lint
    msrv_cargo fmt --check
    msrv_cargo clippy --release -- -D warnings
    CHROMIUM=$(command -v chromium) npm test
}

stage_arm-model() {
    need_arm
    need_packages llvm-19
    seed_lock scripts/arm-model
    RUSTFLAGS=-Ctarget-feature=+crt-static msrv_cargo build --release --target "$ARM" \
        --manifest-path scripts/arm-model/Cargo.toml
    scripts/arm-model/cycles.py "$TARGET/msrv/$ARM/release/arm-model"
}

# cross_taint TARGET RUSTFLAGS: as build_taint.
cross_taint() {
    RUSTFLAGS="--cfg koblitz_taint $2" msrv_cargo build --release -p koblitz-ct --bin taint --target "$1"
    export TAINT=$TARGET/msrv/$1/release/taint
}

# Valgrind for Arm runs under qemu. The harness is static, which needs no debug symbols of libc.
stage_arm-taint() {
    need_arm
    once valgrind-arm64 install_arm_valgrind
    cross_taint "$ARM" -Ctarget-feature=+crt-static
    export VALGRIND_LIB=$TOOLS/valgrind-arm64/usr/libexec/valgrind VALGRIND_LAUNCHER=/bin/false
    export VALGRIND_OPTS="--quiet --error-exitcode=$LEAK_STATUS"
    # In a static program valgrind misjudges the memory of libc's own start-up and allocator.
    local name
    for name in '_int_*' malloc '__libc_cleanup_*' __vfscanf_internal pthread_getattr_np \
        __strlen_asimd '*lang_start_internal*' '*set_current_info*'; do
        printf '%s\n' '{' libc Memcheck:Cond "fun:$name" '}'
    done >"$SCRATCH/libc.supp"
    printf '%s\n' '{' libc Memcheck:Param 'set_robust_list(head)' 'fun:*' '}' >>"$SCRATCH/libc.supp"
    VALGRIND_OPTS+=" --suppressions=$SCRATCH/libc.supp"
    local run='check_taint qemu-aarch64 -cpu cortex-a76 "$VALGRIND_LIB/memcheck-arm64-linux" "$TAINT"'
    together "$run portable" "$run neon"
}

# Valgrind runs Node, with each of V8's two compilers in turn.
stage_wasm-taint() {
    need_node
    need_packages valgrind
    cross_taint "$WASM" -Ctarget-feature=+simd128
    cc -O2 -shared -fPIC -o "$SCRATCH/valgrind.node" .ci/wasm/valgrind.c
    export VALGRIND_OPTS="--quiet --error-exitcode=$LEAK_STATUS"
    local compiler run='.ci/wasm/taint.mjs "$SCRATCH/valgrind.node" "$TAINT.wasm"'
    for compiler in --no-liftoff --liftoff-only; do
        together "check_taint valgrind node $compiler $run "{portable,simd128}
    done
}
