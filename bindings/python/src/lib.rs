//! `koblitz._native`. The package in `python/koblitz` is its only caller.

mod arrow;
mod error;
mod keys;
mod scan;
mod wallet;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::error::Error;
    #[pymodule_export]
    use crate::keys::{
        SecretKey, signature_from_der, signature_to_der, verify_ecdsa, verify_ecdsa_batch,
        verify_schnorr, verify_schnorr_batch,
    };
    #[pymodule_export]
    use crate::scan::{Job, Snapshot};
    #[pymodule_export]
    use crate::wallet::Wallet;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
