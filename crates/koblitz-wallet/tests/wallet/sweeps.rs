//! What a sweep spends and refuses. `scripts/test-wallet.py` gives its transactions to a node.

use koblitz::silent_payments::{Input, Network, Scanner, tweak};
use koblitz_chain::{Hint, OutPoint, Result};
use koblitz_wallet::{Coins, Destination, Draft, LeftOut, Sweep};

use crate::assert_fails;
use crate::model::*;

const P2WPKH: &str = "bcrt1qw508d6qejxtdg4y5r3zarvary0c5xw7kygt080";
const P2PKH: &str = "mrCDrCybB6J1vRfbwM5hemdJz73FwDBC8r";

/// A coin of each value.
fn coins_of(values: &[u64]) -> Coins {
    let mut model = Model::new(5);
    let payment = model.payment(None, values);
    model.mine([payment]);
    scan().run(&mut model.source(), |_| {}).unwrap()
}

fn sweep(address: &str, rate: f64) -> Sweep {
    Sweep::new(address.parse().unwrap(), rate).unwrap()
}

fn prepare(sweep: Sweep, coins: &Coins) -> Result<Draft> {
    sweep.prepare(coins, &wallet(LABELS), None)
}

#[test]
fn the_fee_is_the_rate_times_the_signed_size() {
    let draft = prepare(sweep(P2WPKH, 2.5), &coins_of(&[50_000, 60_000])).unwrap();
    assert_eq!((draft.vsize(), draft.fee(), draft.amount()), (157, 393, 109_607));
    let bytes = draft.sign(&secret(2)).unwrap().bytes.len() as u64;
    let witnesses = 2 + 2 * 66;
    assert_eq!((4 * (bytes - witnesses) + witnesses).div_ceil(4), draft.vsize());
    assert_fails(draft.sign(&secret(3)), "does not fit the coin");
}

#[test]
fn a_sweep_to_a_silent_address_pays_the_key_that_its_owner_expects() {
    let coins = coins_of(&[50_000]);
    let coin = coins.all[0];
    let script = [&[0x51, 32], &coin.key[..]].concat();
    let witness = [&[0; 64][..]];
    let tweak = tweak(&[Input::new(coin.outpoint.to_wire(), &script, &[], &witness)]).unwrap();
    let owner = wallet_of(9, 0);
    let key = Scanner::default().expected_outputs(owner.wallet().keys(), &tweak, 0)[0].unwrap();
    for network in [Network::Testnet, Network::Regtest] {
        let address = owner.wallet().address(network).to_string();
        let signed = prepare(sweep(&address, 1.0), &coins).unwrap().sign(&secret(2)).unwrap();
        assert!(signed.bytes.windows(32).any(|bytes| bytes == key));
    }
}

#[test]
fn dust_and_high_fees_are_refused_at_their_boundaries() {
    let one = |sweep: Sweep, value| prepare(sweep, &coins_of(&[value]));
    for (address, vsize, dust) in [(P2WPKH, 99, 294), (P2PKH, 102, 546)] {
        assert_eq!(one(sweep(address, 1.0).max_fee(200), vsize + dust).unwrap().amount(), dust);
        assert_fails(one(sweep(address, 1.0).max_fee(200), vsize + dust - 1), "leaves dust");
    }
    assert_eq!(one(sweep(P2WPKH, 1.0), 99 + 990).unwrap().fee(), 99);
    assert_fails(one(sweep(P2WPKH, 1.0), 99 + 989), "a tenth of the amount");
    assert_eq!(one(sweep(P2WPKH, 1000.0), 1 << 30).unwrap().fee(), 99_000);
    let error = one(sweep(P2WPKH, 1001.0), 1 << 30).unwrap_err();
    assert_eq!(error.hint(), Some(Hint::AllowFee(99_099)));
    assert_eq!(one(sweep(P2WPKH, 1001.0).max_fee(99_099), 1 << 30).unwrap().fee(), 99_099);
    assert_fails(one(sweep(P2WPKH, 1.0).max_fee(98), 1 << 30), "above the limit");
    for rate in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert_fails(Sweep::new(P2WPKH.parse().unwrap(), rate), "the fee rate must be");
    }
}

#[test]
fn coins_are_left_out_for_a_reason_and_some_come_back_when_named() {
    let mut coins = coins_of(&[900_000, 575, 576, 800_000]);
    coins.all[3].is_coinbase = true;
    let left_out = |sweep, coins: &Coins| -> Vec<_> {
        let draft = prepare(sweep, coins).unwrap();
        draft.left_out().iter().map(|(coin, reason)| (coin.value, *reason)).collect()
    };
    let immature = (800_000, LeftOut::Immature);
    let uneconomic = (575, LeftOut::Uneconomic);
    coins.tip.height = 99;
    let all = coins.all.iter().map(|coin| coin.outpoint);
    assert_eq!(left_out(sweep(P2WPKH, 10.0), &coins), [immature, uneconomic]);
    assert_eq!(left_out(sweep(P2WPKH, 10.0).only(all), &coins), [immature]);
    coins.tip.height = 100;
    let parts = left_out(sweep(P2WPKH, 10.0).max_coins(2), &coins);
    assert_eq!(parts, [(576, LeftOut::OverLimit), uneconomic]);

    let unknown = OutPoint { vout: 9, ..coins.all[0].outpoint };
    assert_fails(prepare(sweep(P2WPKH, 1.0).only([unknown]), &coins), "no confirmed coin");
    assert_fails(prepare(sweep(P2WPKH, 1e5), &coins), "costs more than it holds: 4");
}

#[test]
fn a_transaction_over_the_standard_size_is_refused_with_the_size_that_fits() {
    let mut coins = coins_of(&[10_000]);
    coins.all = vec![coins.all[0]; 1739];
    (0..).zip(&mut coins.all).for_each(|(vout, coin)| coin.outpoint.vout = vout);
    let error = prepare(sweep(P2WPKH, 1.0), &coins).unwrap_err();
    assert_eq!(error.hint(), Some(Hint::SweepInParts(1738)));
    assert_eq!(prepare(sweep(P2WPKH, 1.0).max_coins(1738), &coins).unwrap().vsize(), 99_979);
}

#[test]
fn addresses_of_other_networks_and_of_no_owner_are_refused() {
    let coins = coins_of(&[10_000]);
    let silent = |network| wallet(0).wallet().address(network).to_string();
    for address in [silent(Network::Testnet), silent(Network::Regtest), P2WPKH.to_uppercase()] {
        prepare(sweep(&address, 1.0), &coins).unwrap();
    }
    let foreign = [
        &silent(Network::Mainnet),
        "bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4",
        "tb1qw508d6qejxtdg4y5r3zarvary0c5xw7kxpjzsx",
        "1BgGZ9tcN4rm9KBzDn7KprQz87SZ26SAMH",
    ];
    for address in foreign {
        assert_fails(prepare(sweep(address, 1.0), &coins), "another network than regtest");
    }

    let witness = |version: u8, program: &[u8]| {
        bech32::segwit::encode(bech32::hrp::BCRT, version.try_into().unwrap(), program).unwrap()
    };
    assert_fails(witness(2, &[1; 32]).parse::<Destination>(), "anyone could spend");
    assert_fails(witness(1, b"Ns").parse::<Destination>(), "anyone could spend");
    assert_fails(witness(1, &[0; 32]).parse::<Destination>(), "nobody could spend");
    for mistyped in [&P2WPKH.replace('8', "9"), &P2PKH.replace('8', "9"), "", "é1"] {
        assert_fails(mistyped.parse::<Destination>(), "typo");
    }
}
