//! Taproot commitments.

use alloc::vec::Vec;

use crate::arith::{self, Affine};
use crate::{Backend, Error, Parity, PublicKey, Scalar, XOnlyPublicKey};

/// The claim of a script-path spend: that an output key is an internal key plus a tweak times G.
///
/// The output key stays in bytes, as the spent script has it. One that is off the curve simply
/// fails the check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TaprootCommitment {
    pub(super) internal: XOnlyPublicKey,
    pub(super) tweak: Scalar,
    pub(super) output: [u8; 32],
    pub(super) parity: Parity,
}

impl TaprootCommitment {
    /// The claim that `internal` plus `tweak`·G has the x `output`, and a y of this parity.
    pub fn new(internal: XOnlyPublicKey, tweak: Scalar, output: [u8; 32], parity: Parity) -> Self {
        Self { internal, tweak, output, parity }
    }

    /// The claim for BIP-341's tweak of `internal` and the root of its script tree, if any.
    ///
    /// # Errors
    /// [`Error::InvalidTweak`] if the hash is n or more, which makes the spend invalid.
    pub fn from_merkle_root(
        internal: XOnlyPublicKey,
        merkle_root: Option<&[u8; 32]>,
        output: [u8; 32],
        parity: Parity,
    ) -> Result<Self, Error> {
        Ok(Self::new(internal, internal.tap_tweak_scalar(merkle_root)?, output, parity))
    }

    /// Checks the claim, as [`XOnlyPublicKey::tweak_add_check`] does.
    ///
    /// # Errors
    /// [`Error::IncorrectCommitment`].
    pub fn verify(&self) -> Result<(), Error> {
        self.check_sum(self.internal.0.add_generator_vartime(&self.tweak))
    }

    /// The verdict, given the tweaked key (`None` for infinity).
    fn check_sum(&self, sum: Option<Affine>) -> Result<(), Error> {
        let claimed = (self.output, self.parity);
        match sum {
            Some(sum) if (sum.x.to_bytes(), PublicKey(sum).parity()) == claimed => Ok(()),
            _ => Err(Error::IncorrectCommitment),
        }
    }
}

/// [`TaprootCommitment::verify`] for each commitment.
pub fn verify_commitments(backend: Backend, items: &[TaprootCommitment]) -> Vec<Result<(), Error>> {
    let keys: Vec<_> = items.iter().map(|item| item.internal.0).collect();
    let tweaks: Vec<_> = items.iter().map(|item| item.tweak).collect();
    let sums = arith::batch::add_generator_vartime(backend, &keys, &tweaks);
    items.iter().zip(sums).map(|(item, sum)| item.check_sum(sum)).collect()
}
