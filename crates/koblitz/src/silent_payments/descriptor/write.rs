//! Printing a descriptor.

use alloc::vec::Vec;

use zeroize::Zeroizing;

use super::{Descriptor, checksum};
use crate::bip32::NetworkKind;
use crate::silent_payments::bech32m;
use crate::{PublicKey, SecretKey, bytes};

/// `sp(`, the longest `spscan` key, `)`, `#` and the checksum.
const FIXED_LENGTH: usize = 3 + 119 + 1 + 9;

impl Descriptor {
    /// The ASCII text `sp(ORIGINspscan1…)ANNOTATIONS#checksum`. It is constant time in `scan`.
    ///
    /// `origin` and `annotations` come with their own brackets and `?`, or are empty.
    #[doc(hidden)]
    pub fn watch_only_text(
        network: NetworkKind,
        scan: &SecretKey,
        spend: &PublicKey,
        origin: &str,
        annotations: &str,
    ) -> Zeroizing<Vec<u8>> {
        let _steady = crate::ct::SteadyTiming::enter();
        let prefix = match network {
            NetworkKind::Main => "spscan",
            NetworkKind::Test => "tspscan",
        };
        let scan = Zeroizing::new(scan.to_secret_bytes());
        let keys = Zeroizing::new(bytes::concat(&[&*scan, &spend.serialize()]));

        // A buffer that grew would leave a copy of the key behind.
        let capacity = FIXED_LENGTH + origin.len() + annotations.len();
        let mut text = Zeroizing::new(Vec::with_capacity(capacity));
        text.extend_from_slice(b"sp(");
        text.extend_from_slice(origin.as_bytes());
        bech32m::encode(prefix, &keys, &mut text);
        text.push(b')');
        text.extend_from_slice(annotations.as_bytes());
        let checksum = checksum::of(&text);
        text.push(b'#');
        text.extend_from_slice(&checksum);
        debug_assert!(text.len() <= capacity);
        text
    }
}
