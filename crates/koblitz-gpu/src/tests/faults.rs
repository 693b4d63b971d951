//! Devices that go wrong.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;
use crate::abi::{Kernel, STATUS_INVALID, STATUS_NO, STATUS_YES};
use crate::plan::Layout;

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
fn secrets_are_wiped_on_both_sides_even_after_a_failure() {
    static SIZES: Mutex<Vec<(usize, usize)>> = Mutex::new(vec![]);
    let Rig { gpu, switch, .. } = rig();
    // With the other queues on loan, every batch takes the same one.
    let _loans: Vec<_> =
        (1..gpu.dispatcher.pool.size()).map(|_| gpu.dispatcher.pool.borrow()).collect();
    let succeed: Tamper = |queue, plan| {
        SIZES.lock().unwrap().push((plan.secret_words, plan.words));
        queue.execute(plan)
    };
    let fail: Tamper = |queue, plan| {
        SIZES.lock().unwrap().push((plan.secret_words, plan.words));
        queue.execute(plan).and(Err(DeviceFault::driver("lost")))
    };
    // Verification is public, and shows that this test can see what a batch leaves behind.
    let cases: [(Work, _, _); 4] =
        [(scan, succeed, true), (scan, fail, true), (sign, fail, true), (verify, succeed, false)];
    for (work, tamper, is_secret) in cases {
        gpu.dispatcher.pool.borrow().unwrap().worker().queue.reserve(1 << 16, 1 << 16).unwrap();
        switch.set(tamper);
        work(&gpu, 4);
        switch.set(HONEST);
        let (secret_words, words) = SIZES.lock().unwrap().pop().unwrap();
        let mut loan = gpu.dispatcher.pool.borrow().unwrap();
        let queue = &mut loan.worker().queue;
        let is_blank = |words: &[u32]| words.iter().all(|&word| word == 0);
        assert_eq!(is_blank(&queue.staging()[..secret_words.max(8)]), is_secret);

        // A plan with no launch, whose results are all that memory but the first word.
        queue.execute(&LaunchPlan::new(Layout::default(), 1, words - 1, 0)).unwrap();
        assert_eq!(is_blank(&queue.staging()[1..words]), is_secret);
    }
}

#[test]
#[ignore = "needs OpenCL"]
fn lost_nonces_are_not_replaced_by_what_an_earlier_batch_left() {
    let Rig { gpu, switch, warnings } = rig();
    let _loans: Vec<_> =
        (1..gpu.dispatcher.pool.size()).map(|_| gpu.dispatcher.pool.borrow()).collect();
    verify(&gpu, 14);
    switch.set(|queue, plan| {
        let mut lossy = plan.clone();
        lossy.launches.remove(0);
        queue.execute(&lossy)?;
        let statuses = &queue.staging()[plan.statuses.clone()];
        assert!(statuses.iter().all(|&status| status == crate::abi::STATUS_EXCEPTIONAL));
        Ok(())
    });
    sign(&gpu, 14);
    assert_eq!(warnings.lock().unwrap().len(), 1);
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
