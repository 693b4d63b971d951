//! The hardware behind a `backend` argument.

use koblitz::ecdsa::{self, HighS};
use koblitz::silent_payments::{Matcher, Scanner};
use koblitz::{Error, Message, PublicKey, XOnlyPublicKey, batch, schnorr};

use crate::Result;

type Verdicts = Vec<std::result::Result<(), Error>>;

pub struct Engine(Scanner);

impl Engine {
    pub fn for_scanning(name: &[u8]) -> Result<Self> {
        Self::for_verifying(name)
    }

    pub fn for_verifying(name: &[u8]) -> Result<Self> {
        match name {
            b"auto" | b"cpu" => Ok(Self(Scanner::default())),
            b"gpu" => Err("no GPU is available".into()),
            _ => Err("backend must be auto, cpu or gpu".into()),
        }
    }

    pub fn describe(&self) -> String {
        format!("cpu ({})", self.0.backend())
    }

    pub fn matcher(&self) -> &dyn Matcher {
        &self.0
    }

    pub fn verify_ecdsa(
        &self,
        items: &[(ecdsa::Signature, Message, PublicKey)],
        high_s: HighS,
    ) -> Verdicts {
        batch::verify_ecdsa(self.0.backend(), items, high_s)
    }

    pub fn verify_schnorr(
        &self,
        items: &[(schnorr::Signature, &[u8], XOnlyPublicKey)],
    ) -> Verdicts {
        batch::verify_schnorr(self.0.backend(), items)
    }
}
