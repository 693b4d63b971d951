//! Verification on whatever the machine has.

use koblitz::ecdsa::{self, HighS};
use koblitz::{Backend, Error, Message, PublicKey, XOnlyPublicKey, batch, schnorr};

use crate::device::Device;
use crate::gpu::Gpu;

/// Verifies on a real GPU if there is one, and otherwise on the CPU. It takes no secrets, so it is
/// safe to use without asking. [`Options::verifier`](crate::Options::verifier) makes one.
#[derive(Debug)]
pub struct Verifier {
    pub(crate) gpu: Option<Gpu>,
    pub(crate) cpu: Backend,
}

impl Verifier {
    /// The devices in use. None means the CPU.
    pub fn devices(&self) -> &[Device] {
        self.gpu.as_ref().map_or(&[], Gpu::devices)
    }

    /// The verdicts of [`batch::verify_ecdsa`].
    pub fn verify_ecdsa(
        &self,
        items: &[(ecdsa::Signature, Message, PublicKey)],
        high_s: HighS,
    ) -> Vec<Result<(), Error>> {
        match &self.gpu {
            Some(gpu) => gpu.verify_ecdsa(items, high_s),
            None => batch::verify_ecdsa(self.cpu, items, high_s),
        }
    }

    /// The verdicts of [`batch::verify_schnorr`].
    pub fn verify_schnorr(
        &self,
        items: &[(schnorr::Signature, &[u8], XOnlyPublicKey)],
    ) -> Vec<Result<(), Error>> {
        match &self.gpu {
            Some(gpu) => gpu.verify_schnorr(items),
            None => batch::verify_schnorr(self.cpu, items),
        }
    }
}
