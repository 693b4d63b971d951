//! The core as a WebAssembly module, which `check.mjs` drives.
//!
//! This crate has its own panic handler, so it links only if nothing pulls in `std`. Without the
//! `alloc` feature it has no allocator, so it links only if nothing needs one.
#![no_std]

use koblitz::{Message, PublicKey, SecretKey, ecdh, ecdsa, schnorr};

#[link(wasm_import_module = "host")]
unsafe extern "C" {
    /// Fills the range with the next bytes of the input.
    fn read(start: *mut u8, len: usize);
    /// Adds the range to the output, as one item.
    fn write(start: *const u8, len: usize);
}

fn take<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    // SAFETY: the host writes only within the range.
    unsafe { read(bytes.as_mut_ptr(), N) };
    bytes
}

fn give(bytes: &[u8]) {
    // SAFETY: the host only reads the range.
    unsafe { write(bytes.as_ptr(), bytes.len()) };
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    core::arch::wasm32::unreachable()
}

/// Takes a secret key, a peer's key and a digest. Gives the public key, the shared x and a signature.
#[unsafe(no_mangle)]
extern "C" fn single() {
    let key = SecretKey::from_secret_bytes(take()).unwrap();
    let peer = PublicKey::from_slice(&take::<33>()).unwrap();
    let pair = key.keypair();
    let digest = take();

    let signature = ecdsa::sign_recoverable(Message::from_digest(digest), &key);
    assert!(signature.recover(digest) == Ok(pair.public_key()));
    schnorr::sign_no_aux_rand(&digest, &pair).verify(&digest, &pair.public_key().into()).unwrap();
    give(&pair.public_key().serialize());
    give(&ecdh::shared_x(&peer.into(), &key));
    give(&signature.to_standard().serialize_der());
}

#[cfg(feature = "alloc")]
mod scan {
    extern crate alloc;
    use alloc::vec::Vec;

    use koblitz::silent_payments::{Outputs, Rows, Scanner, Tweaks, Wallet};
    use koblitz::{PublicKey, SecretKey};

    use super::{give, take};

    #[global_allocator]
    static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

    fn list<const N: usize>() -> impl Iterator<Item = [u8; N]> {
        (0..u32::from_le_bytes(take())).map(|_| take())
    }

    /// Takes a wallet and the three columns of rows. Gives each payment's output key and tweak.
    #[unsafe(no_mangle)]
    extern "C" fn scan() {
        let scan = SecretKey::from_secret_bytes(take()).unwrap();
        let spend = PublicKey::from_slice(&take::<33>()).unwrap();
        let wallet = Wallet::new(scan, spend, list().map(u32::from_le_bytes)).unwrap();
        let tweaks: Vec<_> = list().collect();
        let offsets: Vec<_> = list().map(u32::from_le_bytes).collect();
        let outputs: Vec<_> = list().collect();

        let rows =
            Rows::new(Tweaks::Compressed(&tweaks), &offsets, Outputs::Keys(&outputs)).unwrap();
        for (row, payment) in wallet.scan(&Scanner::default(), &rows).unwrap() {
            let key = rows.keys(row).unwrap()[payment.output];
            give(&[key, payment.priv_key_tweak.to_be_bytes()].concat());
        }
    }
}
