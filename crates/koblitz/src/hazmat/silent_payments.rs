//! BIP-352's three hashes. They check none of its rules about inputs and outputs, and **a payment
//! that breaks one is never found**.

use crate::silent_payments::{scan, tweak, wallet};
use crate::{PublicKey, Scalar, SecretKey};

/// The input hash, for the sum of the eligible inputs' keys. `None` if it is no valid scalar.
pub fn input_hash(smallest_outpoint: &[u8; 36], sum: &PublicKey) -> Option<Scalar> {
    tweak::input_hash(smallest_outpoint, &sum.0)
}

/// The tweak t_k, for the shared secret of `point` and `key`. The secret is wiped on drop.
pub struct OutputTweaks(zeroize::Zeroizing<[u8; 33]>);

impl OutputTweaks {
    /// Computes the shared secret. One of the two must already include the input hash.
    pub fn new(point: &PublicKey, key: &SecretKey) -> Self {
        let _steady = crate::ct::SteadyTiming::enter();
        let shared = zeroize::Zeroizing::new(point.mul_secret(key));
        Self(zeroize::Zeroizing::new(shared.to_compressed()))
    }

    /// t_k, which is treated as public. `None` if it is no valid scalar.
    pub fn get(&self, k: u32) -> Option<Scalar> {
        let _steady = crate::ct::SteadyTiming::enter();
        scan::output_tweak(&self.0, k)
    }
}

crate::hex::redact_debug!(OutputTweaks);

/// The tweak of label `m`, which is secret.
pub fn label_tweak(scan_key: &SecretKey, m: u32) -> SecretKey {
    let _steady = crate::ct::SteadyTiming::enter();
    wallet::label_tweak(scan_key, m)
}
