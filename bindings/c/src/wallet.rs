//! Silent-payment wallets.

use std::ffi::c_char;

use koblitz::PublicKey;
use koblitz::silent_payments::{self, Network};
use koblitz_walletfile::WalletFile;

use crate::keys::SecretKey;
use crate::pointer::{Out, free, many, one};
use crate::status::{Status, guard};

/// Addresses that start with `sp`.
pub const KOBLITZ_MAINNET: u32 = 0;
/// Addresses that start with `tsp`, which BIP-352 gives to every test network.
pub const KOBLITZ_TESTNET: u32 = 1;
/// Addresses that start with `sprt`, which some software uses on regtest.
pub const KOBLITZ_REGTEST: u32 = 2;
/// Stands in place of a label.
pub const KOBLITZ_NO_LABEL: i64 = -1;

/// All that is needed to find silent payments, but not to spend them.
pub struct Wallet(pub(crate) silent_payments::Wallet);

/// Makes a wallet, with its own copy of the scan key. The change label, 0, is always added.
/// cbindgen:ptrs-as-arrays=[[spend_public_key; 33]]
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn koblitz_wallet_new(
    wallet: *mut *mut Wallet,
    scan_key: *const SecretKey,
    spend_public_key: *const u8,
    labels: *const u32,
    label_count: usize,
) -> Status {
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        let wallet = Out::handle(wallet)?;
        let scan = one(scan_key)?.0.secret_key();
        let spend = PublicKey::from_slice(many(spend_public_key, 33)?)?;
        let labels = many(labels, label_count)?.iter().copied();
        wallet.give(Wallet(silent_payments::Wallet::new(scan, spend, labels)?))
    })
}

/// Makes a wallet from an `sp(...)` descriptor or the content of any wallet file. On
/// `KOBLITZ_INVALID_DESCRIPTOR`, `reason` gets as much of the cause as fits, and a closing zero.
/// It quotes no key.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn koblitz_wallet_from_descriptor(
    wallet: *mut *mut Wallet,
    descriptor: *const c_char,
    descriptor_size: usize,
    reason: *mut c_char,
    reason_capacity: usize,
) -> Status {
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        let wallet = Out::handle(wallet)?;
        let reason = Out::new(reason, reason_capacity)?;
        let parsed =
            WalletFile::parse(many(descriptor.cast(), descriptor_size)?).map_err(|error| {
                let cause = error.to_string();
                let fits = cause.floor_char_boundary(reason_capacity.saturating_sub(1));
                // It fails only if there is no room at all.
                let _ = reason.write_text(&cause[..fits]);
                Status::InvalidDescriptor
            })?;
        wallet.give(Wallet(parsed.wallet([])?))
    })
}

/// Wipes and frees a wallet. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn koblitz_wallet_free(wallet: *mut Wallet) {
    // SAFETY: the crate's contract.
    unsafe { free(wallet) }
}

/// Writes the address for one of the wallet's labels or `KOBLITZ_NO_LABEL`, and a closing zero.
/// Label 0 is for the wallet's own change: never hand it out.
/// cbindgen:ptrs-as-arrays=[[address; 120]]
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn koblitz_wallet_address(
    address: *mut c_char,
    wallet: *const Wallet,
    network: u32,
    label: i64,
) -> Status {
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        let (out, Wallet(wallet)) = (Out::new(address, 120)?, one(wallet)?);
        let network = match network {
            KOBLITZ_MAINNET => Network::Mainnet,
            KOBLITZ_TESTNET => Network::Testnet,
            KOBLITZ_REGTEST => Network::Regtest,
            _ => return Err(Status::InvalidArgument),
        };
        let address = match u32::try_from(label) {
            Ok(label) => wallet.labelled_address(network, label)?,
            Err(_) if label == KOBLITZ_NO_LABEL => wallet.address(network),
            Err(_) => return Err(Status::UnknownLabel),
        };
        out.write_text(&address.to_string())
    })
}
