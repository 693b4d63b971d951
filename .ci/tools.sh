# Installs the tools that the checks use, once, outside the tree. Sourced; needs Debian and root.

TOOLS=${KOBLITZ_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/koblitz-ci}
SCRIPTS=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../scripts")

# once NAME COMMAND...: runs `COMMAND... $TOOLS/NAME` unless an earlier call succeeded.
once() {
    local dir=$TOOLS/$1
    shift
    [[ -e $dir.done ]] && return
    mkdir -p "$TOOLS"
    (
        flock 9
        [[ -e $dir.done ]] && exit
        echo "installing $dir" >&2
        rm -rf "$dir"
        trap '[[ -e $dir.done ]] || tail -n 40 "$dir.log" >&8' EXIT
        "$@" "$dir" >"$dir.log" 2>&1
        touch "$dir.done"
    ) 8>&2 9>"$dir.lock"
}

# Stages run side by side, and apt does not wait for the lock on its lists.
apt_get() {
    mkdir -p "$TOOLS"
    DEBIAN_FRONTEND=noninteractive flock -o "$TOOLS/apt.lock" \
        apt-get -qq -y -o DPkg::Lock::Timeout=300 -o Acquire::Retries=3 "$@"
}

# Debian's packages follow the release: a pinned revision leaves the archive at the next update.
need_packages() {
    local missing=() package
    for package; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    apt_get update
    apt_get install --no-install-recommends "${missing[@]}" >/dev/null
}

# The oldest supported Rust, with the standard libraries for Arm and WebAssembly.
MSRV=1.94.0
need_msrv() { once "rust-$MSRV" install_msrv; }
install_msrv() {
    micromamba create -y -p "$1" -c conda-forge "rust=$MSRV" \
        "rust-std-aarch64-unknown-linux-gnu=$MSRV" "rust-std-wasm32-unknown-unknown=$MSRV"
}

# Puts a Python with the linters and the tests' packages first on the path.
PYTHON_PACKAGES=(ruff==0.14.0 mypy==1.18.2 duckdb==1.4.4 duckdb-cli==1.4.4 pyarrow==27.0.0
    pytest==9.2.0 connectrum==0.8.2 distributed==2026.11.0 pyspark==4.3.0 pandas==3.1.2
    types-psutil==7.2.2.20261217 btclib==2026.10.24 btclib-wallet==2026.10.26
    'ecc[secp256k1]==2026.10.23' markdown-it-py==4.4.0)
need_python() {
    local name
    name=python-$(cksum <<<"${PYTHON_PACKAGES[*]}" | cut -d' ' -f1)
    once "$name" install_python
    PATH=$TOOLS/$name/bin:$PATH
}
install_python() {
    python3 -c "import ensurepip" || need_packages python3-venv
    python3 -m venv "$1"
    "$1/bin/pip" install "${PYTHON_PACKAGES[@]}"
    chmod +x "$1/bin/duckdb" # Its wheel omits the bit.
}

need_newest_duckdb() { once duckdb-2.0.1 install_newest_duckdb; }
install_newest_duckdb() {
    python3 -m venv "$1"
    "$1/bin/pip" install duckdb==2.0.1 pytest==9.2.0
}

# Sets BITCOIND to a Bitcoin Core with ZMQ. Its source and objects stay in BITCOIND_TREE.
need_bitcoind() {
    need_packages cmake g++ ninja-build libboost-dev libevent-dev libzmq3-dev pkgconf
    once bitcoind-1 "$SCRIPTS/build-bitcoind.sh"
    export BITCOIND_TREE=$TOOLS/bitcoind-1 BITCOIND=$TOOLS/bitcoind-1/build/bin/bitcoind
}

# Sets ELECTRUMX to a real upstream Electrum server.
need_electrumx() {
    once electrumx-2.0.0 install_electrumx
    export ELECTRUMX=$TOOLS/electrumx-2.0.0/bin/electrumx_server
}
install_electrumx() {
    python3 -c "import ensurepip" || need_packages python3-venv
    python3 -m venv "$1"
    "$1/bin/pip" install e-x==2.0.0 plyvel==1.5.1
}

need_emulator() {
    once bochs-3.0 install_bochs
    once guest-1 install_guest
}

# Built from Debian 13's source: Debian 12's Bochs predates AVX-IFMA, and its debugger slows it.
install_bochs() {
    need_packages g++ make xz-utils debian-archive-keyring
    mkdir -p "$1/build/lists/partial"
    cd "$1/build" || exit
    echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
        "http://deb.debian.org/debian trixie main" >sources.list
    local apt=(-o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD")
    apt_get "${apt[@]}" update
    apt_get "${apt[@]}" source --download-only --tar-only bochs
    echo "78f6c73d4a6472d5130a87ab9dc306d02c7c71ed8e25b3a8ef642e2a7acd282b  bochs_3.0+dfsg.orig.tar.xz" |
        sha256sum --check
    tar xf bochs_3.0+dfsg.orig.tar.xz --strip-components=1
    CXXFLAGS="-O2 -fno-stack-protector -fno-pie" LDFLAGS=-no-pie sh configure --with-nogui \
        --enable-x86-64 --enable-avx --enable-evex --enable-all-optimizations \
        --disable-{large-ramfile,stats,show-ips,docbook,readline,cdrom,xpm,debugger-gui}
    make -j"$(nproc)" bochs
    mv bochs "$1"
    rm -rf "$1/build"
}

# The guest's kernel and shell are unpacked, never installed.
install_guest() {
    need_packages binutils
    mkdir -p "$1/build"
    cd "$1/build" || exit
    apt_get update
    apt_get download busybox-static \
        "$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends:/ { print $2; exit }')"
    for package in *.deb; do dpkg-deb -x "$package" .; done
    mv boot/vmlinuz-* "$1/vmlinuz"
    mv "$(find . -type f -path '*/bin/busybox')" "$1"
    rm -rf "$1/build"
}
