//! Sending.

use std::ffi::c_int;

use koblitz::hazmat::schnorr::even_secret;
use koblitz::hazmat::silent_payments::{OutputTweaks, input_hash};
use koblitz::zeroize::Zeroizing;
use koblitz::{Scalar, SecretKey};

use super::{SECP256K1_SILENTPAYMENTS_RECIPIENT_GROUP_LIMIT, optional_list};
use crate::context::Context;
use crate::extrakeys::{Keypair, XonlyPubkey};
use crate::keys::{Pubkey, secret_key, sort_key};
use crate::pointer::{In, Out, ensure, need, require};
use crate::stack::{DEEP, wiping};

/// The two keys of an address to pay.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SilentpaymentsRecipient {
    pub scan_pubkey: Pubkey,
    pub spend_pubkey: Pubkey,
    /// Its place in the array of recipients.
    pub index: usize,
}

/// `None` if a key is invalid, or the sum is zero.
fn sum_of_keys(
    ctx: In<Context>,
    keypairs: &[In<Keypair>],
    seckeys: &[In<[u8; 32]>],
) -> Option<SecretKey> {
    let mut sum = Zeroizing::new(Scalar::ZERO);
    for &seckey in seckeys {
        *sum = *sum + secret_key(seckey)?.to_scalar();
    }
    for keypair in keypairs {
        *sum = *sum + even_secret(&keypair.get()?.load(ctx)?).to_scalar();
    }
    SecretKey::try_from(*sum).ok()
}

/// Computes each recipient's output key, at its index. All of them must go into the transaction.
///
/// `keypairs` are the taproot inputs' keys, and `seckeys` the others'; an empty array must be NULL.
/// `recipients` may be reordered. Fails for an invalid key, keys that sum to zero, or too many
/// outputs for one scan key. Needs a created context.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_silentpayments_sender_create_outputs(
    ctx: In<Context>,
    generated_outputs: Out<Out<XonlyPubkey>>,
    recipients: Out<In<SilentpaymentsRecipient>>,
    n_recipients: usize,
    outpoint_smallest36: In<[u8; 36]>,
    keypairs: In<In<Keypair>>,
    n_keypairs: usize,
    seckeys: In<In<[u8; 32]>>,
    n_seckeys: usize,
) -> c_int {
    wiping::<DEEP>(|| {
        let signer = ctx.signer()?;
        need!(ctx, generated_outputs, recipients);
        require!(ctx, n_recipients > 0, "n_recipients > 0");
        need!(ctx, outpoint_smallest36);
        let has_keys = !seckeys.is_null() || !keypairs.is_null();
        require!(ctx, has_keys, "(seckeys != NULL) || (keypairs != NULL)");
        let keypairs = optional_list!(ctx, keypairs, n_keypairs);
        let seckeys = optional_list!(ctx, seckeys, n_seckeys);
        // SAFETY: this is the length of both.
        let (outputs, recipients) = unsafe {
            (generated_outputs.input().slice(n_recipients), recipients.slice(n_recipients))
        };
        for (i, (output, recipient)) in outputs.iter().zip(&*recipients).enumerate() {
            require!(ctx, !output.is_null(), "generated_outputs[i] != NULL");
            require!(ctx, !recipient.is_null(), "recipients[i] != NULL");
            require!(ctx, recipient.get()?.index == i, "recipients[i]->index == i");
        }

        let sum = sum_of_keys(ctx, keypairs, seckeys)?;
        let hash = input_hash(outpoint_smallest36.get()?, &signer.public_key(&sum))?;
        let key = sum.mul_tweak(&hash).ok()?;

        recipients.sort_unstable_by_key(|recipient| {
            recipient.get().map(|to| (sort_key(ctx, In::new(&to.scan_pubkey)), to.index))
        });
        let scan_key = |to: &In<SilentpaymentsRecipient>| to.get().map(|to| to.scan_pubkey.data);
        for group in recipients.chunk_by(|a, b| scan_key(a) == scan_key(b)) {
            let tweaks = OutputTweaks::new(&group[0].get()?.scan_pubkey.load_checked(ctx)?, &key);
            for (k, recipient) in (0..).zip(group) {
                ensure(k < SECP256K1_SILENTPAYMENTS_RECIPIENT_GROUP_LIMIT)?;
                let recipient = recipient.read()?;
                let output =
                    recipient.spend_pubkey.load(ctx)?.add_exp_tweak(&tweaks.get(k)?).ok()?;
                outputs[recipient.index].write(XonlyPubkey::new(output.into()));
            }
        }
        Some(())
    })
}
