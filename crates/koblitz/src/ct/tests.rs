//! On Arm, operations on secrets run with the DIT bit set, and leave it as they found it.

extern crate std;

use std::string::ToString;

use super::SteadyTiming;
use crate::backend::steady::{bit, probe};
use crate::bip32::{NetworkKind, Xpriv};
use crate::ellswift::{ElligatorSwift, Party};
use crate::musig::{AggregatedNonce, KeyAggCache, Session, new_nonce_pair_counter};
use crate::silent_payments::{
    Descriptor, Network, Outputs, Rows, Scanner, SenderInput, Tweaks, Wallet, send,
};
use crate::{Backend, Message, Point, SecretKey, SigningContext};
use crate::{batch, dleq, ecdh, ecdsa, schnorr};

/// The bit's state, on a CPU that has it.
fn state(on: bool) -> Option<bool> {
    bit().map(|_| on)
}

#[track_caller]
fn steadily<T>(operation: impl FnOnce() -> T) -> T {
    let (result, [clear, set]) = probe::count(operation);
    assert_eq!((clear, set > 0), (0, bit().is_some()));
    assert_eq!(bit(), state(false));
    result
}

#[test]
fn the_bit_is_left_as_it_was_found() {
    assert_eq!(bit(), state(false));
    let outer = SteadyTiming::enter();
    drop(SteadyTiming::enter());
    assert_eq!(bit(), state(true));
    drop(outer);
    assert_eq!(bit(), state(false));

    // The probe does see work that has no guard.
    let (_, [clear, _]) = probe::count(|| Point::GENERATOR.double());
    assert_eq!(clear > 0, bit().is_some());
}

#[test]
fn operations_on_secrets_set_it() {
    let key = steadily(|| SecretKey::from_secret_bytes([1; 32])).unwrap();
    let pair = steadily(|| key.keypair());
    let peer = steadily(|| key.negate().public_key());
    let digest = Message::from_digest([2; 32]);
    let scalar = key.to_scalar();
    let backend = Backend::best();
    steadily(|| (key.add_tweak(&scalar), key.mul_tweak(&scalar), pair.add_xonly_tweak(&scalar)).0)
        .unwrap();
    steadily(|| peer.mul_tweak(&scalar)).unwrap();
    steadily(|| Point::mul_generator(&scalar) * scalar);
    steadily(|| ecdsa::sign_recoverable(digest, &key));
    steadily(|| schnorr::sign_no_aux_rand(b"text", &pair));
    steadily(|| SigningContext::from_seed(&[3; 32]).keypair(&key));
    steadily(|| (ecdh::SharedSecret::new(&peer, &key), ecdh::shared_secret_point(&peer, &key)));
    let ours = steadily(|| ElligatorSwift::from_seckey(&key, None));
    steadily(|| ElligatorSwift::shared_secret(ours, ours, &key, Party::Initiator));
    steadily(|| dleq::prove(&key, &peer, &[4; 32], None));
    steadily(|| Xpriv::new_master(NetworkKind::Main, &[5; 32])?.derive_path("0h/1")).unwrap();

    let cache = KeyAggCache::new(&[&pair.public_key()]).unwrap();
    let (secret, public) = steadily(|| new_nonce_pair_counter(0, None, &pair, None, None));
    let session = Session::new(&cache, AggregatedNonce::new(&[&public]), b"text");
    steadily(|| session.partial_sign(secret, &pair)).unwrap();

    steadily(|| batch::public_keys(backend, &[key.clone(), key.clone()]));
    steadily(|| batch::shared_secrets(backend, &[(peer, &key); 2]));
    steadily(|| batch::sign_ecdsa(backend, &[(digest, &key); 2]));
    steadily(|| batch::sign_schnorr(backend, &[(&b"text"[..], &pair, [6; 32]); 2]));

    let text = Descriptor::watch_only_text(NetworkKind::Main, &key, &peer, "", "");
    let text = str::from_utf8(&text).unwrap().to_string();
    steadily(|| text.parse::<Descriptor>()).unwrap();
    let wallet = steadily(|| Wallet::new(key.clone(), peer, [1])).unwrap();
    let address = steadily(|| wallet.labelled_address(Network::Mainnet, 1)).unwrap();
    let script = [&[0x51, 32], &pair.x_only_public_key().0.to_byte_array()[..]].concat();
    steadily(|| send(&[SenderInput::with_key([7; 36], &script, &key)], &[address])).unwrap();
    let scanner = Scanner::new(backend);
    let paid = [steadily(|| scanner.expected_outputs(wallet.keys(), &peer, 0))[0].unwrap()];
    let tweaks = [Tweaks::raw(&peer)];
    let rows = Rows::new(Tweaks::Raw(&tweaks), &[0, 1], Outputs::Keys(&paid)).unwrap();
    assert_eq!(steadily(|| wallet.scan(&scanner, &rows)).unwrap().len(), 1);
}
