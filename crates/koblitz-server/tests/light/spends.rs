//! What our client makes of spends and reused keys, which the protocol tells only in part.

use std::sync::{Arc, Mutex};

use koblitz_chain::internals::blindbit::{FullBlock, RangeRequest};
use koblitz_chain::internals::{Activity, Skip, Watched};
use koblitz_chain::{Job, Source};
use prost::Message;

use crate::grpc::*;
use crate::relay::relay;
use crate::support::*;

fn activity(url: &str, job: Job, skip: Skip, watched: &mut Watched) -> Activity {
    let mut all = vec![];
    let keep = |activity: &Activity, _| {
        all.push(activity.clone());
        Ok(())
    };
    job.activity(&mut Source::open(url).unwrap(), &[&WALLET], skip, watched, keep).unwrap();
    let [only] = all.try_into().unwrap();
    only
}

#[test]
fn spends_get_outpoints_where_the_block_has_them_in_either_byte_order() {
    let paid = payment(1, &[1000, 2000, 3000]);
    let again = Tx { outputs: vec![([8; 32], 1), (paid.outputs[1].0, 4000)], ..payment(2, &[]) };
    let spenders = [eligible_spend(&again, 1), eligible_spend(&paid, 2)];
    let oracle = Oracle::of(vec![
        vec![paid.clone()],
        vec![again.clone(), spenders[0].clone()],
        vec![spend(&paid, 1), spenders[1].clone(), spend(&again, 0)],
    ]);
    for is_big_endian in [false, true] {
        let url = relay(oracle.grpc(), move |call| {
            if is_big_endian && call.method == "GetFullBlock" {
                call.edit(|block: &mut FullBlock| {
                    for tx in &mut block.index {
                        let mut inputs = tx.inputs.to_vec();
                        inputs.chunks_mut(36).for_each(|input| input[32..].reverse());
                        tx.inputs = inputs.into();
                    }
                });
            }
        });
        let mut watched = Watched::default();
        let first = activity(&url, Job::new().to_height(2), Skip::default(), &mut watched);
        let resumed = activity(&url, Job::new().from_height(3), Skip::default(), &mut watched);
        assert_eq!(
            (resumed.parent, resumed.blocks[0].hash),
            (Some(oracle.hash(2)), oracle.hash(3))
        );
        let reused = first.mentions.outputs.last().unwrap();
        assert_eq!(
            (first.found.len(), reused.outpoint, reused.value),
            (3, outpoint(&again, 1), 4000)
        );

        for (mentions, spender) in [&first.mentions, &resumed.mentions].into_iter().zip(&spenders) {
            let spends: Vec<_> = mentions.spends.iter().map(|it| (it.outpoint, it.txid)).collect();
            assert_eq!(spends, [(spender.spends[0].0, spender.txid)]);
        }
        assert_eq!(first.mentions.key_spends, []);
        let [blind] = resumed.mentions.key_spends[..] else { panic!("{resumed:?}") };
        assert_eq!((&blind.prefix.to_be_bytes()[..], blind.height), (&paid.outputs[1].0[..8], 3));
    }
}

#[test]
fn filters_are_asked_for_only_on_demand_and_keep_k_1() {
    let [half_spent, spent, half_dust, dust] =
        [(1, &[1000, 1000][..]), (2, &[1000]), (3, &[330, 1000]), (4, &[999])]
            .map(|(seed, values)| payment(seed, values));
    let spends = vec![spend(&half_spent, 0), spend(&spent, 0)];
    let oracle = Oracle::of(vec![vec![half_spent, spent, half_dust, dust], spends]);
    let asked = Arc::new(Mutex::new(RangeRequest::default()));
    let log = asked.clone();
    let url = relay(oracle.grpc(), move |call| {
        if call.method == SCAN_DATA {
            *log.lock().unwrap() = RangeRequest::decode(&call.request[..]).unwrap();
        }
    });
    for (cut_through, dust, payments) in [(false, 0, 6), (true, 0, 5), (true, 1000, 4)] {
        let skip = Skip { spent_by: cut_through.then_some(2), dust };
        let found = activity(&url, Job::new(), skip, &mut Watched::default()).found;
        assert_eq!(found.len(), payments);
        assert_eq!(
            *asked.lock().unwrap(),
            RangeRequest { cut_through, dustlimit: dust, ..range(1, 2) }
        );
    }
}

#[test]
fn cut_through_is_given_up_once_the_server_has_moved_on() {
    let paid = payment(1, &[1000]);
    let oracle = Oracle::of(vec![vec![paid.clone()], vec![spend(&paid, 0)]]);
    let skip = Skip { spent_by: Some(1), dust: 0 };
    let url = relay(oracle.grpc(), |_| {});
    assert_eq!(
        activity(&url, Job::new().to_height(1), skip, &mut Watched::default()).found.len(),
        1
    );
}
