//! How calls are cut into batches, and put together again.

use koblitz::silent_payments::{RowsBuf, ScanError};
use koblitz::{PublicKey, schnorr};

use super::*;
use crate::abi::Kernel;

fn wallet(labels: usize) -> ScanKeys {
    let label = keypair(4).public_key();
    ScanKeys::new(&keypair(0).secret_key(), &keypair(1).public_key(), &vec![label; labels])
}

/// Rows with these numbers of outputs, which pay nobody.
fn rows(widths: &[usize]) -> RowsBuf {
    let mut rows = RowsBuf::new();
    for &width in widths {
        rows.push(&keypair(2).public_key().serialize(), Outputs::Keys(&vec![[1; 32]; width]));
    }
    rows
}

#[test]
#[ignore = "needs OpenCL"]
fn the_first_invalid_tweak_is_named_whichever_batch_has_it() {
    let mut tweaks = [keypair(2).public_key().serialize(); 60];
    (tweaks[20], tweaks[50]) = ([0; 33], [0; 33]);
    let rows = Rows::new(Tweaks::Compressed(&tweaks), &[0; 61], Outputs::Keys(&[])).unwrap();
    let Rig { gpu, switch, .. } = rig();
    for tamper in [HONEST, BROKEN] {
        switch.set(tamper);
        assert_eq!(gpu.find(&[&wallet(0)], &rows), Err(ScanError::InvalidTweak { row: 20 }));
    }
}

#[test]
#[ignore = "needs OpenCL"]
fn an_invalid_tweak_stays_invalid_when_labels_are_looked_up() {
    // The kernels multiply G in its place, and this output pays a label under G.
    let generator: PublicKey =
        "0279be667ef9dcbbac55a06295ce870b07029bfcdb2dce28d959f2815b16f81798".parse().unwrap();
    let keys = wallet(96);
    let output = Scanner::default().expected_outputs(&keys, &generator, 0)[1].unwrap();
    let mut rows = RowsBuf::new();
    rows.push(&[0; 33], Outputs::Keys(&[output]));
    let gpu = rig().gpu;
    assert_eq!(gpu.find(&[&keys], &rows.as_rows().skip_invalid_tweaks()), Ok(vec![]));
    assert_eq!((gpu.stats().device_batches, gpu.stats().fallback_batches), (1, 0));
}

#[test]
#[ignore = "needs OpenCL"]
fn tiles_bound_the_outputs_and_the_sums_of_a_batch() {
    let Rig { gpu, switch, .. } = rig();
    assert_eq!(gpu.find(&[&wallet(0)], &rows(&[1, 8 * 16 + 1, 1]).as_rows()), Ok(vec![]));
    assert_eq!((gpu.stats().device_batches, gpu.stats().small_batches), (2, 1));

    // With prefixes alone each label is added, and 16 items are worth 2^18 such sums.
    switch.set(|_, plan| {
        assert_eq!(plan.launches[0].items, 8 + 2);
        Err(DeviceFault::NoRoom)
    });
    let tweaks = [keypair(2).public_key().serialize(); 16];
    let rows = Rows::new(Tweaks::Compressed(&tweaks), &[0; 17], Outputs::Prefixes(&[])).unwrap();
    assert_eq!(gpu.find(&[&wallet(1 << 15)], &rows), Ok(vec![]));
}

#[test]
#[ignore = "needs OpenCL"]
fn tiles_look_up_only_the_wallets_with_many_labels_in_any_order() {
    static LOOK_UPS: Mutex<Vec<bool>> = Mutex::new(vec![]);
    let Rig { gpu, switch, .. } = rig_with(Options::new().queues(1), &[]);
    switch.set(|queue, plan| {
        LOOK_UPS.lock().unwrap().push(plan.launches.last().unwrap().kernel == Kernel::ScanLookUp);
        queue.execute(plan)
    });
    let wallets = [wallet(96), wallet(1), wallet(0)];
    assert_eq!(gpu.find(&wallets.each_ref(), &rows(&[1]).as_rows()), Ok(vec![]));
    assert_eq!(*LOOK_UPS.lock().unwrap(), [false, true]);
}

#[test]
#[ignore = "needs OpenCL"]
fn long_messages_stay_on_the_cpu() {
    let gpu = rig_with(Options::new(), &[]).gpu;
    let pair = keypair(3);
    for (len, on_cpu) in [(1 << 16, 0), ((1 << 16) + 1, 1)] {
        let message = vec![7; len];
        let claim =
            (schnorr::sign_no_aux_rand(&message, &pair), &message[..], pair.x_only_public_key().0);
        assert_eq!(gpu.verify_schnorr(&[claim]), [Ok(())]);
        assert_eq!((gpu.stats().device_batches, gpu.stats().small_batches), (1, on_cpu));
    }
}

#[test]
#[ignore = "needs OpenCL"]
fn a_wallet_with_many_more_labels_than_the_others_gets_its_own_tile() {
    let gpu = rig_with(Options::new(), &[]).gpu;
    let wallets = [wallet(0), wallet(90), wallet(16), wallet(1)];
    assert_eq!(gpu.find(&wallets.each_ref(), &rows(&[1]).as_rows()), Ok(vec![]));
    assert_eq!(gpu.stats().device_batches, 2);
}
