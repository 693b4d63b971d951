//! Joining what the parts of a file say. They must all be about one wallet.

use koblitz::silent_payments::{Address, Descriptor, Network};
use koblitz::{PublicKey, SecretKey};

use crate::error::{Error, Result};

/// A method that fails changes nothing.
#[derive(Debug, Default)]
pub(crate) struct Facts {
    pub scan: Option<SecretKey>,
    pub spend: Option<PublicKey>,
    pub spend_secret: Option<SecretKey>,
    pub spend_origin: Option<([u8; 4], Vec<u32>)>,
    pub has_seed: bool,
    pub labels: Vec<u32>,
    pub max_label: u32,
    pub birth_height: Option<u32>,
    /// As a key or an address encodes it.
    pub network: Option<Network>,
    /// As a field names it, which no checksum covers.
    pub named_network: Option<Network>,
}

impl Facts {
    pub fn add_descriptor(&mut self, descriptor: &Descriptor) -> Result<()> {
        if differs(&self.scan, descriptor.scan_key())
            || differs(&self.spend, &descriptor.spend_key())
            || differs(&self.network, &descriptor.network())
        {
            return Err(another_wallet());
        }
        self.scan = Some(descriptor.scan_key().clone());
        self.spend = Some(descriptor.spend_key());
        self.network = Some(descriptor.network());
        if let Some(secret) = descriptor.spend_secret() {
            self.spend_secret = Some(secret.clone());
        }
        if let Some((fingerprint, path)) = descriptor.spend_origin() {
            self.spend_origin = Some((fingerprint, path.into()));
        }
        self.add_max_label(descriptor.max_label().unwrap_or(0));
        descriptor.birth_height().into_iter().for_each(|height| self.add_birth_height(height));
        Ok(())
    }

    pub fn add_scan_key(&mut self, key: SecretKey) -> Result<()> {
        if differs(&self.scan, &key) {
            return Err(another_wallet());
        }
        self.scan = Some(key);
        Ok(())
    }

    pub fn add_spend_key(&mut self, key: PublicKey) -> Result<()> {
        if differs(&self.spend, &key) {
            return Err(another_wallet());
        }
        self.spend = Some(key);
        Ok(())
    }

    pub fn add_spend_secret(&mut self, key: SecretKey) -> Result<()> {
        self.add_spend_key(PublicKey::from_secret_key(&key))
            .map_err(|_| Error::new("the file's spend key is not the public key of this one"))?;
        self.spend_secret = Some(key);
        Ok(())
    }

    pub fn add_max_label(&mut self, label: u32) {
        self.max_label = self.max_label.max(label);
    }

    pub fn add_birth_height(&mut self, height: u32) {
        self.birth_height = Some(self.birth_height.map_or(height, |known| known.min(height)));
    }

    /// A mistyped key would find nothing, so the address serves as a checksum.
    pub fn check_address(&mut self, address: Address) -> Result<()> {
        let (scan, spend) = self.keys()?;
        if address.scan_key() != PublicKey::from_secret_key(&scan) || address.spend_key() != spend {
            return Err(Error::new("it is not the unlabelled address of these keys"));
        }
        self.network = Some(address.network());
        Ok(())
    }

    /// The public scan key serves as a checksum too.
    pub fn check_scan_key(&self, public: PublicKey) -> Result<()> {
        if PublicKey::from_secret_key(&self.keys()?.0) != public {
            return Err(Error::new("it is not the public key of the file's secret scan key"));
        }
        Ok(())
    }

    /// The secret scan key and the public spend key.
    pub fn keys(&self) -> Result<(SecretKey, PublicKey)> {
        let scan = self.scan.clone().ok_or_else(|| Error::new("scan_priv_key is missing"))?;
        Ok((scan, self.spend.ok_or_else(|| Error::new("spend_pub_key is missing"))?))
    }
}

fn differs<T: PartialEq>(known: &Option<T>, new: &T) -> bool {
    known.as_ref().is_some_and(|known| known != new)
}

fn another_wallet() -> Error {
    Error::new("this is another wallet than the file's first: give each wallet a file of its own")
}
