# The GPU checks that need more than `cargo test`. None needs a GPU. Sourced by `run`.

# PoCL runs OpenCL kernels on the CPU.
need_opencl() { need_packages pocl-opencl-icd ocl-icd-libopencl1; }

# Puts ptxas and cuobjdump on the path, and sets NVRTC_9, NVRTC_12 and NVRTC_13 to those folders.
need_cuda_tools() {
    once cuda-12.9 install_cuda_tools
    once nvrtc-13.0 install_new_nvrtc
    once nvrtc-9.2 install_old_nvrtc
    local nvidia=$TOOLS/cuda-12.9/nvidia
    PATH=$nvidia/cuda_nvcc/bin:$nvidia/cu13/bin:$PATH
    NVRTC_9=$TOOLS/nvrtc-9.2 NVRTC_12=$nvidia/cuda_nvrtc/lib NVRTC_13=$TOOLS/nvrtc-13.0/nvidia/cu13/lib
}
install_cuda_tools() {
    python3 -m pip install --no-deps --target "$1" nvidia-cuda-{nvrtc,nvcc}-cu12==12.9.86 \
        nvidia-cuda-{cuobjdump,nvdisasm}==13.5.76
}
install_new_nvrtc() { python3 -m pip install --no-deps --target "$1" nvidia-cuda-nvrtc==13.0.88; }

# The oldest that conda-forge has. A driver loads only PTX from a toolkit no newer than itself.
install_old_nvrtc() {
    micromamba create -y -p "$1/toolkit" --no-deps -c conda-forge cudatoolkit=9.2.148
    cp -a "$1"/toolkit/lib/libnvrtc* "$1"
    rm -rf "$1/toolkit"
}

# Leaves the built-in PTX in $SCRATCH/built-in.ptx. It must be what the old NVRTC makes of the
# source. With REMAKE_PTX set, it becomes that.
check_built_in_ptx() {
    local file=crates/koblitz-gpu/kernels/compute_70.ptx.zst made=$SCRATCH/built-in.ptx
    LD_LIBRARY_PATH=$NVRTC_9 "$GPU_CHECK" ptx 70 >"$made"
    if [[ -n ${REMAKE_PTX:-} ]]; then
        zstd -19 --quiet --force --no-check "$made" -o "$file"
        cargo test --workspace --no-run
    fi
    zstd -dc "$file" | cmp - "$made" || fail "$file is stale: run REMAKE_PTX=1 .ci/run gpu"
}

# Adds Apple's standard library to the oldest supported Rust.
need_darwin() {
    need_msrv
    once "rust-darwin-$MSRV" install_darwin
    ln -sfn "$TOOLS/rust-darwin-$MSRV/lib/rustlib/aarch64-apple-darwin" "$TOOLS/rust-$MSRV/lib/rustlib"
}
install_darwin() {
    micromamba create -y -p "$1" --no-deps -c conda-forge "rust-std-aarch64-apple-darwin=$MSRV"
}

# on_stand_in cuda|metal [G++ OPTION...]: runs the checks through the CUDA host and a stand-in
# driver, which executes that platform's branch of the kernels. There is no NVRTC.
on_stand_in() {
    local folder=$SCRATCH/$1 sources=crates/koblitz-gpu/tests/stand_in
    mkdir "$folder"
    "$GPU_CHECK" source "$1" >"$folder/source.h"
    g++ -std=c++17 -O2 -shared -fPIC -Wall -Werror -Wno-{attributes,unknown-pragmas,maybe-uninitialized} \
        -I "$folder" -I "$sources" "${@:2}" "$sources"/{kernels,driver}.cpp -o "$folder/libcuda.so"
    LD_LIBRARY_PATH=$folder "$GPU_CHECK" test cuda 2>&1 | tee "$folder/log"
    grep -q "Stand-in 1" "$folder/log" || fail "the stand-in driver did not run"
    grep -q "loaded .target sm_70" "$folder/log" || fail "the built-in PTX was not loaded"
}

# cuda_scan_says PATTERN [VARIABLE=VALUE...]: a regtest scan on the stand-in must print the pattern.
cuda_scan_says() {
    local log
    log=$(env KOBLITZ_GPU_BATCH_ITEMS=4096 "LD_LIBRARY_PATH=$SCRATCH/metal" "${@:2}" \
        "$TARGET/debug/koblitz" scan --wallet examples/regtest/wallet.json examples/regtest \
        --backend cuda 2>&1 >/dev/null) || true
    # shellcheck disable=SC2053 # It is a pattern.
    [[ $log == *$1* ]] || fail "no '$1' with ${*:2}: $log"
}

# Where the kernels come from, in each order of preference.
check_cuda_images() {
    local found="*on cuda (2 devices).*37 payments" driver=LD_LIBRARY_PATH=$SCRATCH/metal
    cuda_scan_says "loaded .target sm_70$found" "$driver:$NVRTC_12"
    cuda_scan_says "loaded machine code$found" "$driver:$NVRTC_13" STAND_IN_NO_JIT=1
    cuda_scan_says "JIT_COMPILER_NOT_FOUND), and NVRTC (libnvrtc) is not installed" STAND_IN_NO_JIT=1
    cuda_scan_says "used: NVRTC (libnvrtc) is not installed" KOBLITZ_CUDA_NVRTC=1
    cuda_scan_says "loaded .target sm_80$found" "KOBLITZ_CUDA_PTX=$SCRATCH/saved.ptx"
    cuda_scan_says "older than version 450" STAND_IN_OLD=1
    cuda_scan_says "no PTX of this version's kernels" "KOBLITZ_CUDA_PTX=$SCRATCH/cuda/source.h"
}

# A wallet too large for a device's memory is scanned on the CPU, and counts as no driver error.
check_cuda_memory() {
    local log=$SCRATCH/memory.log
    LD_LIBRARY_PATH=$SCRATCH/metal STAND_IN_MEMORY=4000000 KOBLITZ_GPU_BATCH_ITEMS=16 \
        "$TARGET/debug/koblitz" scan --wallet examples/regtest/wallet.json examples/regtest \
        --labels 200000 --backend cuda >/dev/null 2>"$log"
    grep -q "no memory free" "$log" && grep -q "37 payments" "$log" || fail "$(cat "$log")"
}

# Without being asked, a scan must leave a GPU alone and only mention it.
check_gpu_choice() {
    export LD_LIBRARY_PATH=$SCRATCH/metal
    local scan=("$TARGET/debug/koblitz" scan --wallet examples/regtest/wallet.json) log=$SCRATCH/log
    "$TARGET/debug/koblitz" tweaks examples/regtest --format csv >"$SCRATCH/table.csv"
    # A short scan does not look for GPUs.
    { sleep 2 && cat "$SCRATCH/table.csv"; } | "${scan[@]}" - >/dev/null 2>"$log"
    grep -q "Stand-in 0 (cuda) is present" "$log" || fail "no hint: $(cat "$log")"
    "${scan[@]}" examples/regtest --backend gpu >/dev/null 2>"$log"
    grep -q "0 batches on cuda (2 devices)" "$log" || fail "small work left the CPU: $(cat "$log")"
    "${scan[@]}" examples/regtest --backend cuda >/dev/null 2>"$log"
    grep -q "on cuda (2 devices)\.$" "$log" && grep -q "37 payments" "$log" || fail "$(cat "$log")"
}

stage_gpu() {
    need_packages g++ zstd
    need_opencl
    need_cuda_tools
    need_darwin
    # The same selection of packages as in the test stage, so that its build is reused.
    cargo test --workspace --no-run
    GPU_CHECK=$TARGET/debug/koblitz-gpu-check

    check_built_in_ptx

    local report=crates/koblitz-gpu/cuda-report.py
    LD_LIBRARY_PATH=$NVRTC_9 "$report" "$GPU_CHECK" "$SCRATCH/built-in.ptx" | tee "$SCRATCH/report.md"
    ! grep -vxFf docs/gpu.md "$SCRATCH/report.md" || fail "docs/gpu.md lacks these lines of $report"

    together "on_stand_in cuda" "on_stand_in metal -DMETAL"
    LD_LIBRARY_PATH=$NVRTC_12 "$GPU_CHECK" ptx 80 >"$SCRATCH/saved.ptx"
    together check_cuda_images "check_cuda_memory; check_gpu_choice"
    msrv_cargo clippy -p koblitz-gpu --no-deps --target aarch64-apple-darwin -- -D warnings
}
