//! A tile's layout and launches, and the writing of its input.

use std::ops::Range;

use koblitz::PublicKey;
use koblitz::kernel_data::{label_points, scan_digits};
use koblitz::silent_payments::Tweaks;

use super::planted::{self, PLANTED_ROWS};
use super::tile::{Columns, OutputColumn, Tile, TweakColumn, prefix};
use crate::abi::{
    LABEL_GROUP, MAX_PROBES, NARROW_ROW, ScanDecode, ScanHash, ScanLift, ScanLookUp, ScanMatch,
    ScanMultiply, ScanOutput, WALLET_LABELS, WALLET_SPEND, WALLET_WORDS,
};
use crate::plan::{LaunchPlan, Layout, position, put, put_point};

/// A compressed tweak is a word for its first byte, and then x.
const COMPRESSED_WORDS: usize = 9;
const POINT_WORDS: usize = 16;

/// Where each part of the input goes. The planted rows follow the tile's own.
pub struct Input<'a> {
    tile: &'a Tile<'a>,
    columns: Columns<'a>,
    wallets: Range<usize>,
    /// Label points, unless the tile looks outputs up.
    labels: Range<usize>,
    /// The labels' hash table, if it does.
    slots: Range<usize>,
    tweaks: Range<usize>,
    offsets: Range<usize>,
    prefixes: Range<usize>,
    /// Whole outputs, if it looks them up.
    keys: Range<usize>,
}

impl<'a> Input<'a> {
    pub fn new(tile: &'a Tile<'a>, columns: Columns<'a>) -> Self {
        let rows = tile.rows.len() + PLANTED_ROWS;
        let outputs = columns.span(0..tile.rows.len()).len() + PLANTED_ROWS * tile.wallets.len();
        let labels: usize = tile.wallets.iter().map(|wallet| wallet.keys.label_count()).sum();
        let tweak_words = match columns.tweaks {
            TweakColumn::Compressed(_) => COMPRESSED_WORDS,
            TweakColumn::Raw(_) => POINT_WORDS,
        };
        let mut layout = Layout::default();
        Self {
            tile,
            columns,
            wallets: layout.take(tile.wallets.len() * WALLET_WORDS),
            labels: layout.take(if tile.looks_up { 0 } else { labels * POINT_WORDS }),
            slots: layout.take(if tile.looks_up { (4 * labels).next_power_of_two() } else { 0 }),
            tweaks: layout.take(rows * tweak_words),
            offsets: layout.take(rows + 1),
            prefixes: layout.take(2 * outputs),
            keys: layout.take(if tile.looks_up { 8 * outputs } else { 0 }),
        }
    }

    pub fn plan(&self) -> LaunchPlan {
        let tile = self.tile;
        let row_count = tile.rows.len() + PLANTED_ROWS;
        let pairs = row_count * tile.wallets.len();
        let lifted = self.keys.len() / 8;
        let mut layout = Layout::default();
        layout.take(self.keys.end);
        let mut plan = LaunchPlan::new(layout, pairs, 0, pairs.max(lifted));
        // Label points are no keys, but they link a wallet's addresses.
        plan.secret_words = self.slots.end;

        let rows = row_count as u32;
        let wallets = position(&self.wallets);
        let offsets = position(&self.offsets);
        let prefixes = position(&self.prefixes);
        let status = position(&plan.statuses);
        let compressed = matches!(self.columns.tweaks, TweakColumn::Compressed(_)).into();
        plan.launch(row_count, ScanDecode { tweaks: position(&self.tweaks), status, compressed });
        plan.launch(pairs, ScanMultiply { wallets, rows });
        plan.invert_z(pairs);
        plan.launch(pairs, ScanHash {});
        plan.launch(pairs, ScanOutput { wallets, rows });

        let most_labels = tile.wallets.iter().map(|wallet| wallet.keys.label_count()).max();
        let most_added = if tile.looks_up { 0 } else { most_labels.unwrap_or(0) };
        for pass in 0..=most_added.div_ceil(LABEL_GROUP) as u32 {
            plan.invert_z(pairs);
            plan.launch(pairs, ScanMatch { wallets, rows, offsets, prefixes, status, pass });
        }
        if tile.looks_up {
            let slots = position(&self.slots);
            let slot_mask = self.slots.len() as u32 - 1;
            plan.launch(lifted, ScanLift { rows, offsets, keys: position(&self.keys) });
            plan.invert_z(lifted);
            plan.launch(lifted, ScanLookUp { rows, offsets, status, slots, slot_mask });
        }
        plan
    }

    pub fn write(&self, memory: &mut [u32]) {
        self.write_wallets(memory);
        self.write_tweaks(&mut memory[self.tweaks.clone()]);
        self.write_offsets(&mut memory[self.offsets.clone()]);
        self.write_outputs(memory);
        let (before, prefixes) = memory.split_at_mut(self.prefixes.start);
        sort_wide_rows(&before[self.offsets.clone()], prefixes.as_chunks_mut().0);
    }

    fn write_wallets(&self, memory: &mut [u32]) {
        let mut free = self.labels.start;
        for (wallet, at) in self.tile.wallets.iter().zip(self.wallets.clone().step_by(WALLET_WORDS))
        {
            let keys = wallet.keys;
            let record = &mut memory[at..][..WALLET_WORDS];
            record[..WALLET_SPEND].copy_from_slice(&*scan_digits(keys));
            put_point(&mut record[WALLET_SPEND..], &keys.spend_key());
            let added = if self.tile.looks_up { 0 } else { keys.label_count() };
            record[WALLET_LABELS..].copy_from_slice(&[free as u32, added as u32]);
            for label in label_points(keys).take(added) {
                put_point(&mut memory[free..], &label);
                free += POINT_WORDS;
            }
            if self.tile.looks_up {
                fill_slots(&mut memory[self.slots.clone()], label_points(keys));
            }
        }
    }

    fn write_tweaks(&self, words: &mut [u32]) {
        match self.columns.tweaks {
            TweakColumn::Compressed(tweaks) => {
                let planted = [planted::tweak().serialize(); PLANTED_ROWS];
                let places = words.as_chunks_mut::<COMPRESSED_WORDS>().0;
                for (tweak, words) in tweaks.iter().chain(&planted).zip(places) {
                    words[0] = tweak[0].into();
                    put(&mut words[1..], &tweak[1..]);
                }
            }
            TweakColumn::Raw(tweaks) => {
                let planted = [Tweaks::raw(&planted::tweak()); PLANTED_ROWS];
                put(words, tweaks.as_flattened());
                put(&mut words[POINT_WORDS * tweaks.len()..], planted.as_flattened());
            }
        }
    }

    /// They count from the tile's first output. Each planted row has an output for each wallet.
    fn write_offsets(&self, words: &mut [u32]) {
        let offsets = self.columns.offsets;
        let first = offsets[0];
        words.iter_mut().zip(offsets).for_each(|(word, offset)| *word = offset - first);
        for at in offsets.len()..words.len() {
            words[at] = words[at - 1] + self.tile.wallets.len() as u32;
        }
    }

    fn write_outputs(&self, memory: &mut [u32]) {
        let span = self.columns.span(0..self.tile.rows.len());
        let planted: Vec<_> = (0..PLANTED_ROWS)
            .flat_map(|row| self.tile.wallets.iter().map(move |wallet| wallet.planted()[row]))
            .collect();
        put_prefixes(&mut memory[self.prefixes.start + 2 * span.len()..], &planted);
        match self.columns.outputs {
            OutputColumn::Prefixes(prefixes) => {
                put(&mut memory[self.prefixes.start..], bytemuck::cast_slice(&prefixes[span]));
            }
            OutputColumn::Keys(keys) => {
                let keys = &keys[span];
                put_prefixes(&mut memory[self.prefixes.start..], keys);
                if self.tile.looks_up {
                    put(&mut memory[self.keys.start..], keys.as_flattened());
                    put(&mut memory[self.keys.start + 8 * keys.len()..], planted.as_flattened());
                }
            }
        }
    }
}

fn put_prefixes(words: &mut [u32], keys: &[[u8; 32]]) {
    for (pair, key) in words.as_chunks_mut::<2>().0.iter_mut().zip(keys) {
        put(pair, &prefix(key).to_le_bytes());
    }
}

/// Lets `has_prefix` bisect them.
fn sort_wide_rows(offsets: &[u32], prefixes: &mut [[u32; 2]]) {
    for ends in offsets.windows(2).filter(|ends| (ends[1] - ends[0]) as usize > NARROW_ROW) {
        let row = &mut prefixes[ends[0] as usize..ends[1] as usize];
        row.sort_unstable_by_key(|&[low, high]| (high, low));
    }
}

/// The hash table that `scan_look_up` reads. It is at most a quarter full. A label that finds no
/// free slot nearby needs none: a search for it meets the same full slots, and asks the CPU.
fn fill_slots(slots: &mut [u32], labels: impl Iterator<Item = PublicKey>) {
    slots.fill(0);
    let mask = slots.len() - 1;
    for label in labels {
        let prefix = prefix(&label.x_only_public_key().0.to_byte_array());
        let fingerprint = (prefix >> 32) as u32 | 1;
        let mut nearby = (0..MAX_PROBES).map(|probe| (prefix as usize).wrapping_add(probe) & mask);
        if let Some(slot) = nearby.find(|&slot| slots[slot] == 0 || slots[slot] == fingerprint) {
            slots[slot] = fingerprint;
        }
    }
}
