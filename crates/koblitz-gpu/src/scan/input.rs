//! A tile's layout and launches, and the writing of its input.

use std::ops::Range;

use koblitz::PublicKey;
use koblitz::internals::kernel_data::{label_points, scan_digits};
use koblitz::silent_payments::{Outputs, Tweaks};

use super::Tile;
use super::planted::{self, PLANTED_ROWS};
use crate::abi::{Args, Kernel, LABEL_GROUP, WALLET_LABELS, WALLET_SPEND, WALLET_WORDS};
use crate::plan::{Layout, Plan, put, put_point};

/// A compressed tweak is a word for its first byte, and then x.
const COMPRESSED_WORDS: usize = 9;

/// Where each part of the input goes.
pub struct Input<'a> {
    tile: &'a Tile<'a>,
    tweaks: Tweaks<'a>,
    /// The tile's outputs among the caller's.
    span: Range<usize>,
    labels: Range<usize>,
    slots: Range<usize>,
    pub plan: Plan,
}

/// The first eight bytes of a key.
pub fn prefix(key: &[u8; 32]) -> u64 {
    u64::from_be_bytes(key.as_chunks().0[0])
}

impl<'a> Input<'a> {
    pub fn new(tile: &'a Tile<'a>) -> Self {
        let (tweaks, offsets, _) = tile.own_rows().columns();
        let compressed = matches!(tweaks, Tweaks::Compressed(_));
        let span = offsets[0] as usize..offsets[tile.range.len()] as usize;
        let (rows, wallets) = (tile.range.len() + PLANTED_ROWS, tile.wallets.len());
        let outputs = span.len() + PLANTED_ROWS * wallets;
        let label_counts = || tile.wallets.iter().map(|wallet| wallet.keys.label_count());
        let (added, slots, lifted) = match label_counts().sum::<usize>() {
            labels if tile.looks_up => (0, (4 * labels).next_power_of_two(), outputs),
            labels => (labels, 0, 0),
        };

        let mut layout = Layout::default();
        let secret_words = layout.take(wallets * WALLET_WORDS).end;
        let (labels, slots) = (layout.take(16 * added), layout.take(slots));
        let tweak_words = if compressed { COMPRESSED_WORDS } else { 16 };
        let [items, offsets, prefixes, keys] =
            [rows * tweak_words, rows + 1, 2 * outputs, 8 * lifted]
                .map(|words| layout.take(words).start as u32);

        let pairs = rows * wallets;
        let mut plan = Plan::new(layout, pairs, 0, pairs.max(lifted));
        plan.secret_words = secret_words;
        plan.args = Args {
            count: rows as u32,
            rows: rows as u32,
            compressed: compressed.into(),
            slots: slots.start as u32,
            slot_mask: slots.len().saturating_sub(1) as u32,
            items,
            offsets,
            prefixes,
            keys,
            ..plan.args
        };
        plan.launch(Kernel::ScanDecode);
        plan.args.count = pairs as u32;
        plan.launch(Kernel::Multiply);
        plan.invert_z();
        plan.launch(Kernel::ScanHash);
        plan.launch(Kernel::AddGenerator);
        let most_added = label_counts().max().unwrap_or(0).min(added);
        for pass in 0..=most_added.div_ceil(LABEL_GROUP) {
            plan.args.pass = pass as u32;
            plan.invert_z();
            plan.launch(Kernel::ScanMatch);
        }
        if tile.looks_up {
            plan.args.count = lifted as u32;
            plan.launch(Kernel::ScanLift);
            plan.invert_z();
            plan.launch(Kernel::ScanLookUp);
        }
        Self { tile, tweaks, span, labels, slots, plan }
    }

    pub fn write(&self, memory: &mut [u32]) {
        self.write_wallets(memory);
        self.write_tweaks(&mut memory[self.plan.args.items as usize..]);
        self.write_outputs(memory);
    }

    fn write_wallets(&self, memory: &mut [u32]) {
        let mut free = self.labels.start;
        for (wallet, at) in self.tile.wallets.iter().zip((0..).step_by(WALLET_WORDS)) {
            let (keys, record) = (wallet.keys, &mut memory[at..][..WALLET_WORDS]);
            record[..WALLET_SPEND].copy_from_slice(&*scan_digits(keys));
            put_point(&mut record[WALLET_SPEND..], &keys.spend_key());
            let added = if self.tile.looks_up { 0 } else { keys.label_count() };
            record[WALLET_LABELS..].copy_from_slice(&[free as u32, added as u32]);
            for label in label_points(keys).take(added) {
                put_point(&mut memory[free..], &label);
                free += 16;
            }
            if self.tile.looks_up {
                fill_slots(&mut memory[self.slots.clone()], label_points(keys));
            }
        }
    }

    fn write_tweaks(&self, words: &mut [u32]) {
        if let Tweaks::Compressed(tweaks) = self.tweaks {
            let planted = [planted::tweak().serialize(); PLANTED_ROWS];
            for (tweak, words) in
                tweaks.iter().chain(&planted).zip(words.chunks_mut(COMPRESSED_WORDS))
            {
                words[0] = tweak[0].into();
                put(&mut words[1..], &tweak[1..]);
            }
        } else if let Tweaks::Raw(tweaks) = self.tweaks {
            put(words, tweaks.as_flattened());
            let planted = [Tweaks::raw(&planted::tweak()); PLANTED_ROWS];
            put(&mut words[16 * tweaks.len()..], planted.as_flattened());
        }
    }

    fn write_outputs(&self, memory: &mut [u32]) {
        let (args, wallets, span) = (&self.plan.args, self.tile.wallets, self.span.clone());
        let (_, offsets, outputs) = self.tile.rows.columns();
        let planted: Vec<_> = (0..PLANTED_ROWS)
            .flat_map(|row| wallets.iter().map(move |wallet| wallet.planted()[row]))
            .collect();

        let own = &offsets[self.tile.range.start..=self.tile.range.end];
        let planted_ends = (1..=PLANTED_ROWS).map(|row| (span.len() + row * wallets.len()) as u32);
        let offsets = own.iter().map(|offset| offset - own[0]).chain(planted_ends);
        memory[args.offsets as usize..].iter_mut().zip(offsets).for_each(|(to, from)| *to = from);

        let mut put_prefixes = |first: usize, keys: &[[u8; 32]]| {
            let pairs = memory[args.prefixes as usize + 2 * first..].chunks_mut(2);
            keys.iter().zip(pairs).for_each(|(key, pair)| put(pair, &prefix(key).to_le_bytes()));
        };
        put_prefixes(span.len(), &planted);
        if let Outputs::Keys(keys) = outputs {
            put_prefixes(0, &keys[span.clone()]);
            if self.tile.looks_up {
                put(&mut memory[args.keys as usize..], keys[span.clone()].as_flattened());
                put(&mut memory[args.keys as usize + 8 * span.len()..], planted.as_flattened());
            }
        } else if let Outputs::Prefixes(prefixes) = outputs {
            put(&mut memory[args.prefixes as usize..], bytemuck::cast_slice(&prefixes[span]));
        }
    }
}

/// The hash table that `scan_look_up` reads. It is at most a quarter full.
fn fill_slots(slots: &mut [u32], labels: impl Iterator<Item = PublicKey>) {
    slots.fill(0);
    let mask = slots.len() - 1;
    for label in labels {
        let prefix = prefix(&label.x_only_public_key().0.to_byte_array());
        let (mut slot, fingerprint) = (prefix as usize & mask, (prefix >> 32) as u32 | 1);
        while slots[slot] != 0 && slots[slot] != fingerprint {
            slot = (slot + 1) & mask;
        }
        slots[slot] = fingerprint;
    }
}
