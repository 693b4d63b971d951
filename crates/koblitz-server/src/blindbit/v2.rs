//! Version 2: gRPC, with streams of blocks.
//!
//! tonic reads the requests and words the statuses. Replies are framed here, since its encoder would
//! keep a whole message in memory for as long as a client takes to read it.

use std::convert::Infallible;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderMap, header};
use axum::response::Response;
use bytes::{BufMut, Bytes};
use futures_util::stream;
use http_body_util::StreamBody;
use hyper::body::Frame;
use koblitz_chain::internals::blindbit::{
    BlockHash, BlockHeight, BlockIdentifier, FullBlock, FullTransaction, RangeRequest, RawCodec,
    SERVICE, ShortBlock, ShortTransaction, SpentPrefixes, Utxo,
};
use prost::Message;
use tokio::time::timeout;
use tonic::{Code, Status, Streaming};

use super::block::{Block, Transaction};
use super::oracle::Snapshot;
use super::refusal::Refusal;
use super::reply::{Reply, Visit};
use super::spent::SpentAsOf;

/// The longest request has 35 bytes.
const MAX_REQUEST_BYTES: usize = 1024;
/// Small blocks are rendered together, up to so many bytes or blocks.
const PART_BYTES: usize = 64 << 10;
const PART_BLOCKS: u32 = 256;
/// The index keeps a snapshot's files for this long.
const LONGEST_STREAM: Duration = Duration::from_secs(24 * 3600);

pub async fn answer(visit: Arc<Visit>, request: Request) -> Result<Response, Refusal> {
    let (head, body) = request.into_parts();
    let method = head.uri.path().strip_prefix(SERVICE).ok_or(Refusal::NoSuchRoute)?;
    let of_block: fn(&Snapshot, u32) -> Result<Vec<u8>, Refusal> = match method {
        "GetInfo" | "GetBestBlockHeight" => {
            read::<()>(&visit, body).await?;
            let info = visit.shared.oracle.snapshot()?.info()?;
            let height = BlockHeight { block_height: info.height };
            let bytes = if method == "GetInfo" { framed(&info) } else { framed(&height) };
            let reply = Reply::new(visit, bytes.clone(), move || Ok(bytes.clone()));
            return Ok(respond(Some(reply), None));
        }
        "StreamBlockScanDataShort" | "StreamComputeIndex" => {
            let range = read(&visit, body).await?;
            let stream = BlockStream::open(visit, range, method != "StreamComputeIndex").await?;
            return Ok(respond(None, Some(stream)));
        }
        "GetBlockHashByHeight" => |snapshot, height| {
            Ok(framed(&BlockHash { block_hash: copy(&snapshot.hash(height)?.to_display()) }))
        },
        "GetFullBlock" => |snapshot, height| Ok(framed(&full_block(&*snapshot.block(height)?))),
        "GetSpentOutputsShort" => |snapshot, height| {
            let block = snapshot.block(height)?;
            let block_identifier = identifier(&block);
            Ok(framed(&SpentPrefixes { block_identifier, index: spent_prefixes(&block) }))
        },
        _ => return Err(Refusal::NoSuchRoute),
    };
    let BlockHeight { block_height } = read(&visit, body).await?;
    let snapshot = visit.shared.oracle.snapshot()?;
    let height = snapshot.height(block_height)?;
    snapshot.fetch_early_hashes(height..=height).await?;
    Ok(respond(Some(Reply::render(visit, move || of_block(&snapshot, height)).await?), None))
}

pub fn refuse(refusal: Refusal) -> Response {
    status(&refusal).into_http()
}

fn status(refusal: &Refusal) -> Status {
    let code = match refusal {
        Refusal::BadRequest(_) => Code::InvalidArgument,
        Refusal::NoSuchRoute => Code::Unimplemented,
        Refusal::NotIndexed(_) => Code::NotFound,
        Refusal::NoSpends(_) => Code::FailedPrecondition,
        Refusal::NotReady(_) | Refusal::Syncing { .. } => Code::Unavailable,
        Refusal::Reorg => Code::Aborted,
        Refusal::OverLimit(_) => Code::ResourceExhausted,
        Refusal::Fault => Code::Internal,
    };
    Status::new(code, refusal.to_string())
}

async fn read<M: Message + Default>(visit: &Visit, body: Body) -> Result<M, Refusal> {
    let mut messages = Streaming::new_request(RawCodec, body, None, Some(MAX_REQUEST_BYTES));
    let stall = visit.shared.oracle.state.config.limits.stall();
    match timeout(stall, messages.message()).await {
        Ok(Ok(Some(message))) => M::decode(message).map_err(|error| error.to_string()),
        Ok(Err(status)) => Err(status.message().into()),
        _ => Err("the request has no message".into()),
    }
    .map_err(Refusal::BadRequest)
}

/// Sends `first`, then what `stream` has, and then the status.
fn respond(first: Option<Reply>, stream: Option<BlockStream>) -> Response {
    let frames = stream::unfold(Some(Sending { reply: first, stream }), |sending| async move {
        let mut sending = sending?;
        let status = match sending.next_piece().await {
            Ok(Some(piece)) => return Some((Ok(Frame::data(piece)), Some(sending))),
            Ok(None) => Status::ok(""),
            Err(refusal) => status(&refusal),
        };
        let mut trailers = HeaderMap::new();
        status.add_header(&mut trailers).expect("any text can be encoded");
        Some((Ok::<_, Infallible>(Frame::trailers(trailers)), None))
    });
    let response = Response::builder().header(header::CONTENT_TYPE, "application/grpc");
    response.body(Body::new(StreamBody::new(frames))).expect("valid headers")
}

struct Sending {
    reply: Option<Reply>,
    stream: Option<BlockStream>,
}

impl Sending {
    async fn next_piece(&mut self) -> Result<Option<Bytes>, Refusal> {
        loop {
            if let Some(reply) = &mut self.reply
                && let Some(piece) = reply.next_piece().await?
            {
                return Ok(Some(piece));
            }
            let Some(stream) = &mut self.stream else { return Ok(None) };
            let Some(part) = stream.next_part().await? else { return Ok(None) };
            self.reply = Some(part);
        }
    }
}

struct BlockStream {
    visit: Arc<Visit>,
    view: StreamView,
    /// What has yet to be rendered.
    heights: RangeInclusive<u32>,
    started: Instant,
}

/// All that fixes a stream's content.
#[derive(Clone)]
struct StreamView {
    snapshot: Snapshot,
    cut_through: Option<Arc<SpentAsOf>>,
    dust: u64,
    with_spends: bool,
}

impl BlockStream {
    async fn open(
        visit: Arc<Visit>,
        request: RangeRequest,
        with_spends: bool,
    ) -> Result<Self, Refusal> {
        let RangeRequest { start, end, dustlimit: dust, cut_through } = request;
        if end < start {
            let cause = format!("the range starts at {start}, after its end at {end}");
            return Err(Refusal::BadRequest(cause));
        }
        let snapshot = visit.shared.oracle.snapshot()?;
        let heights = snapshot.range(start, end)?;
        let limit = visit.shared.oracle.state.config.limits.light_stream_blocks;
        if end - start >= limit as u64 {
            let cause = format!("over the limit of {limit} blocks in a stream");
            return Err(Refusal::BadRequest(cause));
        }
        let cut_through = if cut_through && !snapshot.is_early(*heights.end()) {
            let snapshot = snapshot.clone();
            Some(visit.work(move || snapshot.spent()).await?)
        } else {
            None
        };
        let view = StreamView { snapshot, cut_through, dust, with_spends };
        Ok(Self { visit, view, heights, started: Instant::now() })
    }

    async fn next_part(&mut self) -> Result<Option<Reply>, Refusal> {
        // Also after the last block, so that success means that all were current.
        if self.view.snapshot.is_replaced() {
            return Err(Refusal::Reorg);
        }
        let (first, end) = self.heights.clone().into_inner();
        if first > end {
            return Ok(None);
        }
        if self.started.elapsed() > LONGEST_STREAM {
            return Err(Refusal::OverLimit("a stream may last for a day".into()));
        }
        let heights = first..=end.min(first + PART_BLOCKS - 1);
        self.view.snapshot.fetch_early_hashes(heights.clone()).await?;
        let view = self.view.clone();
        let (bytes, last) = self.visit.work(move || view.render(heights)).await?;
        self.heights = last + 1..=end;
        let view = self.view.clone();
        Ok(Some(Reply::new(self.visit.clone(), bytes, move || Ok(view.render(first..=last)?.0))))
    }
}

impl StreamView {
    /// The messages of the first of these heights, and the last height that they reach.
    fn render(&self, heights: RangeInclusive<u32>) -> Result<(Vec<u8>, u32), Refusal> {
        let mut bytes = vec![];
        let mut last = *heights.start();
        for height in heights {
            let block = self.snapshot.block(height)?;
            frame(&self.short_block(&block), &mut bytes);
            last = height;
            if bytes.len() >= PART_BYTES {
                break;
            }
        }
        Ok((bytes, last))
    }

    fn short_block(&self, block: &Block) -> ShortBlock {
        let is_spent = match &self.cut_through {
            Some(spent) => spent.flags(block),
            None => vec![false; block.outputs.len()],
        };
        // All fields are cut from one buffer, which spares three allocations a transaction.
        let kept: Vec<_> = block.kept(&is_spent, self.dust).collect();
        let mut fields = Vec::with_capacity(65 * kept.len() + 8 * block.outputs.len());
        for transaction in &kept {
            fields.extend(transaction.txid.to_display());
            fields.extend(transaction.tweak);
            for output in &block.outputs[transaction.outputs.clone()] {
                fields.extend(&output.key[..8]);
            }
        }
        let mut fields = Bytes::from(fields);
        let short = |transaction: &Transaction| ShortTransaction {
            txid: fields.split_to(32),
            tweak: fields.split_to(33),
            outputs_short: fields.split_to(8 * transaction.outputs.len()),
        };
        ShortBlock {
            block_identifier: identifier(block),
            index: kept.into_iter().map(short).collect(),
            spent_outputs: if self.with_spends { spent_prefixes(block) } else { Bytes::new() },
        }
    }
}

fn full_block(block: &Block) -> FullBlock {
    let full = |transaction: &Transaction| {
        let mut inputs = vec![];
        for spend in &block.spends[transaction.spends.clone()] {
            inputs.extend(spend.outpoint.txid.to_display());
            inputs.extend(spend.outpoint.vout.to_le_bytes());
        }
        let outputs = block.outputs[transaction.outputs.clone()].iter();
        let utxos =
            outputs.map(|it| Utxo { vout: it.vout, amount: it.value, pubkey: copy(&it.key) });
        FullTransaction {
            txid: copy(&transaction.txid.to_display()),
            tweak: copy(&transaction.tweak),
            inputs: inputs.into(),
            utxos: utxos.collect(),
        }
    };
    let index = block.transactions.iter().map(full).collect();
    FullBlock { block_identifier: identifier(block), index }
}

fn identifier(block: &Block) -> Option<BlockIdentifier> {
    let block_hash = copy(&block.hash.to_display());
    Some(BlockIdentifier { block_hash, block_height: block.height.into() })
}

fn spent_prefixes(block: &Block) -> Bytes {
    let prefixes: Vec<_> = block.spends.iter().map(|spend| spend.prefix).collect();
    prefixes.into_flattened().into()
}

fn copy(bytes: &[u8]) -> Bytes {
    Bytes::copy_from_slice(bytes)
}

/// Appends a message as gRPC carries it: not compressed, and with its length.
fn frame(message: &impl Message, to: &mut Vec<u8>) {
    let length = message.encoded_len();
    to.reserve(5 + length);
    to.put_u8(0);
    to.put_u32(length as u32);
    message.encode(to).expect("a vector grows");
}

fn framed(message: &impl Message) -> Vec<u8> {
    let mut bytes = vec![];
    frame(message, &mut bytes);
    bytes
}
