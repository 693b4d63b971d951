//! libsecp256k1's C functions, called directly on one long-lived context.
//!
//! The `secp256k1` crate's safe calls re-randomise the context after each use of a secret, which
//! would make the baseline much slower than the library is.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_uchar, c_void};
use std::mem::MaybeUninit;
use std::ptr::{NonNull, null, null_mut};
use std::sync::LazyLock;

pub use ffi::recovery::RecoverableSignature;
pub use ffi::{Keypair, PublicKey, Signature, XOnlyPublicKey};
use secp256k1::ffi::{self, recovery};

pub struct Context(NonNull<ffi::Context>);

// SAFETY: the library allows a context on any thread, and only `randomize` changes it.
unsafe impl Send for Context {}
// SAFETY: as above; `randomize` takes `&mut self`.
unsafe impl Sync for Context {}

impl Context {
    pub fn new() -> Self {
        // SAFETY: the flags are valid, and `drop` destroys the context once.
        Self(unsafe { ffi::secp256k1_context_create(ffi::SECP256K1_START_NONE) })
    }

    pub fn randomize(&mut self, seed: &[u8; 32]) {
        // SAFETY: the context is live and ours alone, and the seed has 32 bytes.
        assert_eq!(unsafe { ffi::secp256k1_context_randomize(self.0, seed.as_ptr()) }, 1);
    }

    pub fn public_key(&self, secret: &[u8; 32]) -> PublicKey {
        let context = self.0.as_ptr();
        // SAFETY: the context is live, and the buffers have the sizes that the header states.
        filled(|out| unsafe { ffi::secp256k1_ec_pubkey_create(context, out, secret.as_ptr()) })
            .expect("a valid secret key")
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: it came from `secp256k1_context_create`.
        unsafe { ffi::secp256k1_context_destroy(self.0) }
    }
}

static CONTEXT: LazyLock<Context> = LazyLock::new(Context::new);

/// Calls a function with the shared context, and says whether it succeeded.
macro_rules! call {
    ($function:path $(, $argument:expr)*) => {{
        // SAFETY: the context is live, and each wrapper's types give its buffers the sizes that
        // the function's header states.
        unsafe { $function(CONTEXT.0.as_ptr() $(, $argument)*) }
    }};
}

/// The value that `fill` writes, if it returns 1. `T` must be plain bytes.
fn filled<T>(fill: impl FnOnce(*mut T) -> c_int) -> Option<T> {
    let mut value = MaybeUninit::<T>::zeroed();
    // SAFETY: it is used only for arrays of bytes and their wrappers, for which any bits are valid.
    (fill(value.as_mut_ptr()) == 1).then(|| unsafe { value.assume_init() })
}

/// As [`filled`], for a call that cannot fail on the suite's inputs.
#[track_caller]
fn made<T>(fill: impl FnOnce(*mut T) -> c_int) -> T {
    filled(fill).expect("libsecp256k1 accepts the input")
}

/// For a function that changes its argument in place.
#[track_caller]
fn changed<T>(mut value: T, change: impl FnOnce(*mut T) -> c_int) -> T {
    assert_eq!(change(&mut value), 1, "libsecp256k1 accepts the input");
    value
}

#[track_caller]
fn bytes<const N: usize>(fill: impl FnOnce(*mut u8) -> c_int) -> [u8; N] {
    made(|out: *mut [u8; N]| fill(out.cast()))
}

pub fn is_secret_key(secret: &[u8; 32]) -> bool {
    call!(ffi::secp256k1_ec_seckey_verify, secret.as_ptr()) == 1
}

pub fn add_secrets(secret: &[u8; 32], tweak: &[u8; 32]) -> [u8; 32] {
    changed(*secret, |out| call!(ffi::secp256k1_ec_seckey_tweak_add, out.cast(), tweak.as_ptr()))
}

pub fn mul_secrets(secret: &[u8; 32], tweak: &[u8; 32]) -> [u8; 32] {
    changed(*secret, |out| call!(ffi::secp256k1_ec_seckey_tweak_mul, out.cast(), tweak.as_ptr()))
}

pub fn public_key(secret: &[u8; 32]) -> PublicKey {
    CONTEXT.public_key(secret)
}

pub fn parse(key: &[u8]) -> Option<PublicKey> {
    filled(|out| call!(ffi::secp256k1_ec_pubkey_parse, out, key.as_ptr(), key.len()))
}

/// Parses an x-only key as a full one with even y.
pub fn lift(x: &[u8; 32]) -> Option<PublicKey> {
    let mut key = [2; 33];
    key[1..].copy_from_slice(x);
    parse(&key)
}

pub fn serialize(key: &PublicKey) -> [u8; 33] {
    let flags = ffi::SECP256K1_SER_COMPRESSED;
    bytes(|out| call!(ffi::secp256k1_ec_pubkey_serialize, out, &mut 33, key, flags))
}

pub fn serialize_uncompressed(key: &PublicKey) -> [u8; 65] {
    let flags = ffi::SECP256K1_SER_UNCOMPRESSED;
    bytes(|out| call!(ffi::secp256k1_ec_pubkey_serialize, out, &mut 65, key, flags))
}

pub fn x(key: &PublicKey) -> [u8; 32] {
    *serialize(key).last_chunk().expect("33 bytes")
}

pub fn negate(key: &PublicKey) -> PublicKey {
    changed(*key, |out| call!(ffi::secp256k1_ec_pubkey_negate, out))
}

/// Variable time in the scalar.
pub fn tweak_mul(key: &PublicKey, scalar: &[u8; 32]) -> PublicKey {
    changed(*key, |out| call!(ffi::secp256k1_ec_pubkey_tweak_mul, out, scalar.as_ptr()))
}

pub fn tweak_add(key: &PublicKey, scalar: &[u8; 32]) -> PublicKey {
    changed(*key, |out| call!(ffi::secp256k1_ec_pubkey_tweak_add, out, scalar.as_ptr()))
}

/// `None` for infinity. There must be at least one key.
pub fn combine(keys: &[&PublicKey]) -> Option<PublicKey> {
    filled(|out| call!(ffi::secp256k1_ec_pubkey_combine, out, keys.as_ptr().cast(), keys.len()))
}

pub fn add(a: &PublicKey, b: &PublicKey) -> PublicKey {
    combine(&[a, b]).expect("the sum is not infinity")
}

pub fn tagged_hash(tag: &[u8], data: &[u8]) -> [u8; 32] {
    let tag_len = tag.len();
    let len = data.len();
    bytes(|out| call!(ffi::secp256k1_tagged_sha256, out, tag.as_ptr(), tag_len, data.as_ptr(), len))
}

/// SHA-256 of the compressed product.
pub fn ecdh(key: &PublicKey, secret: &[u8; 32]) -> [u8; 32] {
    bytes(|out| call!(ffi::secp256k1_ecdh, out, key, secret.as_ptr(), None, null_mut()))
}

/// The compressed product, in constant time.
pub fn ecdh_point(key: &PublicKey, secret: &[u8; 32]) -> [u8; 33] {
    unsafe extern "C" fn compress(
        out: *mut c_uchar,
        x: *const c_uchar,
        y: *const c_uchar,
        _: *mut c_void,
    ) -> c_int {
        // SAFETY: the coordinates have 32 bytes each, and our output has 33.
        unsafe {
            *out = 2 | *y.add(31) & 1;
            out.add(1).copy_from(x, 32);
        }
        1
    }
    bytes(|out| call!(ffi::secp256k1_ecdh, out, key, secret.as_ptr(), Some(compress), null_mut()))
}

pub fn rfc6979(message: &[u8; 32], secret: &[u8; 32]) -> [u8; 32] {
    // SAFETY: the static is never written; the three buffers have 32 bytes, and the rest may be null.
    bytes(|out| unsafe {
        let nonce = ffi::secp256k1_nonce_function_rfc6979.expect("a function");
        nonce(out, message.as_ptr(), secret.as_ptr(), null(), null_mut(), 0)
    })
}

pub fn sign(message: &[u8; 32], secret: &[u8; 32]) -> Signature {
    made(|out| {
        call!(ffi::secp256k1_ecdsa_sign, out, message.as_ptr(), secret.as_ptr(), None, null())
    })
}

pub fn verify(signature: &Signature, message: &[u8; 32], key: &PublicKey) -> bool {
    call!(ffi::secp256k1_ecdsa_verify, signature, message.as_ptr(), key) == 1
}

/// As Bitcoin Core does it: lax DER, and either s.
pub fn verify_lax(der: &[u8], message: &[u8; 32], key: &PublicKey) -> bool {
    let parsed =
        filled(|out| call!(ffi::ecdsa_signature_parse_der_lax, out, der.as_ptr(), der.len()));
    parsed.is_some_and(|mut signature| {
        let in_place = &raw mut signature;
        call!(ffi::secp256k1_ecdsa_signature_normalize, in_place, in_place);
        verify(&signature, message, key)
    })
}

pub fn compact(signature: &Signature) -> [u8; 64] {
    bytes(|out| call!(ffi::secp256k1_ecdsa_signature_serialize_compact, out, signature))
}

pub fn from_compact(bytes: &[u8; 64]) -> Signature {
    made(|out| call!(ffi::secp256k1_ecdsa_signature_parse_compact, out, bytes.as_ptr()))
}

/// A buffer, and the length of the encoding in it.
pub fn der(signature: &Signature) -> ([u8; 72], usize) {
    let mut len = 72;
    (
        bytes(|out| call!(ffi::secp256k1_ecdsa_signature_serialize_der, out, &mut len, signature)),
        len,
    )
}

pub fn from_der(bytes: &[u8]) -> Signature {
    made(|out| call!(ffi::secp256k1_ecdsa_signature_parse_der, out, bytes.as_ptr(), bytes.len()))
}

pub fn sign_recoverable(message: &[u8; 32], secret: &[u8; 32]) -> RecoverableSignature {
    use recovery::secp256k1_ecdsa_sign_recoverable as sign;
    made(|out| call!(sign, out, message.as_ptr(), secret.as_ptr(), None, null()))
}

/// The compact signature, then its recovery id.
pub fn recoverable_bytes(signature: &RecoverableSignature) -> Vec<u8> {
    use recovery::secp256k1_ecdsa_recoverable_signature_serialize_compact as serialize;
    let mut id = 0;
    let compact: [u8; 64] = bytes(|out| call!(serialize, out, &mut id, signature));
    [&compact[..], &[id as u8]].concat()
}

pub fn recover(signature: &RecoverableSignature, message: &[u8; 32]) -> PublicKey {
    made(|out| call!(recovery::secp256k1_ecdsa_recover, out, signature, message.as_ptr()))
}

pub fn keypair(secret: &[u8; 32]) -> Keypair {
    made(|out| call!(ffi::secp256k1_keypair_create, out, secret.as_ptr()))
}

pub fn keypair_key(keypair: &Keypair) -> PublicKey {
    made(|out| call!(ffi::secp256k1_keypair_pub, out, keypair))
}

pub fn parse_x_only(x: &[u8; 32]) -> XOnlyPublicKey {
    made(|out| call!(ffi::secp256k1_xonly_pubkey_parse, out, x.as_ptr()))
}

pub fn serialize_x_only(key: &XOnlyPublicKey) -> [u8; 32] {
    bytes(|out| call!(ffi::secp256k1_xonly_pubkey_serialize, out, key))
}

pub fn tweak_x_only(key: &XOnlyPublicKey, tweak: &[u8; 32]) -> PublicKey {
    made(|out| call!(ffi::secp256k1_xonly_pubkey_tweak_add, out, key, tweak.as_ptr()))
}

pub fn check_tweak(output: &[u8; 32], parity: u8, key: &XOnlyPublicKey, tweak: &[u8; 32]) -> bool {
    use ffi::secp256k1_xonly_pubkey_tweak_add_check as check;
    call!(check, output.as_ptr(), parity.into(), key, tweak.as_ptr()) == 1
}

pub fn sign_schnorr(message: &[u8; 32], keypair: &Keypair, aux: &[u8; 32]) -> [u8; 64] {
    bytes(|out| {
        call!(ffi::secp256k1_schnorrsig_sign32, out, message.as_ptr(), keypair, aux.as_ptr())
    })
}

pub fn verify_schnorr(signature: &[u8; 64], message: &[u8; 32], key: &XOnlyPublicKey) -> bool {
    call!(ffi::secp256k1_schnorrsig_verify, signature.as_ptr(), message.as_ptr(), 32, key) == 1
}

pub mod ellswift {
    use super::*;

    pub fn create(secret: &[u8; 32], aux: &[u8; 32]) -> [u8; 64] {
        bytes(|out| call!(ffi::secp256k1_ellswift_create, out, secret.as_ptr(), aux.as_ptr()))
    }

    pub fn decode(encoding: &[u8; 64]) -> PublicKey {
        made(|out: *mut PublicKey| {
            call!(ffi::secp256k1_ellswift_decode, out.cast(), encoding.as_ptr())
        })
    }

    fn xdh(pair: [&[u8; 64]; 2], secret: &[u8; 32], hash: ffi::EllswiftEcdhHashFn) -> [u8; 32] {
        let ([a, b], secret) = (pair.map(|encoding| encoding.as_ptr()), secret.as_ptr());
        bytes(|out| call!(ffi::secp256k1_ellswift_xdh, out, a, b, secret, 0, hash, null_mut()))
    }

    /// BIP-324's secret, for the initiator.
    pub fn shared_secret(ours: &[u8; 64], theirs: &[u8; 64], secret: &[u8; 32]) -> [u8; 32] {
        // SAFETY: the static is never written.
        xdh([ours, theirs], secret, unsafe { ffi::secp256k1_ellswift_xdh_hash_function_bip324 })
    }
}

pub mod musig {
    pub use ffi::{MusigKeyAggCache as Keys, MusigPartialSignature as Partial};
    pub use ffi::{
        MusigPubNonce as PublicNonce, MusigSecNonce as SecretNonce, MusigSession as Session,
    };

    use super::*;

    pub fn aggregate(keys: &[&PublicKey]) -> Keys {
        let list = keys.as_ptr().cast();
        let len = keys.len();
        made(|out| call!(ffi::secp256k1_musig_pubkey_agg, null_mut(), out, list, len))
    }

    pub fn key(keys: &Keys) -> PublicKey {
        made(|out| call!(ffi::secp256k1_musig_pubkey_get, out, keys))
    }

    pub fn nonces(
        keys: &Keys,
        mut random: [u8; 32],
        signer: &PublicKey,
        message: &[u8; 32],
    ) -> (SecretNonce, PublicNonce) {
        use ffi::secp256k1_musig_nonce_gen as generate;
        let random = random.as_mut_ptr();
        let message = message.as_ptr();
        let mut secret = SecretNonce::dangerous_from_bytes([0; ffi::MUSIG_SECNONCE_SIZE]);
        let public = made(|out| {
            call!(generate, &mut secret, out, random, null(), signer, message, keys, null())
        });
        (secret, public)
    }

    pub fn nonce_bytes(nonce: &PublicNonce) -> [u8; 66] {
        bytes(|out| call!(ffi::secp256k1_musig_pubnonce_serialize, out, nonce))
    }

    /// Aggregates the nonces and starts a session.
    pub fn session(keys: &Keys, nonces: &[&PublicNonce], message: &[u8; 32]) -> Session {
        let list = nonces.as_ptr().cast();
        let len = nonces.len();
        let nonce = made(|out| call!(ffi::secp256k1_musig_nonce_agg, out, list, len));
        made(|out| call!(ffi::secp256k1_musig_nonce_process, out, &nonce, message.as_ptr(), keys))
    }

    pub fn sign(session: &Session, keys: &Keys, mut nonce: SecretNonce, pair: &Keypair) -> Partial {
        made(|out| call!(ffi::secp256k1_musig_partial_sign, out, &mut nonce, pair, keys, session))
    }

    pub fn partial_bytes(partial: &Partial) -> [u8; 32] {
        bytes(|out| call!(ffi::secp256k1_musig_partial_sig_serialize, out, partial))
    }

    pub fn verify(
        (session, keys): (&Session, &Keys),
        partial: &Partial,
        nonce: &PublicNonce,
        signer: &PublicKey,
    ) -> bool {
        call!(ffi::secp256k1_musig_partial_sig_verify, partial, nonce, signer, keys, session) == 1
    }
}
