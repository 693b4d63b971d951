//! Send, scan and spend with the `bitcoin` crate, whose libsecp256k1 is the judge.

use std::collections::HashMap;

use bitcoin::absolute::LockTime;
use bitcoin::hashes::{Hash, sha256};
use bitcoin::secp256k1::{self as theirs, Secp256k1};
use bitcoin::sighash::{Prevouts, SighashCache};
use bitcoin::transaction::Version;
use bitcoin::{
    Amount, CompressedPublicKey, OutPoint, ScriptBuf, TapSighashType, Transaction, TxIn, TxOut,
    Txid, Witness, consensus, constants,
};
use koblitz::silent_payments::{
    self as sp, Address, Coin, Network, Scanner, SenderInput, TransactionError, Wallet,
};
use koblitz::{PublicKey, SecretKey, XOnlyPublicKey, ecdsa, schnorr};

use crate::support::*;

fn key(byte: u8) -> SecretKey {
    SecretKey::from_secret_bytes([byte; 32]).unwrap()
}

fn transaction(outpoints: &[OutPoint], output: Vec<TxOut>) -> Transaction {
    let input = outpoints.iter().map(|&at| TxIn { previous_output: at, ..TxIn::default() });
    let version = Version::TWO;
    let lock_time = LockTime::ZERO;
    Transaction { version, lock_time, input: input.collect(), output }
}

/// A transaction with two P2WPKH inputs, whose outputs 1 and 3 pay `wallet`.
struct Paid {
    wallet: Wallet,
    transaction: Transaction,
    spent: HashMap<OutPoint, TxOut>,
}

impl Paid {
    fn new() -> Self {
        let wallet = Wallet::new(key(1), key(2).public_key(), [7]).unwrap();
        // As bytes, vout 256 sorts before vout 1.
        let outpoints = [1, 256].map(|vout| OutPoint { txid: Txid::hash(b"funding"), vout });
        let keys = [key(3), key(4)];
        let spent = keys.each_ref().map(|key| TxOut {
            value: Amount::from_sat(9000),
            script_pubkey: ScriptBuf::new_p2wpkh(
                &CompressedPublicKey::from(key.public_key()).wpubkey_hash(),
            ),
        });
        let inputs = [0, 1].map(|i| SenderInput::spending(outpoints[i], &spent[i], &keys[i]));
        let addresses = [
            wallet.address(Network::Mainnet),
            Address::new(Network::Mainnet, key(5).public_key(), key(6).public_key()),
            wallet.labelled_address(Network::Mainnet, 7).unwrap(),
        ];
        let recipients = [0, 1, 2].map(|i| (addresses[i], Amount::from_sat(1000 + i as u64)));
        let outputs = [
            vec![spent[0].clone()],
            sp::pay(bitcoin::Network::Bitcoin, &inputs, &recipients).unwrap(),
        ]
        .concat();
        let mut transaction = transaction(&outpoints, outputs);
        for (input, key) in transaction.input.iter_mut().zip(&keys) {
            input.witness = Witness::from_slice(&[&[0x30; 71][..], &key.public_key().serialize()]);
        }
        Self { wallet, transaction, spent: outpoints.into_iter().zip(spent).collect() }
    }

    fn scan(&self) -> Result<Vec<Coin>, TransactionError> {
        let spent = |at: &OutPoint| self.spent.get(at).cloned();
        self.wallet.scan_transaction(&Scanner::default(), &self.transaction, spent)
    }
}

fn tagged_scalar(tag: &str, parts: &[&[u8]]) -> theirs::Scalar {
    let tag = sha256::Hash::hash(tag.as_bytes()).to_byte_array();
    let hash = sha256::Hash::hash(&[&[&tag[..], &tag], parts].concat().concat());
    theirs::Scalar::from_be_bytes(hash.to_byte_array()).unwrap()
}

#[test]
fn libsecp256k1_derives_the_same_tweak_and_output() {
    let paid = Paid::new();
    let secp = Secp256k1::new();
    let public = |byte| theirs::SecretKey::from_slice(&[byte; 32]).unwrap().public_key(&secp);
    let sum = public(3).combine(&public(4)).unwrap();
    let smallest = consensus::serialize(&paid.transaction.input[1].previous_output);
    let input_hash = tagged_scalar("BIP0352/Inputs", &[&smallest, &sum.serialize()]);
    let tweak = sum.mul_tweak(&secp, &input_hash).unwrap();
    let ours = sp::transaction_tweak(&paid.transaction, |at| paid.spent.get(at).cloned());
    assert_eq!(ours, Ok(Some(tweak.into())));

    let shared = tweak.mul_tweak(&secp, &theirs::Scalar::from_be_bytes([1; 32]).unwrap()).unwrap();
    let t_0 = tagged_scalar("BIP0352/SharedSecret", &[&shared.serialize(), &[0; 4]]);
    let output = public(2).add_exp_tweak(&secp, &t_0).unwrap().serialize();
    let script = paid.transaction.output[1].script_pubkey.as_bytes();
    assert_eq!(script, [&[0x51, 0x20], &output[1..]].concat());
}

#[test]
fn coins_are_found_and_spent() {
    let paid = Paid::new();
    let coins = paid.scan().unwrap();
    let summary =
        |coin: &Coin| (coin.outpoint.vout, coin.output.value.to_sat(), coin.payment.label);
    assert!(coins.iter().map(summary).eq([(1, 1000, None), (3, 1002, Some(7))]));
    assert_eq!(coins[0].outpoint.txid, paid.transaction.compute_txid());

    let spent = [coins[1].output.clone(), coins[0].output.clone()];
    let mut sweep = transaction(&[coins[1].outpoint, coins[0].outpoint], vec![TxOut::NULL]);
    for coin in &coins {
        coin.sign(&mut sweep, &spent, &key(2), &[9; 32]).unwrap();
    }
    let mut again = sweep.clone();
    coins[0].sign(&mut again, &spent, &key(2), &[8; 32]).unwrap();
    assert_ne!(again, sweep, "the random bytes count");
    for (index, output) in spent.iter().enumerate() {
        let sighash = SighashCache::new(&sweep).taproot_key_spend_signature_hash(
            index,
            &Prevouts::All(&spent),
            TapSighashType::Default,
        );
        let signature = theirs::schnorr::Signature::from_slice(&sweep.input[index].witness[0]);
        let key = theirs::XOnlyPublicKey::from_slice(&output.script_pubkey.as_bytes()[2..]);
        let verdict =
            key.unwrap().verify(&Secp256k1::new(), &sighash.unwrap().into(), &signature.unwrap());
        assert_eq!(verdict, Ok(()));
    }
}

#[test]
fn a_block_supplies_its_own_spent_outputs() {
    let paid = Paid::new();
    let first = paid.scan().unwrap();
    let coin = &first[0];
    let change = paid.wallet.labelled_address(Network::Mainnet, 0).unwrap();
    let secret = coin.payment.spending_key(&key(2)).unwrap();
    let input = SenderInput::spending(coin.outpoint, &coin.output, &secret);
    let outputs =
        sp::pay(bitcoin::Network::Bitcoin, &[input], &[(change, Amount::from_sat(500))]).unwrap();
    let mut child = transaction(&[coin.outpoint], outputs.clone());
    coin.sign(&mut child, std::slice::from_ref(&coin.output), &key(2), &[0; 32]).unwrap();

    // Nothing is asked about a coinbase, or about a transaction without a taproot output.
    let mut block = constants::genesis_block(bitcoin::Network::Regtest);
    block.txdata[0].output = outputs;
    let plain = transaction(&[OutPoint::new(Txid::hash(b"unknown"), 0)], vec![TxOut::NULL]);
    // This one has a taproot output, but no input with a key.
    let keyless = transaction(&[OutPoint::new(plain.compute_txid(), 0)], child.output.clone());
    block.txdata.extend([plain, keyless, paid.transaction.clone(), child.clone()]);
    for backend in backends() {
        let spent = |at: &OutPoint| paid.spent.get(at).cloned();
        let coins = paid.wallet.scan_block(&Scanner::new(backend), &block, spent).unwrap();
        assert_eq!((coins.len(), &coins[..2]), (3, &first[..]), "{backend}");
        assert_eq!(coins[2].outpoint, OutPoint::new(child.compute_txid(), 0));
        assert_eq!(coins[2].payment.label, Some(0));
    }
}

#[test]
fn an_input_with_a_script_and_a_witness_gives_its_key() {
    let mut paid = Paid::new();
    let coins = paid.scan().unwrap().len();
    let input = &mut paid.transaction.input[0];
    let spent = &mut paid.spent.get_mut(&input.previous_output).unwrap().script_pubkey;
    input.script_sig = [&[22], spent.as_bytes()].concat().into();
    *spent = spent.to_p2sh();
    assert_eq!(paid.scan().unwrap().len(), coins);
}

#[test]
fn what_would_hide_a_payment_is_refused() {
    let mut paid = Paid::new();
    let second = paid.transaction.input[1].previous_output;
    paid.transaction.input[1].witness.clear();
    assert_eq!(paid.scan(), Err(TransactionError::Unsigned(second)));
    paid.spent.get_mut(&second).unwrap().script_pubkey = ScriptBuf::new_p2sh(&Hash::hash(b"x"));
    assert_eq!(paid.scan(), Err(TransactionError::Unsigned(second)));
    paid.spent.remove(&second);
    assert_eq!(paid.scan(), Err(TransactionError::UnknownSpent(second)));
}

#[test]
fn what_would_lose_coins_is_refused() {
    let paid = Paid::new();
    let secret = key(3);
    let first = paid.transaction.input[0].previous_output;
    let coin = || SenderInput::spending(first, &paid.spent[&first], &secret);
    let to = [(paid.wallet.address(Network::Mainnet), Amount::ONE_SAT)];
    let pay = |other| sp::pay(bitcoin::Network::Bitcoin, &[coin(), other], &to).map(drop);
    assert_eq!(pay(coin()), Err(sp::SendError::RepeatedInput { input: 1 }));

    let p2wsh = [&[0, 32][..], &[9; 32]].concat();
    let with_length = [&[34][..], &p2wsh].concat();
    assert_eq!(pay(SenderInput::ineligible([9; 36], &p2wsh)), Ok(()));
    for script in [&[][..], &with_length, b"0020"] {
        let refusal = pay(SenderInput::ineligible([9; 36], script));
        assert_eq!(refusal, Err(sp::SendError::UnknownScript { input: 1 }));
    }
    let elsewhere = sp::pay(bitcoin::Network::Signet, &[coin()], &to);
    assert_eq!(elsewhere, Err(sp::SendError::WrongNetwork { recipient: 0 }));
}

#[test]
fn a_signature_that_would_not_verify_is_refused() {
    let coins = Paid::new().scan().unwrap();
    let [ours, other] = [0, 1].map(|i| coins[i].output.clone());
    let unsigned = transaction(&[coins[0].outpoint], vec![TxOut::NULL]);
    for (coin, spent, spend, error) in [
        (1, vec![other.clone()], 2, TransactionError::NotAnInput(coins[1].outpoint)),
        (0, vec![other.clone()], 2, TransactionError::SpentMismatch),
        (
            0,
            vec![TxOut { value: Amount::ONE_SAT, ..ours.clone() }],
            2,
            TransactionError::SpentMismatch,
        ),
        (0, vec![ours.clone(), other], 2, TransactionError::SpentMismatch),
        (0, vec![ours], 1, TransactionError::WrongSpendKey),
    ] {
        let mut sweep = unsigned.clone();
        assert_eq!(coins[coin].sign(&mut sweep, &spent, &key(spend), &[0; 32]), Err(error));
        assert_eq!(sweep, unsigned);
    }
}

#[test]
fn keys_and_signatures_convert() {
    let secp = Secp256k1::new();
    let message = theirs::Message::from_digest([8; 32]);
    for secret in Random::new(19).keys(2) {
        let converted = theirs::SecretKey::from(&secret);
        assert_eq!(SecretKey::from(converted), secret);
        let public = converted.public_key(&secp);
        let x_only = converted.x_only_public_key(&secp).0;
        assert_eq!(PublicKey::from(CompressedPublicKey(public)), secret.public_key());
        assert_eq!(XOnlyPublicKey::from(x_only), secret.x_only_public_key().0);

        let ours = ecdsa::sign([8; 32], &secret);
        let expected = secp.sign_ecdsa(&message, &converted);
        assert_eq!((ours.into(), expected.try_into()), (expected, Ok(ours)));
        let ours = schnorr::sign_no_aux_rand(&[8; 32], &secret.keypair());
        let expected = secp.sign_schnorr_no_aux_rand(&message, &converted.keypair(&secp));
        assert_eq!((ours.into(), expected.into()), (expected, ours));
    }
    assert_eq!(Network::from(bitcoin::Network::Bitcoin), Network::Mainnet);
    for network in [bitcoin::Network::Regtest, bitcoin::Network::Testnet] {
        assert_eq!(Network::from(network), Network::Testnet);
    }
}
