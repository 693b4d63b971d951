//! Key aggregation.

use std::ffi::c_int;

use koblitz::hazmat::keys::{from_coordinates_unchecked, to_coordinates};
use koblitz::hazmat::musig::{KeyAggParts, aggregate_keys};
use koblitz::musig::KeyAggCache;
use koblitz::{Error, Parity, PublicKey, Scalar};

use crate::context::Context;
use crate::extrakeys::XonlyPubkey;
use crate::keys::{Pubkey, scalar};
use crate::layout::{after_magic, concat, optional_point};
use crate::pointer::{In, Out, need, need_each, require, status};

/// The aggregate of a list of keys, with its tweaks.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct MusigKeyaggCache {
    pub data: [u8; 197],
}

impl MusigKeyaggCache {
    const MAGIC: [u8; 4] = [0xf4, 0xad, 0xbb, 0xdf];

    fn new(cache: &KeyAggCache) -> Self {
        let parts = KeyAggParts::of(cache);
        let data = concat(&[
            &Self::MAGIC,
            &to_coordinates(&parts.aggregate),
            &optional_point(parts.second_key),
            &parts.list_hash,
            &[parts.negated.to_u8()],
            &parts.tweak.to_be_bytes(),
        ]);
        Self { data }
    }

    pub(super) fn load(&self, ctx: In<Context>) -> Option<KeyAggCache> {
        let mut fields = after_magic!(ctx, self.data, Self::MAGIC, "ptr", "musig_keyagg_cache");
        let parts = KeyAggParts {
            aggregate: fields.point(),
            second_key: fields.optional_point(),
            list_hash: *fields.bytes(),
            negated: Parity::from_u8(fields.byte() & 1).ok()?,
            tweak: fields.scalar(),
        };
        Some(parts.assemble())
    }
}

/// Aggregates at least one key. The order counts: see secp256k1_ec_pubkey_sort. Either output may be
/// NULL, but signing needs the cache.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_musig_pubkey_agg(
    ctx: In<Context>,
    agg_pk: Out<XonlyPubkey>,
    keyagg_cache: Out<MusigKeyaggCache>,
    pubkeys: In<In<Pubkey>>,
    n_pubkeys: usize,
) -> c_int {
    status(|| {
        agg_pk.clear();
        need!(ctx, pubkeys);
        require!(ctx, n_pubkeys > 0, "n_pubkeys > 0");
        // SAFETY: this is its length.
        let pubkeys = unsafe { pubkeys.slice(n_pubkeys) };
        need_each!(ctx, pubkeys);
        let keys = pubkeys.iter().filter_map(|key| key.get());
        keys.clone().try_for_each(|key| key.load(ctx).map(drop))?;
        let cache = aggregate_keys(keys.map(|key| from_coordinates_unchecked(&key.data))).ok()?;
        keyagg_cache.write(MusigKeyaggCache::new(&cache));
        agg_pk.write(XonlyPubkey::new(cache.agg_pk()));
        Some(())
    })
}

/// Writes the aggregate key with its parity.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_musig_pubkey_get(
    ctx: In<Context>,
    agg_pk: Out<Pubkey>,
    keyagg_cache: In<MusigKeyaggCache>,
) -> c_int {
    status(|| {
        need!(ctx, agg_pk);
        agg_pk.clear();
        need!(ctx, keyagg_cache);
        agg_pk.write(Pubkey::new(keyagg_cache.get()?.load(ctx)?.agg_pk_full()));
        Some(())
    })
}

fn tweak(
    ctx: In<Context>,
    output_pubkey: Out<Pubkey>,
    keyagg_cache: Out<MusigKeyaggCache>,
    tweak32: In<[u8; 32]>,
    apply: fn(&mut KeyAggCache, &Scalar) -> Result<PublicKey, Error>,
) -> c_int {
    status(|| {
        output_pubkey.clear();
        need!(ctx, keyagg_cache, tweak32);
        let mut cache = keyagg_cache.input().get()?.load(ctx)?;
        let key = apply(&mut cache, &scalar(tweak32)?).ok()?;
        keyagg_cache.write(MusigKeyaggCache::new(&cache));
        output_pubkey.write(Pubkey::new(key));
        Some(())
    })
}

/// Tweaks the aggregate key as secp256k1_ec_pubkey_tweak_add does, for BIP-32. `output_pubkey` may
/// be NULL. On failure the cache is unchanged.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_musig_pubkey_ec_tweak_add(
    ctx: In<Context>,
    output_pubkey: Out<Pubkey>,
    keyagg_cache: Out<MusigKeyaggCache>,
    tweak32: In<[u8; 32]>,
) -> c_int {
    tweak(ctx, output_pubkey, keyagg_cache, tweak32, KeyAggCache::pubkey_ec_tweak_add)
}

/// The same with secp256k1_xonly_pubkey_tweak_add, for taproot.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_musig_pubkey_xonly_tweak_add(
    ctx: In<Context>,
    output_pubkey: Out<Pubkey>,
    keyagg_cache: Out<MusigKeyaggCache>,
    tweak32: In<[u8; 32]>,
) -> c_int {
    tweak(ctx, output_pubkey, keyagg_cache, tweak32, KeyAggCache::pubkey_xonly_tweak_add)
}
