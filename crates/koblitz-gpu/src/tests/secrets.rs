//! What a batch must not leave behind or give away.

use std::sync::atomic::{AtomicUsize, Ordering};

use koblitz::Backend;

use super::*;
use crate::abi::{COLUMN_PX, Kernel};
use crate::plan::Layout;
use crate::worker::Worker;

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

/// A queue that has only staging memory. It fails so many wipes, and counts those that succeed.
struct Stubborn(Vec<u32>, usize, Arc<AtomicUsize>);

impl Queue for Stubborn {
    fn reserve(&mut self, _: usize, _: usize) -> Result<(), DeviceFault> {
        Ok(())
    }

    fn staging(&mut self) -> &mut [u32] {
        &mut self.0
    }

    fn execute(&mut self, _: &LaunchPlan) -> Result<(), DeviceFault> {
        Ok(())
    }

    fn wipe(&mut self, words: usize) -> Result<(), DeviceFault> {
        if self.1 > 0 {
            self.1 -= 1;
            return Err(DeviceFault::driver("busy"));
        }
        self.2.fetch_add(words, Ordering::Relaxed);
        Ok(())
    }
}

#[test]
fn a_failed_wipe_is_an_error_and_is_tried_again_before_the_next_batch_and_on_drop() {
    let public = LaunchPlan::new(Layout::default(), 1, 0, 0);
    let mut secret = public.clone();
    secret.secret_words = 1;
    let wiped = Arc::new(AtomicUsize::new(0));
    let after_a_failure = || {
        let mut worker =
            Worker::new(Box::new(Stubborn(vec![0], 1, wiped.clone())), 0, Backend::best());
        assert!(worker.run(&secret, |_| {}, |_, _| Ok(())).is_err());
        worker
    };
    let is_wiped = |_: &mut [u32]| assert_eq!(wiped.load(Ordering::Relaxed), secret.words);
    after_a_failure().run(&public, is_wiped, |_, _| Ok(())).unwrap();
    drop(after_a_failure());
    assert_eq!(wiped.load(Ordering::Relaxed), 2 * secret.words);
}

#[test]
#[ignore = "needs OpenCL"]
fn no_key_of_a_batch_stays_in_the_staging_memory() {
    static KEY_WORDS: Mutex<Vec<(usize, u32)>> = Mutex::new(vec![]);
    let Rig { gpu, switch, .. } = rig_with(Options::new().queues(1), &[]);
    let assert_wiped = || {
        let mut loan = gpu.dispatcher.pool.borrow().unwrap();
        let staging = loan.worker().queue.staging();
        let words = std::mem::take(&mut *KEY_WORDS.lock().unwrap());
        assert!(words.len() == 3 && words.iter().all(|&(at, word)| word != 0 && staging[at] == 0));
    };
    // Each of the first three records starts with its key. The failure keeps later batches away.
    switch.set(|queue, plan| {
        let signs = plan.launches[0].kernel == Kernel::SignNonce;
        let record = if signs { crate::abi::SIGN_WORDS } else { crate::abi::WALLET_WORDS };
        let starts = [0, record, 2 * record].map(|at| (at, queue.staging()[at]));
        KEY_WORDS.lock().unwrap().extend(starts);
        Err(DeviceFault::NoRoom)
    });
    sign(&gpu, 3);
    assert_wiped();
    let keys = ScanKeys::new(&keypair(0).secret_key(), &keypair(1).public_key(), &[]);
    let tweaks = [keypair(2).public_key().serialize()];
    let rows = Rows::new(Tweaks::Compressed(&tweaks), &[0, 0], Outputs::Keys(&[])).unwrap();
    gpu.find(&[&keys; 3], &rows).unwrap();
    assert_wiped();
}

#[test]
#[ignore = "needs OpenCL"]
fn a_point_off_the_curve_never_meets_the_scan_key() {
    let Rig { gpu, switch, .. } = rig_with(Options::new().queues(1), &[]);
    switch.set(|queue, plan| {
        // The self-test has left room to download the columns, of 32 items each.
        let start = plan.results.end.next_multiple_of(32) + COLUMN_PX as usize * 8 * 32;
        let mut peeking = plan.clone();
        peeking.download.end = start + 1;
        queue.execute(&peeking)?;
        assert_eq!(queue.staging()[start], 0x16f8_1798, "the low word of G's x");
        Ok(())
    });
    let keys = ScanKeys::new(&keypair(0).secret_key(), &keypair(1).public_key(), &[]);
    let rows = Rows::new(Tweaks::Raw(&[[7; 64]]), &[0, 0], Outputs::Keys(&[])).unwrap();
    assert_eq!(gpu.find(&[&keys], &rows.skip_invalid_tweaks()), Ok(vec![]));
    assert_eq!(gpu.stats().device_batches, 1);
}

#[test]
#[ignore = "needs OpenCL"]
fn a_lost_nonce_point_gives_no_s_that_would_tell_the_nonce() {
    let Rig { gpu, switch, warnings } = rig();
    switch.set(|queue, plan| {
        let mut lossy = plan.clone();
        lossy.launches.retain(|launch| launch.kernel != Kernel::MultiplyGenerator);
        queue.execute(&lossy)?;
        assert!(queue.staging()[plan.results.clone()].iter().all(|&word| word == 0));
        Ok(())
    });
    sign(&gpu, 4);
    assert_eq!(warnings.lock().unwrap().len(), 1);
}
