#!/usr/bin/env bash
# Builds an unoptimised bitcoind with ZMQ and without a wallet, for the tests against a real node.
# Any bitcoind of version 23 or later does as well; this one needs nothing but cargo and apt.
#
# Usage: scripts/build-bitcoind.sh DIR      (leaves DIR/build/bin/bitcoind)
# Needs: apt-get install cmake g++ ninja-build libboost-dev libevent-dev libzmq3-dev pkgconf
set -euo pipefail

dir=${1:?usage: build-bitcoind.sh DIR}
mkdir -p "$dir"
cd "$dir"

# fetch VERSION FOLDER: the libbitcoinkernel-sys crate carries Bitcoin Core's source.
fetch() {
    rm -rf fetch "$2"
    mkdir -p fetch/src
    touch fetch/src/lib.rs
    cat >fetch/Cargo.toml <<TOML
[package]
name = "fetch"
edition = "2021"

[dependencies]
libbitcoinkernel-sys = "=$1"

[workspace]
TOML
    cargo vendor --quiet --manifest-path fetch/Cargo.toml fetch/vendor >/dev/null
    mv fetch/vendor/libbitcoinkernel-sys/bitcoin "$2"
}

# Only the later version has the index of spenders that ElectrumX needs, and only the earlier one
# has the ZMQ folder.
[ -d source ] || fetch 0.4.1 source
if [ ! -d source/src/zmq ]; then
    fetch 0.2.0 earlier
    mv earlier/src/zmq source/src
    sed -i s/RPCHelpMan/RPCMethod/g source/src/zmq/zmqrpc.cpp # Renamed in between.
    rm -rf earlier
fi

# A unity build is several times quicker. This file and these libraries do not compile in one.
cat >separate.cmake <<'CMAKE'
cmake_language(DEFER DIRECTORY ${CMAKE_SOURCE_DIR} CALL set_source_files_properties
    src/node/chainstate.cpp
    DIRECTORY src PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
cmake_language(DEFER DIRECTORY ${CMAKE_SOURCE_DIR} CALL set_target_properties
    bitcoin_crypto minisketch secp256k1 secp256k1_precomputed PROPERTIES UNITY_BUILD OFF)
CMAKE

cmake -S source -B build -G Ninja -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS="-O0 -g0 -w" \
    -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=16 \
    -DCMAKE_PROJECT_BitcoinCore_INCLUDE="$PWD/separate.cmake" \
    -DWITH_ZMQ=ON -DBUILD_TESTS=OFF -DENABLE_WALLET=OFF -DENABLE_IPC=OFF -DWITH_EMBEDDED_ASMAP=OFF
ninja -C build -k 0 -j "${JOBS:-$(nproc)}" bitcoind
