//! Version 2's errors, and streams while the chain moves.

use koblitz_chain::internals::blindbit::{BlockHash, BlockHeight, Info, RangeRequest, ShortBlock};

use crate::grpc::*;
use crate::support::*;

#[test]
fn bad_requests_get_their_codes() {
    let oracle = Oracle::with(filler(5, 1), |config| config.limits.light_stream_blocks = 5);
    let grpc = oracle.grpc();
    let info: Info = grpc.ask("GetInfo", &());
    assert_eq!((&*info.network, info.height, info.tweaks_only), ("regtest", 5, false));
    assert_eq!(grpc.ask::<BlockHeight>("GetBestBlockHeight", &()), at(5u32));
    let hash: BlockHash = grpc.ask("GetBlockHashByHeight", &at(5u32));
    assert_eq!(hash.block_hash, oracle.hash(5).to_display()[..]);

    for method in ["GetBlockHashByHeight", "GetFullBlock", "GetSpentOutputsShort"] {
        for height in [6, (1 << 32) + 1, u64::MAX] {
            grpc.assert_refused(method, &at(height), Code::NotFound, "not indexed");
        }
    }
    for method in [SCAN_DATA, COMPUTE_INDEX] {
        assert_eq!(grpc.blocks(method, range(0, 4)).len(), 5);
        grpc.assert_refused(method, &range(0, 5), Code::InvalidArgument, "5 blocks");
        grpc.assert_refused(method, &range(3, 2), Code::InvalidArgument, "after its end");
        grpc.assert_refused(method, &range(3, 6), Code::NotFound, "height 6");
    }
    grpc.assert_refused("GetMempool", &(), Code::Unimplemented, "no such");
    for body in
        [&[][..], &[0, 0, 0, 0, 1, 0xff], &[0, 1, 0, 0, 0], &[1, 0, 0, 0, 0], &[0, 0, 0, 0, 9]]
    {
        let call = grpc.start_raw("GetFullBlock", body.to_vec().into());
        assert_eq!(call.code(), Some(Code::InvalidArgument), "{body:?}");
    }
}

/// Far more than a connection buffers, with a payment in the last block.
fn long_chain() -> Oracle {
    Oracle::of([filler(20, 500), vec![vec![payment(1, &[1000])]]].concat())
}

#[test]
fn a_stream_cuts_through_as_of_one_tip() {
    let mut oracle = long_chain();
    let request = RangeRequest { cut_through: true, ..range(1, 21) };
    let mut early = oracle.grpc().start(SCAN_DATA, &request);
    early.next().unwrap();
    oracle.mine(vec![spend(&payment(1, &[1000]), 0)]);
    assert_eq!(oracle.grpc().blocks(SCAN_DATA, request)[20].index.len(), 0);
    assert_eq!(early.rest::<ShortBlock>()[19].index.len(), 1);
}

#[test]
fn a_reorg_ends_a_stream_with_an_error() {
    let mut oracle = long_chain();
    let mut call = oracle.grpc().start(SCAN_DATA, &range(1, 21));
    call.next().unwrap();
    oracle.replace(21, vec![vec![]]);
    assert!(call.by_ref().count() < 20);
    assert_eq!(call.code(), Some(Code::Aborted));
}
