//! Addresses, tweaks and sending.

use koblitz::silent_payments::{self as sp, Address, Input, Network, SenderInput, TweakBatch};
use koblitz::{Backend, PublicKey, SecretKey};

use crate::host::{self, Result, give};

const NETWORKS: [(&str, Network); 3] =
    [("mainnet", Network::Mainnet), ("testnet", Network::Testnet), ("regtest", Network::Regtest)];

pub fn network() -> Result<Network> {
    let given = host::text()?;
    let found = NETWORKS.into_iter().find(|&(name, _)| name == given);
    Ok(found.ok_or("the network must be mainnet, testnet (for any test network) or regtest")?.1)
}

pub fn give_network(network: Network) {
    give(NETWORKS.into_iter().find(|&(_, known)| known == network).unwrap_or(NETWORKS[1]).0);
}

fn address() -> Result<Address> {
    Ok(host::text()?.trim().parse()?)
}

pub fn parse_address() -> Result {
    let address = address()?;
    give_network(address.network());
    give(address.scan_key().serialize());
    give(address.spend_key().serialize());
    Ok(())
}

/// From a txid as it is displayed, and an index.
fn outpoint() -> Result<[u8; 36]> {
    let mut outpoint = [0; 36];
    let txid = host::bytes();
    if !base16ct::mixed::decode(txid, &mut outpoint[..32]).is_ok_and(|txid| txid.len() == 32) {
        return Err("a txid must be 64 hex digits".into());
    }
    outpoint[..32].reverse();
    outpoint[32..].copy_from_slice(&host::number().to_le_bytes());
    Ok(outpoint)
}

fn push_transaction(batch: &mut TweakBatch) -> Result {
    let owned = host::list("input", || {
        Ok((outpoint()?, host::bytes(), host::bytes(), host::list("item", || Ok(host::bytes()))?))
    })?;
    let witnesses: Vec<Vec<&[u8]>> =
        owned.iter().map(|(.., items)| items.iter().map(Vec::as_slice).collect()).collect();
    let mut inputs = Vec::new();
    for ((outpoint, spent_script, script_sig, _), witness) in owned.iter().zip(&witnesses) {
        inputs.push(Input::new(*outpoint, spent_script, script_sig, witness));
    }
    if let Some(index) = inputs.iter().position(Input::is_unsigned) {
        return Err(format!("input {index} has no signature, so it is unsigned or stripped").into());
    }
    batch.push(&inputs);
    Ok(())
}

/// Gives no bytes for a transaction that has no tweak.
pub fn tweaks() -> Result {
    let mut batch = TweakBatch::new();
    host::list("transaction", || push_transaction(&mut batch))?;
    for tweak in batch.compute(Backend::best()) {
        give(tweak.map_or(vec![], |tweak| tweak.serialize().into()));
    }
    Ok(())
}

/// One variant for each constructor of [`SenderInput`].
enum Claim {
    Key(SecretKey),
    Ineligible,
    Uncompressed(PublicKey),
    Unspendable([u8; 32]),
}

fn claim() -> Result<Claim> {
    Ok(match &*host::text()? {
        "secretKey" => Claim::Key(host::secret_key()?),
        "uncompressedKey" => Claim::Uncompressed(host::public_key()?),
        "unspendableRoot" => Claim::Unspendable(host::array("a merkle root")?),
        _ => Claim::Ineligible,
    })
}

pub fn send() -> Result {
    let network = network()?;
    let owned = host::list("input", || Ok((outpoint()?, host::bytes(), claim()?)))?;
    let inputs = owned.iter().map(|(outpoint, script, claim)| match claim {
        Claim::Key(key) => SenderInput::with_key(*outpoint, script, key),
        Claim::Ineligible => SenderInput::ineligible(*outpoint, script),
        Claim::Uncompressed(key) => SenderInput::uncompressed(*outpoint, script, key),
        Claim::Unspendable(root) => SenderInput::unspendable_taproot(*outpoint, script, *root),
    });
    for key in
        sp::send_on(network, &inputs.collect::<Vec<_>>(), &host::list("recipient", address)?)?
    {
        give([&[0x51, 0x20], &key.to_byte_array()[..]].concat());
    }
    Ok(())
}
