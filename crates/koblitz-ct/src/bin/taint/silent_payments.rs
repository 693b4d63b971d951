//! Sending, wallet set-up, scanning and spending.

use koblitz::silent_payments::{
    Hit, Input, Matcher, Network, Outputs, Rows, Scanner, SenderInput, Tweaks, Wallet, send, tweak,
};
use koblitz::{Backend, PublicKey, SecretKey, batch};

use crate::secrets::{assert_secret, key, public_bytes, public_key};
use crate::tracker;

fn wallet(seed: usize, max_label: u32) -> Wallet {
    Wallet::new(key(seed), public_key(seed), 0..=max_label).unwrap()
}

pub fn send_and_spend(backend: Backend) {
    let spend = key(1);
    let wallet = Wallet::new(key(2), spend.public_key(), [7]).unwrap();
    let labelled = wallet.labelled_address(Network::Mainnet, 7).unwrap();
    let stranger = self::wallet(3, 0).address(Network::Mainnet);
    let recipients = [wallet.address(Network::Mainnet), stranger, labelled];

    // Taproot inputs of both parities, and a third so that the keys do not cancel.
    let keys = [key(4), key(4).negate(), key(5)];
    let scripts = keys
        .each_ref()
        .map(|key| [&[0x51, 32], &key.x_only_public_key().0.to_byte_array()[..]].concat());
    let paying = [0, 1, 2].map(|i| SenderInput::with_key([i as u8; 36], &scripts[i], &keys[i]));
    let outputs = send(&paying, &recipients).unwrap();

    let witness = [&[0; 64][..]];
    let inputs = [0, 1, 2].map(|i| Input::new([i as u8; 36], &scripts[i], &[], &witness));
    let bytes: Vec<_> = outputs.iter().map(|key| key.to_byte_array()).collect();
    let payments = wallet.payments(&Scanner::new(backend), &tweak(&inputs).unwrap(), &bytes);
    assert_eq!(payments.len(), 2);
    for payment in payments {
        let key = payment.spending_key(&spend).unwrap();
        assert_secret(&key.to_secret_bytes());
        assert_eq!(key.x_only_public_key().0, outputs[payment.output]);
    }
}

/// Scans `count` rows of two outputs, in every form. The last row pays the last wallet twice, first
/// under its highest label.
fn scan(backend: Backend, wallets: &[Wallet], count: usize) {
    let scanner = Scanner::new(backend);
    let seeds: Vec<_> =
        (0..count).map(|i| SecretKey::from_secret_bytes(public_bytes(i)).unwrap()).collect();
    let tweaks = batch::public_keys(backend, &seeds);
    let row = count - 1;
    let paid = wallets.len() - 1;
    let expected = |k| scanner.expected_outputs(wallets[paid].keys(), &tweaks[row], k);
    let mut outputs: Vec<_> = (0..2 * row).map(public_bytes).collect();
    outputs.extend([expected(0).pop().unwrap().unwrap(), expected(1)[0].unwrap()]);

    let offsets: Vec<_> = (0..=count as u32).map(|row| 2 * row).collect();
    let compressed: Vec<_> = tweaks.iter().map(PublicKey::serialize).collect();
    let prefixes: Vec<_> =
        outputs.iter().map(|key| u64::from_be_bytes(*key.first_chunk().unwrap())).collect();
    let rows = |outputs| Rows::new(Tweaks::Compressed(&compressed), &offsets, outputs).unwrap();
    let keys: Vec<_> = wallets.iter().map(Wallet::keys).collect();
    for outputs in [Outputs::Keys(&outputs), Outputs::Prefixes(&prefixes)] {
        let before = tracker::declassified_bytes();
        assert_eq!(scanner.find(&keys, &rows(outputs)), Ok(vec![Hit { row, wallet: paid }]));
        // The tracker must have followed each scan key as far as each t_0.
        assert!(tracker::declassified_bytes() - before >= 32 * count * wallets.len());
    }
    let payments = wallets[paid].scan(&scanner, &rows(Outputs::Keys(&outputs))).unwrap();
    let labels: Vec<_> = payments.iter().map(|(_, payment)| payment.label).collect();
    assert_eq!(labels, [wallets[paid].labels().last().copied(), None]);
}

pub fn one_wallet(backend: Backend) {
    for rows in [1, 5, 131] {
        scan(backend, &[wallet(1, 2)], rows);
    }
}

/// With enough wallets, the scanner shares each row's tables among them.
/// These sizes reach each method for many wallets. A unit test of the core checks that.
pub fn many_wallets(backend: Backend) {
    for (wallets, rows) in include!("../../../../koblitz/src/arith/tests/taint_sizes.in") {
        let wallets: Vec<_> = (0..wallets).map(|seed| wallet(seed, 0)).collect();
        scan(backend, &wallets, rows);
    }
}

/// With enough labels, the scanner looks outputs up in place of adding labels.
pub fn many_labels(backend: Backend) {
    let wallet = wallet(1, 300);
    assert!(Scanner::new(backend).prefers_keys(&[wallet.keys()]));
    scan(backend, &[wallet], 19);
}
