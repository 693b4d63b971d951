//! Where the spend key comes from, for signers that derive it again.

use alloc::vec::Vec;

use crate::bip32::ChildNumber;
use crate::hex;

/// A master key's fingerprint, and the steps from that key.
pub(super) type Origin = ([u8; 4], Vec<u32>);

/// The steps from an account to its spend key, by BIP-352.
const ACCOUNT_TO_SPEND: &str = "/0h/0";

/// The origin of the spend key, given the outline of arguments that have parsed.
pub(super) fn of_spend_key(arguments: &str) -> Option<Origin> {
    let two_keys = arguments.split_once(',');
    let text = two_keys.map_or(arguments, |(_, spend)| spend).trim_ascii();
    let (origin, key) = text.strip_prefix('[')?.split_once(']')?;
    let (fingerprint, first_steps) = origin.split_at_checked(8)?;
    let last_steps = match two_keys {
        Some(_) => key.find('/').map_or("", |at| &key[at..]),
        // The origin of a combined key is that of its account.
        None => ACCOUNT_TO_SPEND,
    };
    let steps = first_steps.split('/').skip(1).chain(last_steps.split('/').skip(1));
    let steps = steps.map(|step| step.parse::<ChildNumber>().ok().map(u32::from));
    Some((*hex::decode(fingerprint).ok()?, steps.collect::<Option<_>>()?))
}
