//! Receiving.

use std::ffi::{c_int, c_void};

use koblitz::hazmat::keys::{
    from_coordinates_unchecked, from_points_vartime, is_on_curve, sum_vartime, to_coordinates,
};
use koblitz::hazmat::silent_payments::{OutputTweaks, input_hash};
use koblitz::{Point, PublicKey, Scalar};

use super::labels::SilentpaymentsLabel;
use super::{SECP256K1_SILENTPAYMENTS_RECIPIENT_GROUP_LIMIT, optional_list};
use crate::context::Context;
use crate::extrakeys::XonlyPubkey;
use crate::keys::{Pubkey, change_secret, scalar, secret_key};
use crate::layout::{after_magic, concat};
use crate::pointer::{In, Out, ensure, need, require, status};
use crate::stack::{DEEP, wiping};

/// All that a scan needs from a transaction's inputs. It is public.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SilentpaymentsPrevoutsSummary {
    pub data: [u8; 101],
}

impl SilentpaymentsPrevoutsSummary {
    const MAGIC: [u8; 4] = [0xa7, 0x1c, 0xd3, 0x5e];

    /// The sum of the keys, and the factor that it still lacks.
    fn load(&self, ctx: In<Context>) -> Option<(PublicKey, Scalar)> {
        let mut fields = after_magic!(
            ctx,
            self.data,
            Self::MAGIC,
            "&prevouts_summary->data[0]",
            "silentpayments_prevouts_summary"
        );
        let includes_hash = fields.byte() != 0;
        Some((fields.point(), if includes_hash { Scalar::ONE } else { fields.scalar() }))
    }
}

/// Returns the address of the 32-byte tweak for a serialised label, or NULL if it is not ours.
pub type SilentpaymentsLabelLookup = Option<
    extern "C" fn(label33: In<[u8; 33]>, label_context: In<c_void>) -> In<'static, [u8; 32]>,
>;

/// A payment.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SilentpaymentsFoundOutput {
    pub output: XonlyPubkey,
    /// What to add to the secret spend key. It includes the label's tweak.
    pub tweak: [u8; 32],
    pub found_with_label: c_int,
    /// All zeros if there is none.
    pub label: SilentpaymentsLabel,
}

/// Sums the keys of the taproot inputs and of the others; an empty array must be NULL. Fails if the
/// sum is infinity, and the transaction then pays nobody.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_silentpayments_recipient_prevouts_summary_create(
    ctx: In<Context>,
    prevouts_summary: Out<SilentpaymentsPrevoutsSummary>,
    outpoint_smallest36: In<[u8; 36]>,
    xonly_pubkeys: In<In<XonlyPubkey>>,
    n_xonly_pubkeys: usize,
    pubkeys: In<In<Pubkey>>,
    n_pubkeys: usize,
) -> c_int {
    status(|| {
        need!(ctx, prevouts_summary);
        prevouts_summary.clear();
        need!(ctx, outpoint_smallest36);
        let has_keys = !pubkeys.is_null() || !xonly_pubkeys.is_null();
        require!(ctx, has_keys, "(pubkeys != NULL) || (xonly_pubkeys != NULL)");
        let xonly_pubkeys = optional_list!(ctx, xonly_pubkeys, n_xonly_pubkeys);
        let pubkeys = optional_list!(ctx, pubkeys, n_pubkeys);

        let plain = pubkeys.iter().map(|key| key.get()?.load(ctx));
        let taproot = xonly_pubkeys.iter().map(|key| key.get()?.load_point(ctx));
        let mut loaded = 0;
        let sum = sum_vartime(plain.chain(taproot).map_while(|key| key).inspect(|_| loaded += 1))?;
        ensure(loaded == n_pubkeys + n_xonly_pubkeys)?;
        let hash = input_hash(outpoint_smallest36.get()?, &sum)?.to_be_bytes();
        let magic = SilentpaymentsPrevoutsSummary::MAGIC;
        let data = concat(&[&magic, &[0], &to_coordinates(&sum), &hash]);
        prevouts_summary.write(SilentpaymentsPrevoutsSummary { data });
        Some(())
    })
}

/// An output that pays a label.
struct Labelled {
    output: XonlyPubkey,
    label: PublicKey,
    tweak: In<'static, [u8; 32]>,
}

/// The first output that differs from `unlabelled` by a label, with either y.
fn find_labelled(
    outputs: &[In<XonlyPubkey>],
    unlabelled: PublicKey,
    look_up: impl Fn(&[u8; 33]) -> In<'static, [u8; 32]>,
) -> Option<Labelled> {
    /// Outputs that share an inversion.
    const GROUP: usize = 8;
    let negated = Point::from(unlabelled.negate());
    for outputs in outputs.chunks(GROUP) {
        let mut differences = [Point::INFINITY; 2 * GROUP];
        for (pair, output) in differences.as_chunks_mut().0.iter_mut().zip(outputs) {
            let output = from_coordinates_unchecked(&output.get()?.data);
            *pair = [output, output.negate()].map(|point| negated.add_vartime(&point.into()));
        }
        for (i, label) in from_points_vartime(&differences).into_iter().enumerate() {
            let Some(label) = label else { continue };
            let tweak = look_up(&label.serialize());
            if !tweak.is_null() {
                return Some(Labelled { output: outputs[i / 2].read()?, label, tweak });
            }
        }
    }
    None
}

/// The first output that pays `unlabelled`, which is the spend key plus `tweak`·G, or a label of it.
fn find(
    outputs: &[In<XonlyPubkey>],
    unlabelled: PublicKey,
    tweak: Scalar,
    label_lookup: SilentpaymentsLabelLookup,
    label_context: In<c_void>,
) -> Option<SilentpaymentsFoundOutput> {
    let x = &to_coordinates(&unlabelled)[..32];
    let plain = outputs.iter().position(|output| output.get().is_some_and(|o| o.data[..32] == *x));
    let labelled = label_lookup.and_then(|look_up| {
        let earlier = &outputs[..plain.unwrap_or(outputs.len())];
        find_labelled(earlier, unlabelled, |label| look_up(In::new(label), label_context))
    });
    let mut tweak = tweak.to_be_bytes();
    let (output, label) = match &labelled {
        Some(found) => {
            change_secret(Out::new(&mut tweak), |key| key.add_tweak(&scalar(found.tweak)?).ok());
            (found.output, SilentpaymentsLabel::new(found.label))
        }
        None => (outputs[plain?].read()?, SilentpaymentsLabel { data: [0; 68] }),
    };
    let found_with_label = labelled.is_some().into();
    Some(SilentpaymentsFoundOutput { output, tweak, found_with_label, label })
}

/// Finds the payments among all of a transaction's taproot outputs, given in their order.
/// `found_outputs` needs room for as many. `label_lookup` gets `label_context`; both may be NULL.
/// Finding nothing is success. Fails for an invalid scan key.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_silentpayments_recipient_scan_outputs(
    ctx: In<Context>,
    found_outputs: Out<Out<SilentpaymentsFoundOutput>>,
    n_found_outputs: Out<u32>,
    tx_outputs: In<In<XonlyPubkey>>,
    n_tx_outputs: usize,
    scan_key32: In<[u8; 32]>,
    prevouts_summary: In<SilentpaymentsPrevoutsSummary>,
    unlabeled_spend_pubkey: In<Pubkey>,
    label_lookup: SilentpaymentsLabelLookup,
    label_context: In<c_void>,
) -> c_int {
    wiping::<DEEP>(|| {
        need!(ctx, found_outputs, n_found_outputs);
        n_found_outputs.write(0);
        need!(ctx, tx_outputs);
        require!(ctx, n_tx_outputs > 0, "n_tx_outputs > 0");
        // SAFETY: this is the length of both.
        let (places, outputs) =
            unsafe { (found_outputs.input().slice(n_tx_outputs), tx_outputs.slice(n_tx_outputs)) };
        for (place, output) in places.iter().zip(outputs) {
            require!(ctx, !place.is_null(), "found_outputs[i] != NULL");
            require!(ctx, !output.is_null(), "tx_outputs[i] != NULL");
            output.get()?.load(ctx)?;
        }
        need!(ctx, scan_key32, prevouts_summary);
        let (sum, factor) = prevouts_summary.get()?.load(ctx)?;
        need!(ctx, unlabeled_spend_pubkey);
        require!(ctx, label_context.is_null() || label_lookup.is_some(), "label_lookup != NULL");
        let scan_key = secret_key(scan_key32)?;
        let spend_key = unlabeled_spend_pubkey.get()?.load(ctx)?;
        // A point off the curve would give the scan key away.
        ensure(is_on_curve(&sum))?;

        let tweaks = OutputTweaks::new(&sum, &scan_key.mul_tweak(&factor).ok()?);
        let mut count = 0;
        for place in places.iter().take(SECP256K1_SILENTPAYMENTS_RECIPIENT_GROUP_LIMIT as usize) {
            let tweak = tweaks.get(count)?;
            let unlabelled = spend_key.add_exp_tweak(&tweak).ok()?;
            match find(outputs, unlabelled, tweak, label_lookup, label_context) {
                Some(found) => place.write(found),
                None => break,
            }
            count += 1;
        }
        n_found_outputs.write(count);
        Some(())
    })
}
