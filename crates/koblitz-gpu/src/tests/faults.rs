//! Devices that go wrong.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;
use crate::abi::{Kernel, STATUS_INVALID, STATUS_NO, STATUS_YES};

fn set_status(
    queue: &mut dyn Queue,
    plan: &LaunchPlan,
    item: usize,
    status: u32,
) -> Result<(), DeviceFault> {
    queue.execute(plan)?;
    queue.staging()[plan.statuses.start + item] = status;
    Ok(())
}

fn flip_input(queue: &mut dyn Queue, plan: &LaunchPlan, word: usize) -> Result<(), DeviceFault> {
    queue.staging()[word] ^= 0x40404040;
    queue.execute(plan)
}

fn signs(plan: &LaunchPlan) -> bool {
    plan.launches[0].kernel == Kernel::SignNonce
}

#[test]
#[ignore = "needs OpenCL"]
fn a_wrong_answer_loses_nothing_and_retires_the_device() {
    let cases: [(Work, Tamper, &str); 11] = [
        (scan, |_, _| Ok(()), "missed a planted match"),
        // The first word holds digits of the scan key.
        (scan, |queue, plan| flip_input(queue, plan, 0), "missed a planted match"),
        (scan, |queue, plan| set_status(queue, plan, 0, STATUS_YES), "a match that is none"),
        (scan, |queue, plan| set_status(queue, plan, 1, 0), "skipped a row"),
        (scan, |queue, plan| set_status(queue, plan, 1, STATUS_INVALID), "refused a valid tweak"),
        (verify, |queue, plan| set_status(queue, plan, 0, STATUS_NO), "rejected a valid"),
        (verify, |queue, plan| set_status(queue, plan, 5, STATUS_YES), "misjudged a planted"),
        (verify, |queue, plan| set_status(queue, plan, 1, 0), "skipped a signature"),
        (sign, |_, _| Ok(()), "malformed signature"),
        (
            sign,
            |queue, plan| {
                if signs(plan) { flip_input(queue, plan, 1) } else { queue.execute(plan) }
            },
            "invalid signature",
        ),
        (
            sign,
            |queue, plan| flip_input(queue, plan, 4 * crate::abi::SIGN_WORDS + 1),
            "signed a planted message wrongly",
        ),
    ];
    let Rig { gpu, switch, warnings } = rig();
    for (turn, (work, tamper, warning)) in (1..).zip(cases) {
        switch.set(HONEST);
        work(&gpu, 4);
        switch.set(tamper);
        work(&gpu, 4);
        switch.set(HONEST);
        work(&gpu, 4);
        let warnings = std::mem::take(&mut *warnings.lock().unwrap());
        assert!(matches!(&warnings[..], [text] if text.contains(warning)), "{warnings:?}");
        assert!(warnings[0].contains("no more work"));
        assert_eq!((gpu.stats().device_batches, gpu.stats().fallback_batches), (turn, 2 * turn));
        gpu.dispatcher.pool.forgive();
    }
}

#[test]
#[ignore = "needs OpenCL"]
fn driver_errors_lose_nothing_and_three_in_a_row_retire_the_device() {
    let Rig { gpu, switch, warnings } = rig();
    for (tamper, counts) in [(BROKEN, (0, 2)), (HONEST, (2, 2)), (BROKEN, (2, 4))] {
        switch.set(tamper);
        scan(&gpu, 14);
        verify(&gpu, 14);
        assert_eq!((gpu.stats().device_batches, gpu.stats().fallback_batches), counts);
    }
    sign(&gpu, 14);
    switch.set(HONEST);
    scan(&gpu, 100);
    assert_eq!((gpu.stats().device_batches, gpu.stats().fallback_batches), (2, 13));
    let warnings = warnings.lock().unwrap();
    assert!(warnings.iter().all(|text| text.contains("(opencl) failed: out of order")));
    assert!(warnings.iter().map(|text| text.contains("no more")).eq((0..5).map(|i| i == 4)));
}

#[test]
#[ignore = "needs OpenCL"]
fn devices_share_the_work_of_many_threads_and_outlive_each_other() {
    static FIRST_DEVICE_BATCHES: AtomicUsize = AtomicUsize::new(0);
    let first = Switch::new(HONEST);
    let Rig { gpu, .. } = rig_after(&[&first]);
    assert_eq!(gpu.to_string(), "opencl (2 devices)");
    first.set(|queue, plan| {
        FIRST_DEVICE_BATCHES.fetch_add(1, Ordering::Relaxed);
        queue.execute(plan)
    });
    let crowd = || {
        std::thread::scope(|scope| {
            for _ in 0..10 {
                scope.spawn(|| scan(&gpu, 28));
            }
        });
        gpu.stats()
    };
    assert_eq!(crowd().device_batches, 20);
    assert!((1..20).contains(&FIRST_DEVICE_BATCHES.load(Ordering::Relaxed)));

    first.set(|_, _| Ok(()));
    let stats = crowd();
    assert!((1..=4).contains(&stats.fallback_batches), "{stats:?}");
    assert_eq!(crowd().device_batches, stats.device_batches + 20);
}

#[test]
#[ignore = "needs OpenCL"]
fn a_lack_of_memory_never_retires_the_device() {
    let Rig { gpu, switch, warnings } = rig();
    switch.set(|_, _| Err(DeviceFault::NoRoom));
    (0..5).for_each(|_| scan(&gpu, 4));
    switch.set(HONEST);
    scan(&gpu, 4);
    assert_eq!((gpu.stats().device_batches, gpu.stats().fallback_batches), (1, 5));
    assert!(warnings.lock().unwrap().iter().all(|text| text.ends_with("redoes the batch")));

    // The real driver's refusal counts as one, and leaves the queue usable.
    let _loans = Vec::from_iter((1..4).map(|_| gpu.dispatcher.pool.borrow()));
    let refusal = gpu.dispatcher.pool.borrow().unwrap().worker().queue.reserve(1, 1 << 45);
    assert!(matches!(refusal, Err(DeviceFault::NoRoom)));
    scan(&gpu, 4);
    assert_eq!(gpu.stats().device_batches, 2);
}

#[test]
#[ignore = "needs OpenCL"]
fn each_planted_item_is_checked_and_a_high_s_is_refused() {
    let cases: [(Work, Tamper, &str); 3] = [
        (scan, |queue, plan| set_status(queue, plan, 5, STATUS_NO), "missed a planted match"),
        (verify, |queue, plan| set_status(queue, plan, 4, STATUS_NO), "misjudged a planted"),
        (
            sign,
            |queue, plan| {
                queue.execute(plan)?;
                if signs(plan) {
                    // The other s is valid too, but is not the CPU's.
                    let s: &mut [u8] = bytemuck::cast_slice_mut(
                        &mut queue.staging()[plan.results.start + 8..][..8],
                    );
                    let low = koblitz::Scalar::from_be_bytes_reduced(s.try_into().unwrap());
                    s.copy_from_slice(&(-low).to_be_bytes());
                }
                Ok(())
            },
            "malformed signature",
        ),
    ];
    let Rig { gpu, switch, warnings } = rig();
    for (work, tamper, warning) in cases {
        switch.set(tamper);
        work(&gpu, 4);
        assert!(warnings.lock().unwrap().pop().unwrap().contains(warning));
        gpu.dispatcher.pool.forgive();
    }
}

#[test]
#[ignore = "needs OpenCL"]
fn a_damaged_last_label_shows_on_the_planted_row() {
    let labels = [keypair(4).public_key(), keypair(5).public_key()];
    let keys = ScanKeys::new(&keypair(0).secret_key(), &keypair(1).public_key(), &labels);
    let tweaks = [keypair(2).public_key().serialize()];
    let rows = Rows::new(Tweaks::Compressed(&tweaks), &[0, 0], Outputs::Keys(&[])).unwrap();
    let Rig { gpu, switch, warnings } = rig();
    switch.set(|queue, plan| flip_input(queue, plan, crate::abi::WALLET_WORDS + 16));
    assert_eq!(gpu.find(&[&keys], &rows), Ok(vec![]));
    assert!(warnings.lock().unwrap()[0].contains("missed a planted match"));
}

#[test]
#[ignore = "needs OpenCL"]
fn a_late_success_does_not_bring_a_retired_device_back() {
    let Rig { gpu, .. } = rig();
    let pool = &gpu.dispatcher.pool;
    assert!(pool.record(0, Some(&DeviceFault::Wrong("wrong"))));
    assert!(!pool.record(0, None) && pool.borrow().is_none());
}

#[test]
#[ignore = "needs OpenCL"]
fn a_factor_of_zero_is_left_to_the_cpu() {
    let Rig { gpu, switch, .. } = rig();
    // The first record starts with r, which makes the key's factor.
    switch.set(|queue, plan| {
        queue.staging()[..8].fill(0);
        queue.execute(plan)
    });
    verify(&gpu, 4);
    assert_eq!((gpu.stats().deferred_items, gpu.stats().fallback_batches), (1, 0));
}
