//! Labels.

use std::ffi::c_int;

use koblitz::PublicKey;
use koblitz::hazmat::keys::to_coordinates;
use koblitz::hazmat::silent_payments::label_tweak;

use crate::context::Context;
use crate::keys::{Pubkey, secret_key};
use crate::layout::{after_magic, concat};
use crate::pointer::{In, Out, need, status};
use crate::stack::{DEEP, wiping};

/// The point that a label adds to the spend key.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SilentpaymentsLabel {
    pub data: [u8; 68],
}

impl SilentpaymentsLabel {
    const MAGIC: [u8; 4] = [0x27, 0x9d, 0x44, 0xba];

    pub(super) fn new(point: PublicKey) -> Self {
        Self { data: concat(&[&Self::MAGIC, &to_coordinates(&point)]) }
    }

    fn load(&self, ctx: In<Context>) -> Option<PublicKey> {
        let mut fields =
            after_magic!(ctx, self.data, Self::MAGIC, "&label->data[0]", "silentpayments_label");
        Some(fields.point())
    }
}

/// Parses a compressed point.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_silentpayments_recipient_label_parse(
    ctx: In<Context>,
    label: Out<SilentpaymentsLabel>,
    in33: In<[u8; 33]>,
) -> c_int {
    status(|| {
        need!(ctx, label);
        label.clear();
        need!(ctx, in33);
        label.write(SilentpaymentsLabel::new(PublicKey::from_slice(in33.get()?).ok()?));
        Some(())
    })
}

/// Writes the compressed point, which is what a label look-up gets.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_silentpayments_recipient_label_serialize(
    ctx: In<Context>,
    out33: Out<[u8; 33]>,
    label: In<SilentpaymentsLabel>,
) -> c_int {
    status(|| {
        need!(ctx, out33);
        out33.clear();
        need!(ctx, label);
        out33.write(label.get()?.load(ctx)?.serialize());
        Some(())
    })
}

/// Computes label `m`, and its secret tweak. Label 0 is for change only. Fails for an invalid scan
/// key. Needs a created context.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_silentpayments_recipient_label_create(
    ctx: In<Context>,
    label: Out<SilentpaymentsLabel>,
    label_tweak32: Out<[u8; 32]>,
    scan_key32: In<[u8; 32]>,
    m: u32,
) -> c_int {
    wiping::<DEEP>(|| {
        need!(ctx, label);
        label.clear();
        let signer = ctx.signer()?;
        need!(ctx, label_tweak32, scan_key32);
        let scan_key = secret_key(scan_key32);
        label_tweak32.clear();
        let tweak = label_tweak(&scan_key?, m);
        label_tweak32.write(tweak.to_secret_bytes());
        label.write(SilentpaymentsLabel::new(signer.public_key(&tweak)));
        Some(())
    })
}

/// Computes the spend key of a labelled address. Fails if that is infinity.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_silentpayments_recipient_create_labeled_spend_pubkey(
    ctx: In<Context>,
    labeled_spend_pubkey: Out<Pubkey>,
    unlabeled_spend_pubkey: In<Pubkey>,
    label: In<SilentpaymentsLabel>,
) -> c_int {
    status(|| {
        need!(ctx, labeled_spend_pubkey);
        labeled_spend_pubkey.clear();
        need!(ctx, unlabeled_spend_pubkey, label);
        let key = unlabeled_spend_pubkey.get()?.load(ctx);
        let label = label.get()?.load(ctx);
        labeled_spend_pubkey.write(Pubkey::new(key?.combine(&label?).ok()?));
        Some(())
    })
}
