//! `koblitz._native`. The package in `python/koblitz` is its only caller.

mod arrow;
mod bip32;
mod coins;
mod error;
mod keys;
mod points;
mod running;
mod scan;
mod send;
mod signatures;
mod transaction;
mod wallet;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::bip32::{Xpriv, Xpub};
    #[pymodule_export]
    use crate::coins::{CoinJob, Events, Secret};
    #[pymodule_export]
    use crate::error::Error;
    #[pymodule_export]
    use crate::keys::SecretKey;
    #[pymodule_export]
    use crate::points::{
        public_key_add_tweak, public_key_combine, public_key_convert, public_key_mul_tweak,
        public_key_negate, taproot_tweak,
    };
    #[pymodule_export]
    use crate::scan::{Job, Snapshot};
    #[pymodule_export]
    use crate::send::{Address, SenderInput, send};
    #[pymodule_export]
    use crate::signatures::{
        recover_public_key, signature_from_der, signature_to_der, verify_ecdsa, verify_ecdsa_batch,
        verify_schnorr, verify_schnorr_batch,
    };
    #[pymodule_export]
    use crate::transaction::{Payment, transaction_tweak};
    #[pymodule_export]
    use crate::wallet::Wallet;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
