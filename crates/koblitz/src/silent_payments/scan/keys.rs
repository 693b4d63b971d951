//! One wallet's keys, prepared for scanning.

use core::fmt;

use zeroize::Zeroizing;

use super::labels::Labels;
use super::output_tweak;
use crate::arith::{Affine, Recoded};
use crate::{PublicKey, Scalar, SecretKey};

/// A scan key, a spend key and label points. The secret is wiped on drop.
///
/// This is the engine's view: it knows no label numbers, and adds no change label. Most programs
/// want `Wallet`, which does both.
#[derive(Clone)]
pub struct ScanKeys {
    scan: SecretKey,
    pub(super) recoded: Zeroizing<Recoded>,
    pub(super) spend: Affine,
    pub(crate) labels: Labels,
}

impl ScanKeys {
    /// A label point is the label's hash times G, without the spend key.
    pub fn new(scan: &SecretKey, spend: &PublicKey, label_points: &[PublicKey]) -> Self {
        let _steady = crate::ct::SteadyTiming::enter();
        Self {
            scan: scan.clone(),
            recoded: Zeroizing::new(Recoded::new(&scan.0)),
            spend: spend.0,
            labels: Labels::new(label_points.iter().map(|label| label.0).collect()),
        }
    }

    /// The number of label points.
    pub fn label_count(&self) -> usize {
        self.labels.points.len()
    }

    /// The secret scan key.
    pub fn scan_key(&self) -> &SecretKey {
        &self.scan
    }

    /// The public spend key.
    pub fn spend_key(&self) -> PublicKey {
        PublicKey(self.spend)
    }

    pub(super) fn shared_secret(&self, tweak: &PublicKey) -> Zeroizing<[u8; 33]> {
        Zeroizing::new(Zeroizing::new(tweak.mul_secret(&self.scan)).to_compressed())
    }

    /// t_k and the unlabelled output key P_k. `None` if t_k is invalid or P_k is infinity.
    pub(super) fn output(&self, shared_secret: &[u8; 33], k: u32) -> Option<(Scalar, Affine)> {
        let tweak = output_tweak(shared_secret, k)?;
        Some((tweak, self.spend.add_generator_vartime(&tweak)?))
    }

    /// The x-only key of `unlabelled` plus a label point, or `None` for infinity.
    pub(super) fn labelled(&self, unlabelled: &Affine, label: usize) -> Option<[u8; 32]> {
        Some(unlabelled.add_vartime(&self.labels.points[label])?.x.to_bytes())
    }
}

impl fmt::Debug for ScanKeys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ScanKeys(..)")
    }
}
