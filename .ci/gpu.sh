# The GPU checks that need more than `cargo test`. None needs a GPU. Sourced by `run`.

# PoCL runs OpenCL kernels on the CPU.
need_opencl() { need_packages pocl-opencl-icd ocl-icd-libopencl1; }

need_cuda_tools() {
    once cuda-12.9 install_cuda_tools
    local nvidia=$TOOLS/cuda-12.9/nvidia
    PATH=$nvidia/cuda_nvcc/bin:$nvidia/cu13/bin:$PATH
    export LD_LIBRARY_PATH=$nvidia/cuda_nvrtc/lib
}
install_cuda_tools() {
    python3 -m pip install --no-deps --target "$1" nvidia-cuda-{nvrtc,nvcc}-cu12==12.9.86 \
        nvidia-cuda-{cuobjdump,nvdisasm}==13.5.76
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
# driver, which executes that platform's branch of the kernels.
on_stand_in() {
    local folder=$SCRATCH/$1 sources=crates/koblitz-gpu/tests/stand_in
    mkdir "$folder"
    "$GPU_CHECK" source "$1" >"$folder/source.h"
    g++ -std=c++17 -O2 -shared -fPIC -Wall -Werror -Wno-{attributes,unknown-pragmas,maybe-uninitialized} \
        -I "$folder" -I "$sources" "${@:2}" "$sources"/{kernels,driver}.cpp -o "$folder/libcuda.so"
    LD_LIBRARY_PATH=$folder:$LD_LIBRARY_PATH "$GPU_CHECK" test cuda | tee "$folder/log"
    grep -q "Stand-in 1" "$folder/log" || fail "the stand-in driver did not run"
}

# Without being asked, a scan must leave a GPU alone and only mention it.
check_gpu_choice() {
    export LD_LIBRARY_PATH=$SCRATCH/metal KOBLITZ_CUDA_PTX=$SCRATCH/sm_80.ptx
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
    need_packages g++
    need_opencl
    need_cuda_tools
    need_darwin
    # The same selection of packages as in the test stage, so that its build is reused.
    cargo test --workspace --no-run
    GPU_CHECK=$TARGET/debug/koblitz-gpu-check

    local report=crates/koblitz-gpu/cuda-report.py
    "$report" "$GPU_CHECK" "$SCRATCH" | tee "$SCRATCH/report.md"
    ! grep -vxFf docs/gpu.md "$SCRATCH/report.md" || fail "docs/gpu.md lacks these lines of $report"

    # The first compiles with NVRTC as a real device would, and the second loads saved PTX.
    together "on_stand_in cuda" "KOBLITZ_CUDA_PTX=$SCRATCH/sm_80.ptx on_stand_in metal -DMETAL"
    (check_gpu_choice)
    "$GPU_CHECK" bench opencl
    msrv_cargo clippy -p koblitz-gpu --no-deps --target aarch64-apple-darwin -- -D warnings
}
