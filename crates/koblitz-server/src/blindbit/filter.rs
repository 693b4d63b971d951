//! Version 1's two block filters, and its short names for spent outputs.

use koblitz_chain::internals::compact_size;
use koblitz_chain::{Hash256, OutPoint};
use sha2::{Digest, Sha256};
use siphasher::sip::SipHasher24;

/// BIP-158's parameters: the bits of a remainder, and the inverse of the rate of false matches.
const P: u32 = 19;
const M: u64 = 784_931;

/// What stands for `outpoint` in the block that spends it.
pub fn spent_identifier(outpoint: OutPoint, block: Hash256) -> [u8; 8] {
    let digest = Sha256::new()
        .chain_update(outpoint.txid.to_wire())
        .chain_update(outpoint.vout.to_le_bytes())
        .chain_update(block.to_wire())
        .finalize();
    *digest.first_chunk().expect("8 of 32 bytes")
}

/// A Golomb-Rice set as in BIP-158, except that an item counts as often as it occurs.
pub fn filter(block: Hash256, items: impl Iterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    let hasher = SipHasher24::new_with_key(block.to_wire().first_chunk().expect("16 of 32 bytes"));
    let mut hashes: Vec<u64> = items.map(|item| hasher.hash(item.as_ref())).collect();
    // Scaling keeps the order.
    hashes.sort_unstable();
    let range = u128::from(hashes.len() as u64 * M);

    let mut bits = BitWriter { bytes: compact_size(hashes.len()), pending: 0, count: 0 };
    let mut previous = 0;
    for hash in hashes {
        let value = ((u128::from(hash) * range) >> 64) as u64;
        let difference = value - previous;
        (0..difference >> P).for_each(|_| bits.push(1, 1));
        // With the zero that ends the quotient.
        bits.push(difference % (1 << P), P + 1);
        previous = value;
    }
    bits.push(0, 7);
    bits.bytes
}

/// Fills bytes from their top bit, and keeps only whole ones.
struct BitWriter {
    bytes: Vec<u8>,
    /// Its low `count` bits have yet to be written.
    pending: u64,
    count: u32,
}

impl BitWriter {
    fn push(&mut self, value: u64, width: u32) {
        self.pending = self.pending << width | value;
        self.count += width;
        while self.count >= 8 {
            self.count -= 8;
            self.bytes.push((self.pending >> self.count) as u8);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::PathBuf;

    use bitcoin::bip158::GcsFilterWriter;
    use serde_json::Value;

    use super::*;

    #[test]
    fn distinct_items_give_the_bitcoin_crates_filter() {
        let block = Hash256::from_wire(std::array::from_fn(|at| at as u8));
        for count in [0u32, 1, 2, 3, 252, 253, 65_535, 65_536] {
            let items = (0..count).map(u32::to_le_bytes);
            let mut expected = vec![];
            let keys = (0x0706_0504_0302_0100, 0x0f0e_0d0c_0b0a_0908);
            let mut writer = GcsFilterWriter::new(&mut expected, keys.0, keys.1, 784_931, 19);
            items.clone().for_each(|item| writer.add_element(&item));
            writer.finish().unwrap();
            assert!(filter(block, items) == expected, "{count} items");
        }
    }

    fn data(path: &str) -> Vec<u8> {
        let beside = || concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/data").into();
        let root = std::env::var_os("KOBLITZ_TEST_DATA").map_or_else(beside, PathBuf::from);
        fs::read(root.join(path)).unwrap()
    }

    fn reply(height: u32, name: &str) -> (Hash256, Value) {
        let bytes = data(&format!("blindbit/signet-{height}/{name}.json"));
        let reply: Value = serde_json::from_slice(&bytes).unwrap();
        (reply["block_hash"].as_str().unwrap().parse().unwrap(), reply["data"].clone())
    }

    fn unhex(text: &Value) -> Vec<u8> {
        const_hex::decode(text.as_str().unwrap()).unwrap()
    }

    #[test]
    #[ignore = "needs outside data"]
    fn filters_and_identifiers_equal_a_real_oracles() {
        let identifiers = |height| reply(height, "spent-index").1.as_array().unwrap().clone();
        for height in [200_000, 200_001] {
            let (hash, expected) = reply(height, "filter-spent");
            assert_eq!(filter(hash, identifiers(height).iter().map(unhex)), unhex(&expected));
        }

        let raw = zstd::decode_all(&data("blocks/signet-200001.block.zst")[..]).unwrap();
        let block: bitcoin::Block = bitcoin::consensus::deserialize(&raw).unwrap();
        let scripts = block.txdata.iter().flat_map(|tx| &tx.output).map(|out| &out.script_pubkey);
        let keys = scripts.filter(|script| script.is_p2tr()).map(|script| &script.as_bytes()[2..]);
        let (hash, expected) = reply(200_001, "filter-new-utxos");
        assert_eq!(filter(hash, keys), unhex(&expected));

        // The block does not say which inputs spend taproot outputs, so the others are passed over.
        let published: Vec<_> = identifiers(200_001).iter().map(unhex).collect();
        let ours = block.txdata.iter().flat_map(|tx| &tx.input).map(|input| {
            let wire = bitcoin::consensus::serialize(&input.previous_output);
            spent_identifier(OutPoint::from_wire(&wire.try_into().unwrap()), hash).to_vec()
        });
        assert_eq!(ours.filter(|ours| published.contains(ours)).collect::<Vec<_>>(), published);
    }
}
