//! Sending and then receiving, with the faults that other wallets have had.

use koblitz::hash::sha256;
use koblitz::silent_payments::{
    self as sp, Address, Input, K_MAX, MAX_LABELS, Network, Outputs, Payment, Rows, ScanError,
    Scanner, SendError, SenderInput, Tweaks, Wallet,
};
use koblitz::{Backend, Error, Parity, PublicKey, Scalar, SecretKey, XOnlyPublicKey};
use ripemd::{Digest, Ripemd160};

use crate::support::*;

/// An output that the sender owns, and how it is spent.
#[derive(Clone)]
struct Coin {
    outpoint: [u8; 36],
    script: Vec<u8>,
    script_sig: Vec<u8>,
    witness: Vec<Vec<u8>>,
    key: Option<SecretKey>,
}

fn hash160(data: &[u8]) -> [u8; 20] {
    Ripemd160::digest(sha256(data)).into()
}

impl Coin {
    fn foreign(id: u8, script: Vec<u8>) -> Self {
        Self { outpoint: [id; 36], script, script_sig: vec![], witness: vec![], key: None }
    }

    fn p2tr(id: u8, key: &SecretKey) -> Self {
        let script = [&[0x51, 32], &key.x_only_public_key().0.to_byte_array()[..]].concat();
        Self { witness: vec![vec![1; 64]], key: Some(key.clone()), ..Self::foreign(id, script) }
    }

    fn p2wpkh(id: u8, key: &SecretKey) -> Self {
        let public = key.public_key().serialize().to_vec();
        let script = [&[0, 20], &hash160(&public)[..]].concat();
        Self {
            witness: vec![vec![0x30; 71], public],
            key: Some(key.clone()),
            ..Self::foreign(id, script)
        }
    }

    fn nested(id: u8, key: &SecretKey) -> Self {
        let inner = Self::p2wpkh(id, key);
        let script = [&[0xa9, 20], &hash160(&inner.script)[..], &[0x87]].concat();
        Self { script, script_sig: [&[22], &inner.script[..]].concat(), ..inner }
    }

    fn p2pkh(id: u8, key: &SecretKey) -> Self {
        let inner = Self::p2wpkh(id, key);
        let script = [&[0x76, 0xa9], &inner.script[1..], &[0x88, 0xac]].concat();
        let script_sig = [&[71], &inner.witness[0][..], &[33], &inner.witness[1]].concat();
        Self { script, script_sig, witness: vec![], ..inner }
    }
}

const KINDS: [fn(u8, &SecretKey) -> Coin; 4] =
    [Coin::p2tr, Coin::p2wpkh, Coin::nested, Coin::p2pkh];

fn send(coins: &[Coin], recipients: &[Address]) -> Result<Vec<[u8; 32]>, SendError> {
    let inputs = coins.iter().map(|coin| match &coin.key {
        Some(key) => SenderInput::with_key(coin.outpoint, &coin.script, key),
        None => SenderInput::ineligible(coin.outpoint, &coin.script),
    });
    let outputs = sp::send(&inputs.collect::<Vec<_>>(), recipients)?;
    Ok(outputs.iter().map(|key| key.to_byte_array()).collect())
}

/// The tweak as a recipient computes it, from the signed transaction.
fn tweak(coins: &[Coin]) -> PublicKey {
    let witnesses: Vec<Vec<_>> =
        coins.iter().map(|coin| coin.witness.iter().map(|item| &item[..]).collect()).collect();
    let inputs = coins
        .iter()
        .zip(&witnesses)
        .map(|(coin, witness)| Input::new(coin.outpoint, &coin.script, &coin.script_sig, witness));
    sp::tweak(&inputs.collect::<Vec<_>>()).unwrap()
}

struct Recipient {
    wallet: Wallet,
    spend: SecretKey,
}

impl Recipient {
    fn new(seed: u64, labels: &[u32]) -> Self {
        let mut random = Random::new(seed);
        let spend = random.key();
        Self {
            wallet: Wallet::new(random.key(), spend.public_key(), labels.to_vec()).unwrap(),
            spend,
        }
    }

    fn address(&self, label: Option<u32>) -> Address {
        match label {
            Some(label) => self.wallet.labelled_address(Network::Mainnet, label).unwrap(),
            None => self.wallet.address(Network::Mainnet),
        }
    }

    /// The output, k and label of each payment. Each must be spendable, on every back end.
    fn receive(&self, coins: &[Coin], outputs: &[[u8; 32]]) -> Vec<(usize, u32, Option<u32>)> {
        let tweak = tweak(coins);
        let payments = self.wallet.payments(&Scanner::new(Backend::portable()), &tweak, outputs);
        let tweaks = [tweak.negate().serialize(), tweak.serialize()];
        let offsets = [0, 0, outputs.len() as u32];
        let rows =
            Rows::new(Tweaks::Compressed(&tweaks), &offsets, Outputs::Keys(outputs)).unwrap();
        for backend in backends() {
            let scanned = self.wallet.scan(&Scanner::new(backend), &rows).unwrap();
            assert!(
                scanned.into_iter().eq(payments.iter().map(|&payment| (1, payment))),
                "{backend}"
            );
        }
        let summarise = |payment: &Payment| {
            let key = payment.spending_key(&self.spend).unwrap().x_only_public_key().0;
            assert_eq!(key.to_byte_array(), outputs[payment.output]);
            (payment.output, payment.k, payment.label)
        };
        payments.iter().map(summarise).collect()
    }
}

#[test]
fn every_input_type_and_parity_pays() {
    let recipient = Recipient::new(1, &[]);
    let key = Random::new(2).key();
    let p2wsh = Coin::foreign(1, [&[0, 32], &[9; 32][..]].concat());
    for key in [key.negate(), key] {
        for kind in KINDS {
            let coins = [kind(2, &key), p2wsh.clone()];
            let outputs = send(&coins, &[recipient.address(None)]).unwrap();
            assert_eq!(recipient.receive(&coins, &outputs), [(0, 0, None)]);
            // Removing the smallest outpoint changes the output, even though its input has no key.
            assert_eq!(recipient.receive(&coins[..1], &outputs), []);
            assert_ne!(send(&coins[..1], &[recipient.address(None)]).unwrap(), outputs);
        }
    }
}

#[test]
fn a_key_that_is_not_the_scripts_is_refused() {
    let to = [Recipient::new(1, &[]).address(None)];
    let mut random = Random::new(3);
    let internal = random.key();
    let output = internal.keypair().tap_tweak(None).unwrap().secret_key();
    for kind in KINDS {
        let wrong = Coin { key: Some(internal.clone()), ..kind(2, &output) };
        assert_eq!(send(&[kind(1, &output), wrong], &to), Err(SendError::WrongKey { input: 1 }));
    }
    let p2pk = Coin::foreign(1, [&[33], &output.public_key().serialize()[..], &[0xac]].concat());
    assert_eq!(
        send(&[Coin { key: Some(output), ..p2pk }], &to),
        Err(SendError::WrongKey { input: 0 })
    );
}

#[test]
fn an_input_that_the_recipient_would_count_cannot_be_left_out() {
    let to = [Recipient::new(1, &[]).address(None)];
    let key = Random::new(3).key();
    let first = Coin::p2wpkh(1, &key);
    let beside_first = |input| {
        sp::send(&[SenderInput::with_key(first.outpoint, &first.script, &key), input], &to)
            .map(drop)
    };
    let wrong = Err(SendError::WrongKey { input: 1 });
    let public = key.public_key();
    let coins = [Coin::p2tr, Coin::p2wpkh, Coin::p2pkh].map(|kind| kind(2, &key));
    for coin in &coins {
        let input = SenderInput::ineligible(coin.outpoint, &coin.script);
        assert_eq!(beside_first(input), Err(SendError::KeyRequired { input: 1 }));
        assert_eq!(beside_first(SenderInput::uncompressed([2; 36], &coin.script, &public)), wrong);
    }

    for tag in [4, 6 | public.serialize()[0] & 1] {
        let long = [&[tag], &public.serialize_uncompressed()[1..]].concat();
        let script = [&[0x76, 0xa9, 20], &hash160(&long)[..], &[0x88, 0xac]].concat().leak();
        assert_eq!(beside_first(SenderInput::uncompressed([2; 36], script, &public)), Ok(()));
    }

    let h: XOnlyPublicKey =
        "50929b74c1a04954b78b4b6035e97a5e078a5a0f28ec96d547bfee9ace803ac0".parse().unwrap();
    let scripts = [h, h.add_tweak(&Scalar::ONE).unwrap().0].map(|internal| {
        [&[0x51, 32], &internal.tap_tweak(Some(&[7; 32])).unwrap().0.to_byte_array()[..]].concat()
    });
    let inputs = scripts.each_ref().map(|s| SenderInput::unspendable_taproot([2; 36], s, [7; 32]));
    assert_eq!(inputs.map(beside_first), [Ok(()), wrong]);
}

#[test]
fn a_partial_sum_of_secrets_may_be_zero() {
    let recipient = Recipient::new(1, &[]);
    let to = [recipient.address(None)];
    let a: SecretKey =
        "a6df6a0bb448992a301df4258e06a89fe7cf7146f59ac3bd5ff26083acb22ceb".parse().unwrap();
    let coins = [Coin::p2wpkh(1, &a), Coin::p2wpkh(2, &a.negate()), Coin::p2wpkh(3, &a)];
    let outputs = send(&coins, &to).unwrap();
    assert_eq!(send(&[0, 2, 1].map(|i| coins[i].clone()), &to).unwrap(), outputs);
    assert_eq!(recipient.receive(&coins, &outputs), [(0, 0, None)]);
    assert_eq!(send(&coins[..2], &to), Err(SendError::KeysCancel));

    // Taproot drops the parity, so the same two secrets do not cancel there.
    assert_eq!(a.x_only_public_key().1 ^ a.negate().x_only_public_key().1, Parity::Odd);
    let coins = [Coin::p2tr(1, &a), Coin::p2tr(2, &a.negate())];
    assert_eq!(recipient.receive(&coins, &send(&coins, &to).unwrap()), [(0, 0, None)]);
}

#[test]
fn transactions_that_nobody_would_scan_are_refused() {
    let address = Recipient::new(1, &[]).address(None);
    let coin = Coin::p2wpkh(1, &Random::new(4).key());
    let version_2 = Coin::foreign(2, [&[0x52, 32], &[9; 32][..]].concat());
    let anchor = Coin::foreign(2, vec![0x51, 2, 0x4e, 0x73]);
    assert_eq!(
        send(&[coin.clone(), version_2], &[address]),
        Err(SendError::FutureSegwit { input: 1 })
    );
    assert!(send(&[coin.clone(), anchor.clone()], &[address]).is_ok());
    assert_eq!(send(&[anchor], &[address]), Err(SendError::NoEligibleInput));
    assert_eq!(send(&[], &[address]), Err(SendError::NoEligibleInput));
    let test = Address::new(Network::Testnet, address.scan_key(), address.spend_key());
    assert_eq!(send(&[coin], &[address, test]), Err(SendError::MixedNetworks));
}

#[test]
fn k_follows_the_order_given_within_each_scan_key() {
    let alice = Recipient::new(1, &[1, 2]);
    let bob = Recipient::new(2, &[]);
    let coins = [Coin::p2tr(1, &Random::new(5).key())];
    for (first, second) in [(Some(1), Some(2)), (Some(2), Some(1))] {
        let to =
            [alice.address(first), bob.address(None), alice.address(second), bob.address(Some(0))];
        let mut outputs = send(&coins, &to).unwrap();
        assert_eq!(alice.receive(&coins, &outputs), [(0, 0, first), (2, 1, second)]);
        assert_eq!(bob.receive(&coins, &outputs), [(1, 0, None), (3, 1, Some(0))]);
        // Without the labels nothing is found, so they were really used.
        assert_eq!(Recipient::new(1, &[]).receive(&coins, &outputs), []);

        outputs.push(small(5)); // Not on the curve.
        outputs.reverse();
        assert_eq!(alice.receive(&coins, &outputs), [(2, 1, second), (4, 0, first)]);
    }
}

#[test]
fn a_repeated_key_pays_again_but_a_repeated_k_does_not() {
    let recipient = Recipient::new(1, &[1]);
    let coins = [Coin::p2tr(1, &Random::new(6).key())];
    let [plain, labelled] =
        [None, Some(1)].map(|label| send(&coins, &[recipient.address(label)]).unwrap()[0]);
    assert_eq!(recipient.receive(&coins, &[plain, plain]), [(0, 0, None), (1, 0, None)]);
    let twice = [(0, 0, Some(1)), (2, 0, Some(1))];
    assert_eq!(recipient.receive(&coins, &[labelled, plain, labelled]), twice);
    assert_eq!(recipient.receive(&coins, &[plain, labelled]), [(0, 0, None)]);
    assert_eq!(recipient.receive(&coins, &[labelled, plain]), [(0, 0, Some(1))]);
}

#[test]
fn k_max_applies_to_each_scan_key() {
    let alice = Recipient::new(1, &[]);
    let bob = Recipient::new(2, &[]);
    let coins = [Coin::p2tr(1, &Random::new(7).key())];
    let mut to = vec![alice.address(None); K_MAX as usize];
    to.push(bob.address(None));
    assert_eq!(bob.receive(&coins, &send(&coins, &to).unwrap()), [(2323, 0, None)]);
    to.push(alice.address(Some(0)));
    assert_eq!(send(&coins, &to), Err(SendError::TooManyOutputs { recipient: 2324 }));
}

#[test]
fn each_account_finds_only_its_own_payment() {
    let master =
        koblitz::bip32::Xpriv::new_master(koblitz::bip32::NetworkKind::Main, &[1; 32]).unwrap();
    let accounts = [0, 1].map(|account| {
        let path = format!("{}/352h/0h/{account}h", master.display_secret());
        let descriptor: sp::Descriptor = format!("sp({path}/1h/0,{path}/0h/0)").parse().unwrap();
        Recipient {
            wallet: descriptor.wallet().unwrap(),
            spend: descriptor.spend_secret().unwrap().clone(),
        }
    });
    let coins = [Coin::p2tr(1, &Random::new(8).key())];
    let outputs = send(&coins, &[accounts[1].address(None)]).unwrap();
    assert_eq!(accounts.map(|account| account.receive(&coins, &outputs).len()), [0, 1]);
}

#[test]
fn labels_are_normalised_and_limited() {
    let wallet = Recipient::new(1, &[u32::MAX, 7, 7]).wallet;
    assert_eq!(wallet.labels(), [0, 7, u32::MAX]);
    assert_eq!(wallet.labelled_address(Network::Mainnet, 8), Err(Error::UnknownLabel(8)));

    let key = Random::new(9).key();
    let error = Error::TooManyLabels { limit: MAX_LABELS };
    assert_eq!(
        Wallet::new(key.clone(), key.public_key(), std::iter::repeat(1)).unwrap_err(),
        error
    );
    assert_eq!(
        Wallet::new(key.clone(), key.public_key(), 1..=MAX_LABELS as u32).unwrap_err(),
        error
    );
}

#[test]
fn scanning_refuses_prefixes_and_bad_tweaks() {
    let wallet = Recipient::new(1, &[]).wallet;
    let scanner = Scanner::new(Backend::best());
    let mut tweaks = [Random::new(10).key().public_key().serialize(); 2];
    let rows =
        Rows::new(Tweaks::Compressed(&tweaks), &[0, 1, 2], Outputs::Prefixes(&[1, 2])).unwrap();
    assert!(matches!(wallet.scan(&scanner, &rows), Err(ScanError::KeysRequired)));
    tweaks[1][1..].copy_from_slice(&small(5));
    let rows =
        Rows::new(Tweaks::Compressed(&tweaks), &[0, 1, 2], Outputs::Keys(&[[1; 32]; 2])).unwrap();
    assert!(matches!(wallet.scan(&scanner, &rows), Err(ScanError::InvalidTweak { row: 1 })));
}
