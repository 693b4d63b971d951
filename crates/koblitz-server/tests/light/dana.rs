//! A wallet that takes Dana's steps, on the crates that Dana uses.

use std::collections::{BTreeMap, HashMap};
use std::fs;

use bitcoin::absolute::Height;
use bitcoin::bip158::BlockFilter;
use bitcoin::hashes::{Hash, sha256};
use bitcoin::secp256k1::{PublicKey, Secp256k1, SecretKey, XOnlyPublicKey};
use bitcoin::{Amount, BlockHash, Network, OutPoint, ScriptBuf, Txid};
use koblitz_server::Server;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use silentpayments::SpVersion;
use silentpayments::receiving::{Label, Receiver};
use silentpayments::utils::receiving::calculate_ecdh_shared_secret;

use crate::mock_node::MockNode;
use crate::replay::regtest;
use crate::support::*;

#[derive(Deserialize)]
#[allow(dead_code, reason = "Dana requires every field")]
struct Info {
    #[serde(with = "bitcoin::network::as_core_arg")]
    network: Network,
    height: Height,
    tweaks_only: bool,
    tweaks_full_basic: bool,
    tweaks_full_with_dust_filter: bool,
    tweaks_cut_through_with_dust_filter: bool,
}

#[derive(Deserialize)]
struct Tip {
    block_height: Height,
}

#[derive(Deserialize)]
#[allow(dead_code, reason = "Dana requires every field")]
struct Filter {
    block_hash: BlockHash,
    block_height: Height,
    data: String,
    filter_type: i32,
}

impl Filter {
    fn matches(&self, items: impl Iterator<Item = impl AsRef<[u8]>>) -> bool {
        let items: Vec<Vec<u8>> = items.map(|item| item.as_ref().into()).collect();
        let filter = BlockFilter::new(&const_hex::decode(&self.data).unwrap());
        !items.is_empty() && filter.match_any(&self.block_hash, items.into_iter()).unwrap()
    }
}

#[derive(Deserialize)]
#[allow(dead_code, reason = "Dana requires every field")]
struct Utxo {
    txid: Txid,
    vout: u32,
    value: Amount,
    scriptpubkey: ScriptBuf,
    block_height: Height,
    block_hash: BlockHash,
    timestamp: i32,
    spent: bool,
}

#[derive(Deserialize)]
#[allow(dead_code, reason = "Dana requires every field")]
struct SpentIndex {
    block_hash: BlockHash,
    data: Vec<String>,
}

struct Dana {
    scan_key: SecretKey,
    receiver: Receiver,
    coins: BTreeMap<OutPoint, Amount>,
    next_height: u32,
}

/// The status is never read: a body that does not parse ends the scan.
fn ask<T: DeserializeOwned>(server: &Server, path: &str) -> T {
    serde_json::from_slice(&get(server, path).body).unwrap()
}

impl Dana {
    fn restore(server: &Server) -> Self {
        let file: Value =
            serde_json::from_slice(&fs::read(regtest("wallet.json")).unwrap()).unwrap();
        let scan_key: SecretKey = file["scan_priv_key"].as_str().unwrap().parse().unwrap();
        let mut receiver = Receiver::new(
            SpVersion::ZERO,
            scan_key.public_key(&Secp256k1::new()),
            file["spend_pub_key"].as_str().unwrap().parse().unwrap(),
            Label::new(scan_key, 0),
            silentpayments::Network::Regtest,
        )
        .unwrap();
        for label in [1, 1_001_337] {
            receiver.add_label(Label::new(scan_key, label)).unwrap();
        }
        assert_eq!(ask::<Info>(server, "info").network, Network::Regtest);
        let mut dana = Self { scan_key, receiver, coins: BTreeMap::new(), next_height: 0 };
        dana.sync(server);
        dana
    }

    fn sync(&mut self, server: &Server) {
        let tip = ask::<Tip>(server, "block-height").block_height.to_consensus_u32();
        for height in self.next_height..=tip {
            self.receive(server, height);
            self.notice_spends(server, height);
        }
        self.next_height = tip + 1;
    }

    fn receive(&mut self, server: &Server, height: u32) {
        let mut secrets = HashMap::new();
        for tweak in ask::<Vec<PublicKey>>(server, &format!("tweaks/{height}?dustLimit=600")) {
            let secret = calculate_ecdh_shared_secret(&tweak, &self.scan_key);
            let keys = self.receiver.generate_output_keys_from_shared_secret(&secret).unwrap();
            secrets.extend(keys.into_values().map(|key| (key.serialize(), tweak)));
        }
        if !ask::<Filter>(server, &format!("filter/new-utxos/{height}")).matches(secrets.keys()) {
            return;
        }
        let mut by_txid: HashMap<Txid, Vec<Utxo>> = HashMap::new();
        for utxo in ask::<Vec<Utxo>>(server, &format!("utxos/{height}")) {
            by_txid.entry(utxo.txid).or_default().push(utxo);
        }
        let key = |utxo: &Utxo| <[u8; 32]>::try_from(&utxo.scriptpubkey.as_bytes()[2..]).unwrap();
        for utxos in by_txid.values() {
            let Some(tweak) = utxos.iter().find_map(|utxo| secrets.get(&key(utxo))) else {
                continue;
            };
            let secret = calculate_ecdh_shared_secret(tweak, &self.scan_key);
            // Dana fails on a key that is off the curve. The bundled chain has one on purpose.
            let keys: Vec<_> =
                utxos.iter().flat_map(|it| XOnlyPublicKey::from_slice(&key(it))).collect();
            let found = self.receiver.scan_transaction(&secret, &keys).unwrap();
            let ours: Vec<_> =
                found.values().flat_map(HashMap::keys).map(|it| it.serialize()).collect();
            for utxo in utxos.iter().filter(|utxo| !utxo.spent && ours.contains(&key(utxo))) {
                self.coins.insert(OutPoint::new(utxo.txid, utxo.vout), utxo.value);
            }
        }
    }

    fn notice_spends(&mut self, server: &Server, height: u32) {
        let filter: Filter = ask(server, &format!("filter/spent/{height}"));
        let identifier = |coin: &OutPoint| {
            let preimage = bitcoin::consensus::serialize(&(coin, filter.block_hash));
            sha256::Hash::hash(&preimage)[..8].to_vec()
        };
        if filter.matches(self.coins.keys().map(identifier)) {
            let spent = ask::<SpentIndex>(server, &format!("spent-index/{height}")).data;
            self.coins.retain(|coin, _| !spent.contains(&const_hex::encode(identifier(coin))));
        }
    }

    fn values(&self) -> Vec<u64> {
        let mut values: Vec<_> = self.coins.values().map(|value| value.to_sat()).collect();
        values.sort_unstable();
        values
    }
}

#[test]
fn dana_restores_its_coins_through_spends_and_a_reorg() {
    let first_spent = payment(1, &[1001, 1002]);
    let first_is_dust = payment(2, &[330, 2002]);
    let spent_at_once = payment(3, &[3001]);
    let only_dust = payment(4, &[599]);
    let blocks = vec![
        vec![first_spent.clone(), first_is_dust.clone(), only_dust],
        vec![],
        vec![spent_at_once.clone(), eligible_spend(&spent_at_once, 0), spend(&first_spent, 0)],
    ];
    let mut oracle = Oracle::with(blocks, |config| {
        config.http_base_path = Some("/blindbit/regtest/".into());
    });
    let mut dana = Dana::restore(&oracle.server);
    assert_eq!(dana.values(), [330, 1002, 2002]);

    oracle.mine(vec![spend(&first_spent, 1), payment(5, &[5001])]);
    dana.sync(&oracle.server);
    assert_eq!(dana.values(), [330, 2002, 5001]);
    assert_eq!(Dana::restore(&oracle.server).coins, dana.coins);

    // At equal height. The spend is undone, and the transaction that was cut through is back.
    oracle.replace(4, vec![vec![payment(6, &[6001])]]);
    assert_eq!(Dana::restore(&oracle.server).values(), [330, 1002, 2002, 6001]);
}

/// The reference's payments on a branch, less dust and what the node's blocks spend.
fn unspent_payments(node: &MockNode, is_stale: bool) -> Vec<OutPoint> {
    let mut spent = vec![];
    for height in 1..=if is_stale { 110 } else { 114 } {
        let params = [crate::mock_node::hash_at(height, is_stale).into(), 3.into()];
        let block: Value = node.client().call("getblock", &params).unwrap().unwrap();
        let inputs =
            block["tx"].as_array().unwrap().iter().flat_map(|tx| tx["vin"].as_array().unwrap());
        spent.extend(
            inputs.map(|it| format!("{}:{}", it["txid"].as_str().unwrap_or(""), it["vout"])),
        );
    }
    let text = fs::read_to_string(regtest("matches.csv")).unwrap();
    let mut coins = vec![];
    for row in text.lines().skip(1).map(|line| line.split(',').collect::<Vec<_>>()) {
        let is_after_fork = row[0].parse::<u32>().unwrap() > 108;
        let outpoint = format!("{}:{}", row[3], row[4]);
        let is_on_branch = (row[2] == "stale") == (is_stale && is_after_fork);
        if is_on_branch && !spent.contains(&outpoint) && row[6].parse::<u64>().unwrap() >= 600 {
            coins.push(outpoint.parse().unwrap());
        }
    }
    coins.sort();
    coins
}

#[test]
fn dana_restores_the_bundled_wallet_from_a_followed_node_on_both_branches() {
    let node = MockNode::start(110);
    let dir = tempfile::tempdir().unwrap();
    node.state().is_on_stale_branch = true;
    let mut config = config_for(dir.path());
    config.node = Some(node.replay.url());
    let server = checked(config);
    for (tip, is_stale) in [(110, true), (114, false)] {
        let mut state = node.state();
        (state.tip, state.is_on_stale_branch) = (tip, is_stale);
        drop(state);
        wait_until(|| get(&server, "block-height").json()["block_height"] == tip);
        let expected = unspent_payments(&node, is_stale);
        assert!(expected.len() > 20);
        let mut coins = Dana::restore(&server).coins;
        coins.retain(|_, value| value.to_sat() >= 600);
        assert_eq!(coins.into_keys().collect::<Vec<_>>(), expected);
    }
}
