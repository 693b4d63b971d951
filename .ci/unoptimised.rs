//! Runs the largest jobs on a small stack, in a crate with Cargo's default debug profile.

use koblitz::silent_payments::{Matcher, Outputs, Rows, Scanner, Tweaks, Wallet};
use koblitz::{Backend, Message, SecretKey, batch, ecdsa::HighS};

fn work() {
    assert_eq!(Backend::best(), Backend::portable());
    assert_eq!(Backend::measure(Default::default)[0].0, Backend::portable());
    let backend = Backend::best();
    let scanner = Scanner::default();
    let keys: Vec<_> = (1..=40).map(|i| SecretKey::from_secret_bytes([i; 32]).unwrap()).collect();
    let points = batch::public_keys(backend, &keys);

    let digest = Message::from_digest([7; 32]);
    let signed = batch::sign_ecdsa(backend, &keys.iter().map(|k| (digest, k)).collect::<Vec<_>>());
    let items: Vec<_> = signed.iter().zip(&points).map(|(&s, &key)| (s, digest, key)).collect();
    assert!(batch::verify_ecdsa(backend, &items, HighS::Reject).iter().all(Result::is_ok));
    signed[0].verify(digest, &points[0]).unwrap();

    let wallet = |key: &SecretKey| Wallet::new(key.clone(), points[0], [1]).unwrap();
    let wallets: Vec<_> = keys[..16].iter().map(wallet).collect();
    let paid = |tweak| scanner.expected_outputs(wallets[0].keys(), tweak, 0)[0].unwrap();
    let outputs: Vec<_> = points.iter().map(paid).collect();
    let tweaks: Vec<_> = points.iter().map(|point| point.serialize()).collect();
    let offsets: Vec<_> = (0..=40).collect();
    let rows = Rows::new(Tweaks::Compressed(&tweaks), &offsets, Outputs::Keys(&outputs)).unwrap();
    assert_eq!(wallets[0].scan(&scanner, &rows).unwrap().len(), 40);
    let all: Vec<_> = wallets.iter().map(Wallet::keys).collect();
    assert_eq!(scanner.find(&all, &rows).unwrap().len(), 40);
}

fn main() {
    std::thread::Builder::new().stack_size(512 << 10).spawn(work).unwrap().join().unwrap();
}
