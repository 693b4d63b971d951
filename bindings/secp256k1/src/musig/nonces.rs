//! The first round.

use std::ffi::c_int;

use koblitz::hazmat::keys::to_coordinates;
use koblitz::hazmat::musig as parts;
use koblitz::musig::{AggregatedNonce, PublicNonce, SessionSecretRand};
use koblitz::{PublicKey, SecretKey};

use super::keys::MusigKeyaggCache;
use crate::context::Context;
use crate::extrakeys::Keypair;
use crate::keys::{Pubkey, secret_key};
use crate::layout::{after_magic, concat, optional_point};
use crate::pointer::{In, Out, ensure, need, need_each, require, status};
use crate::stack::{DEEP, wiping};

/// A signer's secret nonce. NEVER COPY OR STORE IT: signing twice with it reveals the secret key.
#[repr(C)]
pub struct MusigSecnonce {
    pub data: [u8; 132],
}

impl MusigSecnonce {
    const MAGIC: [u8; 4] = [0x22, 0x0e, 0xdc, 0xf1];

    fn new([first, second]: &[SecretKey; 2], signer: PublicKey) -> Self {
        let data = concat(&[
            &Self::MAGIC,
            &first.to_secret_bytes(),
            &second.to_secret_bytes(),
            &to_coordinates(&signer),
        ]);
        Self { data }
    }

    pub(super) fn load(&self, ctx: In<Context>) -> Option<([SecretKey; 2], PublicKey)> {
        let mut fields =
            after_magic!(ctx, self.data, Self::MAGIC, "&secnonce->data[0]", "musig_secnonce");
        let first = secret_key(In::new(fields.bytes()));
        let second = secret_key(In::new(fields.bytes()));
        require!(ctx, first.is_some() && second.is_some(), "!is_zero");
        Some(([first?, second?], fields.point()))
    }
}

/// A signer's public nonce.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct MusigPubnonce {
    pub data: [u8; 132],
}

impl MusigPubnonce {
    const MAGIC: [u8; 4] = [0xf5, 0x7a, 0x3d, 0xa0];

    fn new(nonce: &PublicNonce) -> Self {
        let [first, second] = parts::public_nonce_points(nonce);
        Self { data: concat(&[&Self::MAGIC, &to_coordinates(&first), &to_coordinates(&second)]) }
    }

    pub(super) fn load(&self, ctx: In<Context>) -> Option<PublicNonce> {
        let mut fields =
            after_magic!(ctx, self.data, Self::MAGIC, "&nonce->data[0]", "musig_pubnonce");
        Some(parts::public_nonce([fields.point(), fields.point()]))
    }
}

/// The sum of all signers' public nonces.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct MusigAggnonce {
    pub data: [u8; 132],
}

impl MusigAggnonce {
    const MAGIC: [u8; 4] = [0xa8, 0xb7, 0xe4, 0x67];

    fn new(nonce: &AggregatedNonce) -> Self {
        let [first, second] = parts::aggregated_nonce_points(nonce).map(optional_point);
        Self { data: concat(&[&Self::MAGIC, &first, &second]) }
    }

    pub(super) fn load(&self, ctx: In<Context>) -> Option<AggregatedNonce> {
        let mut fields =
            after_magic!(ctx, self.data, Self::MAGIC, "&nonce->data[0]", "musig_aggnonce");
        Some(parts::aggregated_nonce([fields.optional_point(), fields.optional_point()]))
    }
}

/// Parses two compressed points.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_musig_pubnonce_parse(
    ctx: In<Context>,
    nonce: Out<MusigPubnonce>,
    in66: In<[u8; 66]>,
) -> c_int {
    status(|| {
        need!(ctx, nonce, in66);
        nonce.write(MusigPubnonce::new(&PublicNonce::from_byte_array(in66.get()?).ok()?));
        Some(())
    })
}

/// Writes two compressed points.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_musig_pubnonce_serialize(
    ctx: In<Context>,
    out66: Out<[u8; 66]>,
    nonce: In<MusigPubnonce>,
) -> c_int {
    status(|| {
        need!(ctx, out66);
        out66.clear();
        need!(ctx, nonce);
        out66.write(nonce.get()?.load(ctx)?.serialize());
        Some(())
    })
}

/// Parses two compressed points, where 33 zeros stand for infinity.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_musig_aggnonce_parse(
    ctx: In<Context>,
    nonce: Out<MusigAggnonce>,
    in66: In<[u8; 66]>,
) -> c_int {
    status(|| {
        need!(ctx, nonce, in66);
        nonce.write(MusigAggnonce::new(&AggregatedNonce::from_byte_array(in66.get()?).ok()?));
        Some(())
    })
}

/// Writes what secp256k1_musig_aggnonce_parse reads.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_musig_aggnonce_serialize(
    ctx: In<Context>,
    out66: Out<[u8; 66]>,
    nonce: In<MusigAggnonce>,
) -> c_int {
    status(|| {
        need!(ctx, out66);
        out66.clear();
        need!(ctx, nonce);
        out66.write(nonce.get()?.load(ctx)?.serialize());
        Some(())
    })
}

/// What a nonce is hashed from, apart from its randomness.
struct Inputs<'a> {
    seckey: In<'a, [u8; 32]>,
    pubkey: In<'a, Pubkey>,
    msg32: In<'a, [u8; 32]>,
    keyagg_cache: In<'a, MusigKeyaggCache>,
    extra_input32: In<'a, [u8; 32]>,
}

/// For an invalid secret key, it writes only the public nonce.
fn generate(
    ctx: In<Context>,
    secnonce: Out<MusigSecnonce>,
    pubnonce: Out<MusigPubnonce>,
    rand: In<[u8; 32]>,
    Inputs { seckey, pubkey, msg32, keyagg_cache, extra_input32 }: Inputs,
) -> Option<()> {
    need!(ctx, pubnonce);
    pubnonce.clear();
    need!(ctx, pubkey);
    let blinding = ctx.signer()?.0;
    let aggregate_key = match keyagg_cache.get() {
        Some(cache) => Some(cache.load(ctx)?.agg_pk()),
        None => None,
    };
    let signer = pubkey.get()?.load(ctx)?;
    let (scalars, public) = parts::generate_nonce(
        blinding,
        rand.get()?,
        seckey.get(),
        signer,
        aggregate_key,
        msg32.get().map(|message| &message[..]),
        extra_input32.read(),
    );
    pubnonce.write(MusigPubnonce::new(&public));
    ensure(seckey.is_null() || secret_key(seckey).is_some())?;
    secnonce.write(MusigSecnonce::new(&scalars, signer));
    Some(())
}

/// Makes a nonce for the signer with `pubkey`. `session_secrand32` MUST BE FRESH, SECRET RANDOMNESS;
/// it is wiped on success, and all zeros fail. `seckey` and the last three may be NULL, but each
/// guards against bad randomness. Fails for an invalid `seckey`. Needs a created context.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_musig_nonce_gen(
    ctx: In<Context>,
    secnonce: Out<MusigSecnonce>,
    pubnonce: Out<MusigPubnonce>,
    session_secrand32: Out<[u8; 32]>,
    seckey: In<[u8; 32]>,
    pubkey: In<Pubkey>,
    msg32: In<[u8; 32]>,
    keyagg_cache: In<MusigKeyaggCache>,
    extra_input32: In<[u8; 32]>,
) -> c_int {
    wiping::<DEEP>(|| {
        need!(ctx, secnonce);
        secnonce.clear();
        need!(ctx, session_secrand32);
        let rand = session_secrand32.input();
        SessionSecretRand::assume_uniformly_random(rand.read()?).ok()?;
        let inputs = Inputs { seckey, pubkey, msg32, keyagg_cache, extra_input32 };
        generate(ctx, secnonce, pubnonce, rand, inputs)?;
        session_secrand32.clear();
        Some(())
    })
}

/// The same with a counter in place of randomness. THE COUNT MUST NEVER REPEAT FOR THIS KEY, on any
/// device or after restoring any backup. The last three may be NULL. Needs a created context.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_musig_nonce_gen_counter(
    ctx: In<Context>,
    secnonce: Out<MusigSecnonce>,
    pubnonce: Out<MusigPubnonce>,
    nonrepeating_cnt: u64,
    keypair: In<Keypair>,
    msg32: In<[u8; 32]>,
    keyagg_cache: In<MusigKeyaggCache>,
    extra_input32: In<[u8; 32]>,
) -> c_int {
    wiping::<DEEP>(|| {
        need!(ctx, secnonce);
        secnonce.clear();
        need!(ctx, keypair);
        let rand = concat(&[&nonrepeating_cnt.to_be_bytes(), &[0; 24]]);
        let (secret, public) = keypair.get()?.halves();
        let seckey = In::new(secret);
        let pubkey = In::new(&public);
        let inputs = Inputs { seckey, pubkey, msg32, keyagg_cache, extra_input32 };
        generate(ctx, secnonce, pubnonce, In::new(&rand), inputs)
    })
}

/// Sums one public nonce from each signer. Anyone may do it: a wrong sum only spoils the signature.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_musig_nonce_agg(
    ctx: In<Context>,
    aggnonce: Out<MusigAggnonce>,
    pubnonces: In<In<MusigPubnonce>>,
    n_pubnonces: usize,
) -> c_int {
    status(|| {
        need!(ctx, aggnonce, pubnonces);
        require!(ctx, n_pubnonces > 0, "n_pubnonces > 0");
        // SAFETY: this is its length.
        let pubnonces = unsafe { pubnonces.slice(n_pubnonces) };
        need_each!(ctx, pubnonces);
        let mut loaded = 0;
        let nonces = pubnonces.iter().map_while(|nonce| nonce.get()?.load(ctx));
        let sum = parts::aggregate_nonces(nonces.inspect(|_| loaded += 1));
        ensure(loaded == n_pubnonces)?;
        aggnonce.write(MusigAggnonce::new(&sum));
        Some(())
    })
}
