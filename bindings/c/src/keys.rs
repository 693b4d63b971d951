//! Keys and ECDH.

use koblitz::ecdh::SharedSecret;
use koblitz::{Keypair, PublicKey, Scalar, XOnlyPublicKey};
use zeroize::Zeroizing;

use crate::pointer::{Out, bytes, free, many, one};
use crate::status::{Result, Status, guard};

/// A secret key, with its public key.
pub struct SecretKey(pub(crate) Keypair);

unsafe fn scalar(tweak: *const u8) -> Result<Zeroizing<Scalar>> {
    // SAFETY: the contract is passed on.
    Ok(Zeroizing::new(Scalar::from_be_bytes(unsafe { bytes(tweak) }?)?))
}

fn write_key(out: Out<u8>, size: usize, key: PublicKey) -> Result {
    match size {
        32 => out.write(&key.serialize()[1..]),
        33 => out.write(&key.serialize()),
        65 => out.write(&key.serialize_uncompressed()),
        _ => Err(Status::InvalidArgument),
    }
}

/// Makes a key from 32 big-endian bytes. Draw them from the operating system's generator.
/// cbindgen:ptrs-as-arrays=[[secret; 32]]
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn koblitz_secret_key_new(
    key: *mut *mut SecretKey,
    secret: *const u8,
) -> Status {
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        Out::handle(key)?.give(SecretKey(Keypair::from_secret_bytes(bytes(secret)?)?))
    })
}

/// Wipes and frees a key. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn koblitz_secret_key_free(key: *mut SecretKey) {
    // SAFETY: the crate's contract.
    unsafe { free(key) }
}

/// Copies the secret out. Wiping the copy is up to the caller.
/// cbindgen:ptrs-as-arrays=[[secret; 32]]
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn koblitz_secret_key_export(
    secret: *mut u8,
    key: *const SecretKey,
) -> Status {
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        Out::new(secret, 32)?.write(&*Zeroizing::new(one(key)?.0.to_secret_bytes()))
    })
}

/// Makes the key `key` + `tweak`. With a wallet's secret spend key and a payment's
/// `priv_key_tweak`, that is the key of the output.
/// cbindgen:ptrs-as-arrays=[[tweak; 32]]
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn koblitz_secret_key_add_tweak(
    sum: *mut *mut SecretKey,
    key: *const SecretKey,
    tweak: *const u8,
) -> Status {
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        let sum = Out::handle(sum)?;
        sum.give(SecretKey(one(key)?.0.secret_key().add_tweak(&*scalar(tweak)?)?.keypair()))
    })
}

/// Makes the key that signs for the result of `koblitz_x_only_add_tweak`.
/// cbindgen:ptrs-as-arrays=[[tweak; 32]]
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn koblitz_secret_key_add_x_only_tweak(
    sum: *mut *mut SecretKey,
    key: *const SecretKey,
    tweak: *const u8,
) -> Status {
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        Out::handle(sum)?.give(SecretKey(one(key)?.0.add_xonly_tweak(&*scalar(tweak)?)?))
    })
}

/// Writes the public key: x-only, compressed or uncompressed, as `size` is 32, 33 or 65.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn koblitz_public_key(
    public_key: *mut u8,
    size: usize,
    key: *const SecretKey,
) -> Status {
    // SAFETY: the crate's contract.
    guard(|| unsafe { write_key(Out::new(public_key, size)?, size, one(key)?.0.public_key()) })
}

/// Checks a public key, and writes it in the form that `size` selects: 32, 33 or 65.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn koblitz_public_key_convert(
    converted: *mut u8,
    size: usize,
    public_key: *const u8,
    public_key_size: usize,
) -> Status {
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        let out = Out::new(converted, size)?;
        write_key(out, size, PublicKey::from_slice(many(public_key, public_key_size)?)?)
    })
}

/// Writes `public_key` + `tweak` * G, compressed. The time taken depends on `tweak`.
/// cbindgen:ptrs-as-arrays=[[sum; 33], [tweak; 32]]
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn koblitz_public_key_add_tweak(
    sum: *mut u8,
    public_key: *const u8,
    public_key_size: usize,
    tweak: *const u8,
) -> Status {
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        let key = PublicKey::from_slice(many(public_key, public_key_size)?)?;
        Out::new(sum, 33)?.write(&key.add_exp_tweak(&*scalar(tweak)?)?.serialize())
    })
}

/// As `koblitz_public_key_add_tweak`, for an x-only key, as in Taproot. The lowest bit of `sum[0]`
/// is the parity, and the x-only result follows.
/// cbindgen:ptrs-as-arrays=[[sum; 33], [x_only; 32], [tweak; 32]]
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn koblitz_x_only_add_tweak(
    sum: *mut u8,
    x_only: *const u8,
    tweak: *const u8,
) -> Status {
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        let key = XOnlyPublicKey::from_byte_array(bytes(x_only)?)?;
        let (key, parity) = key.add_tweak(&*scalar(tweak)?)?;
        Out::new(sum, 33)?.write(&key.public_key(parity).serialize())
    })
}

/// Writes the SHA-256 of the compressed point `key` * `public_key`, as libsecp256k1 does.
/// cbindgen:ptrs-as-arrays=[[secret; 32]]
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn koblitz_ecdh(
    secret: *mut u8,
    public_key: *const u8,
    public_key_size: usize,
    key: *const SecretKey,
) -> Status {
    // SAFETY: the crate's contract.
    guard(|| unsafe {
        let point = PublicKey::from_slice(many(public_key, public_key_size)?)?;
        let shared = SharedSecret::new(&point, &one(key)?.0.secret_key());
        Out::new(secret, 32)?.write(shared.as_secret_bytes())
    })
}
