//! Every answer at every height of random chains, beside a naive model.

use std::collections::HashSet;

use koblitz_chain::internals::blindbit::{FullBlock, RangeRequest, ShortBlock, SpentPrefixes};
use koblitz_chain::{Hash256, OutPoint};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::grpc::*;
use crate::support::*;

const VALUES: [u64; 5] = [0, 330, 599, 600, 50_000];

/// `count` blocks that follow `before`. Outputs are spent in their own block too.
fn random_blocks(seed: u32, before: &[Vec<Tx>], count: usize) -> Vec<Vec<Tx>> {
    let mut draws = 0;
    let mut below = |bound: usize| {
        draws += 1;
        usize::from(u16::from_le_bytes(*bytes((seed, draws)).first_chunk().unwrap())) % bound
    };
    let mut unspent: Vec<(OutPoint, [u8; 32])> = vec![];
    let outputs = |tx: &Tx| -> Vec<_> {
        (0..).zip(&tx.outputs).map(|(vout, output)| (outpoint(tx, vout), output.0)).collect()
    };
    for tx in before.iter().flatten() {
        unspent.retain(|coin| !tx.spends.contains(coin));
        unspent.extend(outputs(tx));
    }
    let mut blocks = vec![vec![]; count];
    for (height, block) in blocks.iter_mut().enumerate() {
        for place in 0..below(6) {
            let txid = Hash256::from_wire(bytes((seed, height, place)));
            let tweak = (below(5) > 0).then(|| tweak(below(60_000) as u32));
            let mut tx = Tx { txid, tweak, ..Tx::default() };
            for _ in 0..below(4).min(unspent.len()) {
                let age = if below(2) == 0 { 0 } else { below(unspent.len()) };
                tx.spends.push(unspent.remove(unspent.len() - 1 - age));
            }
            tx.outputs = (0..below(4)).map(|_| (bytes(below(300)), VALUES[below(5)])).collect();
            unspent.extend(outputs(&tx));
            block.push(tx);
        }
    }
    blocks
}

fn kept<'a>(block: &'a [Tx], spent: &HashSet<OutPoint>, dust: u64) -> Vec<&'a Tx> {
    let largest = |tx: &Tx| {
        let outputs =
            (0..).zip(&tx.outputs).filter(|(vout, _)| !spent.contains(&outpoint(tx, *vout)));
        outputs.map(|(_, output)| output.1).max()
    };
    let mut kept: Vec<_> =
        block.iter().filter(|tx| tx.tweak.is_some() && largest(tx) >= Some(dust)).collect();
    kept.sort_by_key(|tx| tx.txid.to_wire());
    kept
}

fn spent_prefixes(block: &[Tx]) -> Vec<u8> {
    block.iter().flat_map(|tx| &tx.spends).flat_map(|(_, key)| key[..8].to_vec()).collect()
}

fn assert_streamed(found: &ShortBlock, expected: &[&Tx]) {
    let found = found.index.iter().map(|it| [&it.txid[..], &it.tweak, &it.outputs_short].concat());
    let expected = expected.iter().map(|tx| {
        let prefixes: Vec<_> =
            tx.outputs.iter().flat_map(|output| output.0[..8].to_vec()).collect();
        [&tx.txid.to_display()[..], &tx.tweak.unwrap().serialize(), &prefixes].concat()
    });
    assert_eq!(found.collect::<Vec<_>>(), expected.collect::<Vec<_>>());
}

/// Gives how many transactions the filters dropped, so that the comparison is known to have bite.
fn compare_streams(oracle: &Oracle) -> usize {
    let grpc = oracle.grpc();
    let mut dropped = 0;
    for (cut_through, dustlimit) in [(false, 0), (true, 0), (false, 600), (true, 600), (true, 331)]
    {
        let spent = if cut_through { oracle.spent() } else { HashSet::new() };
        for method in [SCAN_DATA, COMPUTE_INDEX] {
            let request = RangeRequest { dustlimit, cut_through, ..range(1, oracle.tip()) };
            let found = grpc.blocks(method, request);
            assert_eq!(found.len(), oracle.blocks.len());
            for ((height, found), block) in (1..).zip(found).zip(&oracle.blocks) {
                assert_eq!(found.block_identifier.as_ref().unwrap().block_height, height);
                assert_streamed(&found, &kept(block, &spent, dustlimit));
                let spends = if method == SCAN_DATA { spent_prefixes(block) } else { vec![] };
                assert_eq!(found.spent_outputs, spends);
                dropped += kept(block, &HashSet::new(), 0).len() - found.index.len();
            }
        }
    }
    dropped
}

fn compare_block(oracle: &Oracle, grpc: &Grpc, height: u32) {
    let block = &oracle.blocks[height as usize - 1];
    let spent = oracle.spent();
    let hash = oracle.hash(height);
    let ask =
        |route: &str, query: &str| get(&oracle.server, &format!("{route}/{height}{query}")).json();
    for (route, spent) in [("tweaks", &spent), ("tweak-index", &HashSet::new())] {
        for (query, dust) in [("", 0), ("?dustLimit=600", 600)] {
            let tweaks =
                kept(block, spent, dust).into_iter().map(|tx| tx.tweak.unwrap().serialize());
            assert_eq!(ask(route, query), tweaks.map(const_hex::encode).collect::<Value>());
        }
    }

    let rows = kept(block, &HashSet::new(), 0);
    let utxos = rows.iter().flat_map(|tx| (0..).zip(&tx.outputs).map(move |output| (tx, output)));
    let utxos = utxos.map(|(tx, (vout, (key, value)))| {
        json!({
            "txid": tx.txid.to_string(), "vout": vout, "value": value,
            "scriptpubkey": format!("5120{}", const_hex::encode(key)),
            "block_height": height, "block_hash": hash.to_string(),
            "timestamp": 1_296_688_602 + 600 * height, "spent": spent.contains(&outpoint(tx, vout)),
        })
    });
    assert_eq!(ask("utxos", ""), utxos.collect::<Value>());

    let identifiers = block.iter().flat_map(|tx| &tx.spends).map(|(spent, _)| {
        let preimage =
            [&spent.txid.to_wire()[..], &spent.vout.to_le_bytes(), &hash.to_wire()].concat();
        Sha256::digest(preimage)[..8].to_vec()
    });
    let identifiers: Vec<_> = identifiers.collect();
    let listed: Value = identifiers.iter().map(const_hex::encode).collect();
    assert_eq!(ask("spent-index", ""), json!({"block_hash": hash.to_string(), "data": listed}));
    let keys = block.iter().flat_map(|tx| &tx.outputs).map(|output| output.0.to_vec()).collect();
    for (route, items) in [("filter/spent", identifiers), ("filter/new-utxos", keys)] {
        let data =
            const_hex::decode(ask(route, "?dustLimit=600")["data"].as_str().unwrap()).unwrap();
        assert_eq!(usize::from(data[0]), items.len());
        let hash = hash.to_string().parse().unwrap();
        let filter = bitcoin::bip158::BlockFilter::new(&data);
        assert!(items.iter().all(|item| filter.match_any(&hash, [&item[..]].into_iter()).unwrap()));
    }

    let prefixes: SpentPrefixes = grpc.ask("GetSpentOutputsShort", &at(height));
    assert_eq!(prefixes.index, spent_prefixes(block));
    let full: FullBlock = grpc.ask("GetFullBlock", &at(height));
    assert_eq!(full.block_identifier.unwrap().block_hash, hash.to_display()[..]);
    assert_eq!(full.index.len(), rows.len());
    for (found, tx) in full.index.iter().zip(rows) {
        let inputs = tx.spends.iter().flat_map(|(spent, _)| {
            [&spent.txid.to_display()[..], &spent.vout.to_le_bytes()].concat()
        });
        assert_eq!(found.txid, tx.txid.to_display()[..]);
        assert_eq!(found.inputs, inputs.collect::<Vec<_>>());
        let outputs =
            found.utxos.iter().map(|it| (it.vout, (it.pubkey[..].try_into().unwrap(), it.amount)));
        assert!(outputs.eq((0..).zip(tx.outputs.iter().copied())));
    }
}

#[test]
fn random_chains_equal_the_model_through_growth_and_reorgs() {
    for seed in [100, 200] {
        let mut oracle = Oracle::of(random_blocks(seed, &[], 140));
        // The set of spent outputs is split at height 144 from the second step on. Reorgs reach
        // above that height, to it, and below it.
        for (step, (from, count)) in
            [(141, 15), (150, 8), (145, 14), (143, 17), (120, 42)].into_iter().enumerate()
        {
            assert!(compare_streams(&oracle) > 500);
            let blocks = random_blocks(seed + 1 + step as u32, &oracle.blocks[..from - 1], count);
            oracle.replace(from as u32, blocks);
        }
        compare_streams(&oracle);
        let grpc = oracle.grpc();
        (1..=oracle.tip()).for_each(|height| compare_block(&oracle, &grpc, height));
    }
}
