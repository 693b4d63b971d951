//! The drop-in for libsecp256k1, through its C symbols.
#![allow(unsafe_code)]

use std::ptr::null;

use koblitz::Backend;
use koblitz_secp256k1 as _;

use crate::secrets::{assert_secret, bytes, public_bytes};

const NULL: *const u8 = null();

/// Calls a function whose arguments are all pointers or sizes, and gives its result as a `$result`.
macro_rules! call {
    ($result:ty, $name:ident($($argument:expr),*)) => {{
        #[allow(clashing_extern_declarations, reason = "the compiler sees no C prototype")]
        unsafe extern "C" {
            fn $name($(_: call!(@word $argument)),*) -> $result;
        }
        // SAFETY: each call below passes what the header asks for.
        unsafe { $name($(Argument::word($argument)),*) }
    }};
    (@word $argument:expr) => { *const u8 };
}

/// The same for a call that must succeed.
macro_rules! ok {
    ($($call:tt)*) => {
        assert_eq!(call!(i32, $($call)*), 1)
    };
}

trait Argument {
    fn word(self) -> *const u8;
}

impl Argument for *const u8 {
    fn word(self) -> *const u8 {
        self
    }
}

impl Argument for usize {
    fn word(self) -> *const u8 {
        std::ptr::without_provenance(self)
    }
}

impl<T> Argument for &T {
    fn word(self) -> *const u8 {
        std::ptr::from_ref(self).cast()
    }
}

impl<T> Argument for &mut T {
    fn word(self) -> *const u8 {
        std::ptr::from_mut(self).cast()
    }
}

type Context = *const u8;

/// Runs each part with a plain context, and with one that secret seeds have blinded.
pub fn all(_: Backend) {
    let ctx = call!(Context, secp256k1_context_create(1));
    for seed in [0, 1] {
        for part in [keys, signing, exchanges, musig, silent_payments] {
            part(ctx);
        }
        ok!(secp256k1_context_randomize(ctx, &bytes(seed)));
    }
    let clone = call!(Context, secp256k1_context_clone(ctx));
    call!((), secp256k1_context_destroy(clone));
    call!((), secp256k1_context_destroy(ctx));
}

fn public_key(ctx: Context, secret: &[u8; 32]) -> [u8; 64] {
    let mut key = [0; 64];
    ok!(secp256k1_ec_pubkey_create(ctx, &mut key, secret));
    key
}

fn keypair(ctx: Context, secret: &[u8; 32]) -> [u8; 96] {
    let mut pair = [0; 96];
    ok!(secp256k1_keypair_create(ctx, &mut pair, secret));
    pair
}

fn x_only(ctx: Context, pair: &[u8; 96]) -> [u8; 64] {
    let mut key = [0; 64];
    ok!(secp256k1_keypair_xonly_pub(ctx, &mut key, NULL, pair));
    key
}

fn keys(ctx: Context) {
    let mut secret = bytes(1);
    let tweak = bytes(2);
    ok!(secp256k1_ec_seckey_verify(ctx, &secret));
    ok!(secp256k1_ec_seckey_negate(ctx, &mut secret));
    ok!(secp256k1_ec_seckey_tweak_add(ctx, &mut secret, &tweak));
    ok!(secp256k1_ec_seckey_tweak_mul(ctx, &mut secret, &tweak));
    assert_secret(&secret);
    ok!(secp256k1_ec_pubkey_tweak_mul(ctx, &mut public_key(ctx, &secret), &tweak));

    let mut pair = keypair(ctx, &secret);
    ok!(secp256k1_keypair_xonly_tweak_add(ctx, &mut pair, &public_bytes(0)));
    ok!(secp256k1_keypair_sec(ctx, &mut secret, &pair));
    assert_secret(&secret);
    ok!(secp256k1_tagged_sha256(ctx, &mut secret, b"tag", 3, &tweak, 32));
    assert_secret(&secret);
}

fn signing(ctx: Context) {
    let secret = bytes(1);
    let message = public_bytes(0);
    let mut signature = [0_u8; 65];
    let mut key = [0_u8; 64];
    ok!(secp256k1_ecdsa_sign(ctx, &mut signature, &message, &secret, NULL, &bytes(2)));
    ok!(secp256k1_ecdsa_verify(ctx, &signature, &message, &public_key(ctx, &secret)));
    ok!(secp256k1_ecdsa_sign_recoverable(ctx, &mut signature, &message, &secret, NULL, NULL));
    ok!(secp256k1_ecdsa_recover(ctx, &mut key, &signature, &message));

    let pair = keypair(ctx, &secret);
    ok!(secp256k1_schnorrsig_sign32(ctx, &mut signature, &message, &pair, &bytes(2)));
    ok!(secp256k1_schnorrsig_verify(ctx, &signature, &message, 32, &x_only(ctx, &pair)));
    ok!(secp256k1_schnorrsig_sign_custom(ctx, &mut signature, &message, 7, &pair, NULL));
    ok!(secp256k1_schnorrsig_verify(ctx, &signature, &message, 7, &x_only(ctx, &pair)));
}

fn exchanges(ctx: Context) {
    unsafe extern "C" {
        safe static secp256k1_ellswift_xdh_hash_function_bip324: *const u8;
        safe static secp256k1_ellswift_xdh_hash_function_prefix: *const u8;
    }
    let secret = bytes(1);
    let mut shared = [0; 32];
    ok!(secp256k1_ecdh(ctx, &mut shared, &public_key(ctx, &bytes(2)), &secret, NULL, NULL));
    assert_secret(&shared);

    let mut ours = [0_u8; 64];
    let theirs = [7_u8; 64];
    ok!(secp256k1_ellswift_create(ctx, &mut ours, &secret, &public_bytes(0)));
    for hash in
        [secp256k1_ellswift_xdh_hash_function_bip324, secp256k1_ellswift_xdh_hash_function_prefix]
    {
        let mut shared = [0; 32];
        ok!(secp256k1_ellswift_xdh(ctx, &mut shared, &ours, &theirs, &secret, 0, hash, &theirs));
        assert_secret(&shared);
    }
}

fn musig(ctx: Context) {
    let secret = bytes(1);
    let message = public_bytes(0);
    let key = public_key(ctx, &secret);
    let pair = keypair(ctx, &secret);
    let mut cache = [0_u8; 197];
    ok!(secp256k1_musig_pubkey_agg(ctx, NULL, &mut cache, &[&key], 1));
    ok!(secp256k1_musig_pubkey_xonly_tweak_add(ctx, NULL, &mut cache, &message));
    for uses_counter in [false, true] {
        let [mut nonce, mut public, mut aggregate] = [[0_u8; 132]; 3];
        let mut rand = bytes(2);
        let extra = bytes(3);
        if uses_counter {
            ok!(secp256k1_musig_nonce_gen_counter(
                ctx,
                &mut nonce,
                &mut public,
                5,
                &pair,
                &message,
                &cache,
                &extra
            ));
        } else {
            ok!(secp256k1_musig_nonce_gen(
                ctx,
                &mut nonce,
                &mut public,
                &mut rand,
                &secret,
                &key,
                &message,
                &cache,
                &extra
            ));
        }
        assert_secret(&nonce[4..68]);
        let mut session = [0_u8; 133];
        let mut share = [0_u8; 36];
        ok!(secp256k1_musig_nonce_agg(ctx, &mut aggregate, &[&public], 1));
        ok!(secp256k1_musig_nonce_process(ctx, &mut session, &aggregate, &message, &cache));
        ok!(secp256k1_musig_partial_sign(ctx, &mut share, &mut nonce, &pair, &cache, &session));
        ok!(secp256k1_musig_partial_sig_verify(ctx, &share, &public, &key, &cache, &session));
    }
}

/// Every label is ours, and its tweak is the callback's data.
extern "C" fn any_label(_label: *const u8, tweak: *const u8) -> *const u8 {
    tweak
}

fn silent_payments(ctx: Context) {
    #[repr(C)]
    struct Recipient([u8; 64], [u8; 64], usize);

    let scan = bytes(1);
    let spend = public_key(ctx, &bytes(2));
    let outpoint = [3_u8; 36];
    let mut label = [0_u8; 68];
    let mut tweak = [0_u8; 32];
    ok!(secp256k1_silentpayments_recipient_label_create(ctx, &mut label, &mut tweak, &scan, 1));
    assert_secret(&tweak);

    let pair = keypair(ctx, &bytes(4));
    let plain = bytes(5);
    let mut output = [0_u8; 64];
    let recipient = Recipient(public_key(ctx, &scan), spend, 0);
    ok!(secp256k1_silentpayments_sender_create_outputs(
        ctx,
        &mut [&mut output],
        &mut [&recipient],
        1,
        &outpoint,
        &[&pair],
        1,
        &[&plain],
        1
    ));
    let taproot = x_only(ctx, &pair);
    let plain = public_key(ctx, &plain);
    let mut summary = [0_u8; 101];
    ok!(secp256k1_silentpayments_recipient_prevouts_summary_create(
        ctx,
        &mut summary,
        &outpoint,
        &[&taproot],
        1,
        &[&plain],
        1
    ));
    // The payment is found by itself, and any other output through the label.
    for output in [&output, &taproot] {
        let mut found = [0_u32; 42];
        let mut count = 0_u32;
        ok!(secp256k1_silentpayments_recipient_scan_outputs(
            ctx,
            &mut [&mut found],
            &mut count,
            &[output],
            1,
            &scan,
            &summary,
            &spend,
            any_label as *const u8,
            &tweak
        ));
        assert_eq!(count, 1);
    }
}
