//! Inputs that are made to trouble a sound device. None may retire it.

use koblitz::silent_payments::RowsBuf;
use koblitz::{Backend, PublicKey, Scalar, SecretKey, batch};

use super::*;
use crate::abi::{Kernel, MAX_PROBES, NARROW_ROW, STATUS_CANDIDATE};
use crate::scan::{self, prefix};
use crate::{controls, self_test};

fn roomy_rig() -> Rig {
    rig_with(Options::new(), &[])
}

/// The keys m and -m.
fn small_keys(multiples: impl Iterator<Item = u64>) -> Vec<SecretKey> {
    let scalars = multiples.map(Scalar::from).flat_map(|m| [m, -m]);
    scalars.map(|m| SecretKey::from_secret_bytes(m.to_be_bytes()).unwrap()).collect()
}

fn payment(keys: &ScanKeys, tweak: &PublicKey, label: usize) -> [u8; 32] {
    Scanner::default().expected_outputs(keys, tweak, 0)[label].unwrap()
}

/// The device must find these many hits, as the CPU does, and must do all of the work itself.
fn assert_found_on_device(gpu: &Gpu, wallets: &[ScanKeys], rows: &RowsBuf, count: usize) {
    let wallets: Vec<_> = wallets.iter().collect();
    let expected = Scanner::default().find(&wallets, &rows.as_rows()).unwrap();
    assert_eq!(expected.len(), count);
    assert_eq!(gpu.find(&wallets, &rows.as_rows()).unwrap(), expected);
    let stats = gpu.stats();
    assert_eq!((stats.fallback_batches, stats.small_batches, stats.deferred_items), (0, 0, 0));
}

/// One row, which pays the first wallet and the last.
fn row_paying(wallets: &[ScanKeys]) -> RowsBuf {
    let tweak = keypair(2).public_key();
    let outputs = [0, wallets.len() - 1].map(|wallet| payment(&wallets[wallet], &tweak, 0));
    let mut rows = RowsBuf::new();
    rows.push(&tweak.serialize(), Outputs::Keys(&outputs));
    rows
}

#[test]
#[ignore = "needs OpenCL"]
fn no_spend_key_among_the_first_window_of_the_table_is_exceptional() {
    // With one scan key a row has one first digit, so one of these is that digit's point.
    let spend_keys = batch::public_keys(Backend::best(), &small_keys((1..4096).step_by(2)));
    let scan_key = keypair(0).secret_key();
    let wallets = Vec::from_iter(spend_keys.iter().map(|key| ScanKeys::new(&scan_key, key, &[])));
    assert_found_on_device(&roomy_rig().gpu, &wallets, &row_paying(&wallets), 2);
}

#[test]
#[ignore = "needs OpenCL"]
fn small_and_related_keys_and_labels_are_not_exceptional() {
    let keys = small_keys(1..=100);
    let wallet = |key: &SecretKey| {
        let point = key.public_key();
        ScanKeys::new(key, &point, &[point.negate(), point, point])
    };
    let mut wallets: Vec<_> = keys.iter().map(wallet).collect();
    // Enough labels to be looked up, among them the spend key and its negation.
    let points = batch::public_keys(Backend::best(), &keys);
    wallets.push(ScanKeys::new(&keypair(0).secret_key(), &points[199], &points));
    let rows = row_paying(&wallets);
    assert_found_on_device(&roomy_rig().gpu, &wallets, &rows, 2);
}

#[test]
#[ignore = "needs OpenCL"]
fn signatures_under_small_keys_do_not_retire_the_device() {
    let gpu = roomy_rig().gpu;
    let pairs: Vec<_> = small_keys(1..=50).iter().map(SecretKey::keypair).collect();
    let items: Vec<_> = pairs.iter().map(|pair| (Message::from([0; 32]), pair)).collect();
    let expected = pairs.iter().map(|pair| ecdsa::sign([0; 32], &pair.secret_key()));
    assert!(gpu.sign_ecdsa(&items).into_iter().eq(expected));

    // Every pair of small r and s, on a digest that makes the sums small too.
    let number = |n: u64| Scalar::from(n).to_be_bytes();
    let mut claims = vec![];
    for (i, pair) in (0..).zip(&pairs) {
        let halves = [number(1 + i % 10), number(1 + i / 10)];
        let signature = ecdsa::Signature::from_compact(halves.as_flattened()).unwrap();
        claims.push((signature, number(i % 7).into(), pair.public_key()));
    }
    let expected = batch::verify_ecdsa(Backend::best(), &claims, HighS::Accept);
    assert_eq!(gpu.verify_ecdsa(&claims, HighS::Accept), expected);
    assert_eq!((gpu.stats().device_batches, gpu.stats().fallback_batches), (2, 0));
}

#[test]
#[ignore = "needs OpenCL"]
fn a_payment_is_found_at_every_rank_of_a_wide_row() {
    let wallets = [ScanKeys::new(&keypair(0).secret_key(), &keypair(1).public_key(), &[])];
    let tweak = keypair(2).public_key();
    let paid = prefix(&payment(&wallets[0], &tweak, 0));
    let mut rows = RowsBuf::new();
    let mut count = 0;
    // Neighbours that differ in the low word, in the high one, and in both in opposite directions.
    for step in [1, 1 << 32, u64::from(u32::MAX)] {
        for width in [NARROW_ROW, NARROW_ROW + 1, 70].map(|width| width as u64) {
            for rank in 0..width {
                // They descend, and the second row lacks the payment.
                let outputs = (0..width).rev().map(|i| paid - rank * step + i * step);
                let mut outputs: Vec<_> = outputs.collect();
                rows.push(&tweak.serialize(), Outputs::Prefixes(&outputs));
                outputs.retain(|&output| output != paid);
                rows.push(&tweak.serialize(), Outputs::Prefixes(&outputs));
                count += 1;
            }
        }
    }
    assert_found_on_device(&roomy_rig().gpu, &wallets, &rows, count);
}

#[test]
#[ignore = "needs OpenCL"]
fn a_wide_row_is_bisected_rather_than_read_through() {
    let wallets = [ScanKeys::new(&keypair(0).secret_key(), &keypair(1).public_key(), &[])];
    let tweak = keypair(2).public_key();
    let mut outputs = vec![u64::MAX; 100];
    outputs[0] = prefix(&payment(&wallets[0], &tweak, 0));
    let mut rows = RowsBuf::new();
    rows.push(&tweak.serialize(), Outputs::Prefixes(&outputs));
    let Rig { gpu, switch, .. } = roomy_rig();
    assert_found_on_device(&gpu, &wallets, &rows, 1);

    // Out of its sorted place, the payment is where bisection does not look. The row's outputs and
    // the two planted ones end the input.
    switch.set(|queue, plan| {
        queue.staging()[plan.statuses.start - 2 * 102..][..2 * 100].rotate_left(2);
        queue.execute(plan)
    });
    assert_eq!(gpu.find(&[&wallets[0]], &rows.as_rows()), Ok(vec![]));
}

#[test]
#[ignore = "needs OpenCL"]
fn labels_that_crowd_the_hash_table_are_all_found() {
    // These 100 labels all want the first 16 of the table's 512 slots.
    let points = batch::public_keys(Backend::best(), &small_keys(1..5000));
    let slot = |point: &PublicKey| prefix(&point.x_only_public_key().0.to_byte_array()) % 512;
    let labels: Vec<_> = points.into_iter().step_by(2).filter(|p| slot(p) < 16).take(100).collect();
    assert!(labels.len() == 100 && 16 + MAX_PROBES < 100);
    let wallets = [ScanKeys::new(&keypair(0).secret_key(), &keypair(1).public_key(), &labels)];

    let tweak = keypair(2).public_key();
    let mut rows = RowsBuf::new();
    for output in &Scanner::default().expected_outputs(&wallets[0], &tweak, 0)[1..] {
        rows.push(&tweak.serialize(), Outputs::Keys(&[output.unwrap()]));
    }
    assert_found_on_device(&roomy_rig().gpu, &wallets, &rows, 100);
}

#[test]
#[ignore = "needs OpenCL"]
fn many_labels_are_looked_up_and_leave_ordinary_rows_to_the_device() {
    let labels = batch::public_keys(Backend::best(), &small_keys(1..=48));
    let wallets = [ScanKeys::new(&keypair(0).secret_key(), &keypair(1).public_key(), &labels)];
    let mut rows = RowsBuf::new();
    for point in &labels {
        rows.push(
            &point.serialize(),
            Outputs::Keys(&[point.x_only_public_key().0.to_byte_array()]),
        );
    }
    let Rig { gpu, switch, .. } = roomy_rig();
    let fewer = ScanKeys::new(wallets[0].scan_key(), &labels[0], &labels[1..]);
    assert!(gpu.prefers_keys(&[&fewer, &wallets[0]]) && !gpu.prefers_keys(&[&fewer]));
    switch.set(|queue, plan| {
        queue.execute(plan)?;
        assert_eq!(plan.launches.last().unwrap().kernel, Kernel::ScanLookUp);
        assert!(!queue.staging()[plan.statuses.clone()][..96].contains(&STATUS_CANDIDATE));
        Ok(())
    });
    assert_found_on_device(&gpu, &wallets, &rows, 0);
}

#[test]
#[ignore = "needs OpenCL"]
fn an_output_that_shares_only_its_prefix_with_a_payment_does_not_retire_the_device() {
    let gpu = roomy_rig().gpu;
    let labels = batch::public_keys(Backend::best(), &small_keys(1..=48));
    let tweak = keypair(2).public_key();
    // The CPU would look 95 labels up, and compare whole keys. The device adds them.
    for (count, label) in [(95, 0), (95, 7), (96, 0)] {
        let keys = ScanKeys::new(&keypair(0).secret_key(), &tweak, &labels[..count]);
        let mut output = payment(&keys, &tweak, label);
        output[31] ^= 1;
        let mut rows = RowsBuf::new();
        rows.push(&tweak.serialize(), Outputs::Keys(&[output]));
        assert_eq!(gpu.find(&[&keys], &rows.as_rows()), Ok(vec![Hit { row: 0, wallet: 0 }]));
    }
    assert_eq!((gpu.stats().device_batches, gpu.stats().fallback_batches), (3, 0));
}

#[test]
#[ignore = "needs OpenCL"]
fn rows_in_an_unknown_form_go_to_the_cpu() {
    let Rig { gpu, warnings, .. } = rig();
    let wallets = [ScanKeys::new(&keypair(0).secret_key(), &keypair(1).public_key(), &[])];
    let rows = row_paying(&wallets);
    let hits = scan::find(&gpu.dispatcher, &[&wallets[0]], &rows.as_rows(), |_| None);
    assert_eq!(hits, Ok(vec![Hit { row: 0, wallet: 0 }]));
    assert_eq!((gpu.stats().small_batches, gpu.stats().device_batches), (1, 0));
    assert!(warnings.lock().unwrap().is_empty());
}

#[test]
#[ignore = "needs OpenCL"]
fn arithmetic_agrees_on_words_that_make_carries_run() {
    let number = |seed: u32| {
        let random = sha256(&seed.to_be_bytes());
        let kinds = sha256(&(!seed).to_be_bytes());
        let byte = |i: usize| [0, 0xff, 0xff, random[i]][usize::from(kinds[i / 4] % 4)];
        std::array::from_fn(byte)
    };
    let pairs: Vec<_> = (0..20_000).map(|i| [number(2 * i), number(2 * i + 1)]).collect();
    self_test::probe(rig().gpu.dispatcher.pool.borrow().unwrap().worker(), &pairs).unwrap();
}

#[test]
#[ignore = "needs OpenCL"]
fn a_wallet_made_to_cancel_a_known_tweak_does_not_retire_the_device() {
    let scanner = Scanner::default();
    let tweak = controls::KEYPAIR.public_key();
    let scan = keypair(0).secret_key();
    let plain = ScanKeys::new(&scan, &tweak, &[]);
    let output = scanner.expected_outputs(&plain, &tweak, 0)[0].unwrap();
    let offset = scanner.resolve(&plain, &tweak, &[output])[0].t_k;
    let spend = Keypair::from_secret_bytes((-offset).to_be_bytes()).unwrap().public_key();

    let gpu = rig().gpu;
    let tweaks = [keypair(2).public_key().serialize()];
    let rows = Rows::new(Tweaks::Compressed(&tweaks), &[0, 1], Outputs::Prefixes(&[0])).unwrap();
    assert_eq!(gpu.find(&[&ScanKeys::new(&scan, &spend, &[])], &rows), Ok(vec![]));
    assert_eq!((gpu.stats().device_batches, gpu.stats().fallback_batches), (1, 0));
}
