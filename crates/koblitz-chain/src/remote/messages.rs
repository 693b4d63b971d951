//! The messages of version 2, for our client and our server. `docs/blindbit.proto` is their schema.
//!
//! Hashes and txids are 32 bytes in display order.

#![allow(missing_docs, reason = "the names are the protocol's")]

use bytes::{Buf, BufMut, Bytes};
use prost::Message;
use tonic::Status;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};

/// What a method's name follows in a path. The package is `v1` in version 2 too.
pub const SERVICE: &str = "/blindbit.oracle.v1.OracleService/";

#[derive(Clone, PartialEq, Message)]
pub struct Info {
    #[prost(string, tag = "1")]
    pub network: String,
    #[prost(uint64, tag = "2")]
    pub height: u64,
    #[prost(bool, tag = "3")]
    pub tweaks_only: bool,
    #[prost(bool, tag = "4")]
    pub tweaks_full_basic: bool,
    #[prost(bool, tag = "5")]
    pub tweaks_full_with_dust_filter: bool,
    #[prost(bool, tag = "6")]
    pub tweaks_cut_through_with_dust_filter: bool,
}

/// `BlockHeightRequest` and `BlockHeightResponse`.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct BlockHeight {
    #[prost(uint64, tag = "1")]
    pub block_height: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct BlockHash {
    #[prost(bytes = "bytes", tag = "1")]
    pub block_hash: Bytes,
}

#[derive(Clone, PartialEq, Message)]
pub struct BlockIdentifier {
    #[prost(bytes = "bytes", tag = "1")]
    pub block_hash: Bytes,
    #[prost(uint64, tag = "2")]
    pub block_height: u64,
}

/// `RangedBlockHeightRequestFiltered`. Both ends are included.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct RangeRequest {
    #[prost(uint64, tag = "1")]
    pub start: u64,
    #[prost(uint64, tag = "2")]
    pub end: u64,
    #[prost(uint64, tag = "3")]
    pub dustlimit: u64,
    #[prost(bool, tag = "4")]
    pub cut_through: bool,
}

/// `ComputeIndexTxItem`.
#[derive(Clone, PartialEq, Message)]
pub struct ShortTransaction {
    #[prost(bytes = "bytes", tag = "1")]
    pub txid: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub tweak: Bytes,
    /// The first 8 bytes of each taproot output's key.
    #[prost(bytes = "bytes", tag = "3")]
    pub outputs_short: Bytes,
}

/// `BlockScanDataShortResponse` or, without its last field, `ComputeIndexResponse`.
#[derive(Clone, PartialEq, Message)]
pub struct ShortBlock {
    #[prost(message, optional, tag = "1")]
    pub block_identifier: Option<BlockIdentifier>,
    #[prost(message, repeated, tag = "2")]
    pub index: Vec<ShortTransaction>,
    /// The first 8 bytes of the key of each taproot output that the block spends.
    #[prost(bytes = "bytes", tag = "3")]
    pub spent_outputs: Bytes,
}

/// `UTXOItemLight`.
#[derive(Clone, PartialEq, Message)]
pub struct Utxo {
    #[prost(uint32, tag = "1")]
    pub vout: u32,
    #[prost(uint64, tag = "2")]
    pub amount: u64,
    #[prost(bytes = "bytes", tag = "3")]
    pub pubkey: Bytes,
}

/// `FullTxItem`.
#[derive(Clone, PartialEq, Message)]
pub struct FullTransaction {
    #[prost(bytes = "bytes", tag = "1")]
    pub txid: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub tweak: Bytes,
    /// A txid and a 4-byte `vout` for each taproot output that it spends.
    #[prost(bytes = "bytes", tag = "3")]
    pub inputs: Bytes,
    #[prost(message, repeated, tag = "4")]
    pub utxos: Vec<Utxo>,
}

#[derive(Clone, PartialEq, Message)]
pub struct FullBlock {
    #[prost(message, optional, tag = "1")]
    pub block_identifier: Option<BlockIdentifier>,
    #[prost(message, repeated, tag = "2")]
    pub index: Vec<FullTransaction>,
}

/// `IndexResponse`.
#[derive(Clone, PartialEq, Message)]
pub struct SpentPrefixes {
    #[prost(message, optional, tag = "1")]
    pub block_identifier: Option<BlockIdentifier>,
    #[prost(bytes = "bytes", tag = "2")]
    pub index: Bytes,
}

/// Lets tonic carry messages as bytes. They are decoded apart from the transport, so that a
/// malformed one is not taken for a broken connection, and tonic's code is compiled only once.
#[derive(Clone, Copy, Debug, Default)]
pub struct RawCodec;

impl Codec for RawCodec {
    type Encode = Bytes;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        *self
    }

    fn decoder(&mut self) -> Self {
        *self
    }
}

impl Encoder for RawCodec {
    type Item = Bytes;
    type Error = Status;

    fn encode(&mut self, message: Bytes, to: &mut EncodeBuf<'_>) -> Result<(), Status> {
        to.put_slice(&message);
        Ok(())
    }
}

impl Decoder for RawCodec {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, from: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(from.copy_to_bytes(from.remaining())))
    }
}
