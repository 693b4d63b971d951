//! The WebAssembly module inside the npm package. `lib/engine.ts` is its only caller.

#[cfg(not(target_feature = "simd128"))]
compile_error!("build with `npm run build`, and without RUSTFLAGS, which hides .cargo/config.toml");

mod heap;
mod host;
mod keys;
mod transactions;
mod wallet;

/// Exports each function under its own name. It takes its arguments from [`host`], in order.
macro_rules! export {
    ($($module:ident::{$($name:ident),*};)*) => {$($(
        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        extern "C" fn $name() {
            host::finish($module::$name());
        }
    )*)*};
}

export! {
    keys::{start, public_key, taproot_secret_key, spending_key, ecdh};
    keys::{sign_ecdsa, verify_ecdsa, signature_to_der, signature_from_der};
    keys::{sign_schnorr, verify_schnorr};
    transactions::{parse_address, tweaks, send};
    wallet::{wallet_from_keys, wallet_from_descriptor, wallet_free, wallet_address};
    wallet::{wallet_scan, wallet_candidates, measure_backends};
}
