//! Faults injected between the pool and a real OpenCL queue.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use koblitz::ecdsa::HighS;
use koblitz::hash::sha256;
use koblitz::silent_payments::{Hit, Matcher, Outputs, Rows, ScanKeys, Scanner, Tweaks};
use koblitz::{Keypair, Message, ecdsa};

use crate::abi::{Kernel, STATUS_INVALID, STATUS_NO, STATUS_YES};
use crate::error::Fault;
use crate::host::{self, Found, Queue};
use crate::plan::{Layout, Plan};
use crate::{Api, Error, Gpu, Options, self_test};

/// Stands in for `execute`, and usually calls it.
type Tamper = fn(&mut dyn Queue, &Plan) -> Result<(), Fault>;

/// A call on this many items, which asserts its own result.
type Work = fn(&Gpu, usize);

const HONEST: Tamper = |queue, plan| queue.execute(plan);
const BROKEN: Tamper = |_, _| Err(Fault::driver("out of order"));

#[derive(Clone)]
struct Switch(Arc<Mutex<Tamper>>);

impl Switch {
    fn new(tamper: Tamper) -> Self {
        Self(Arc::new(Mutex::new(tamper)))
    }

    fn set(&self, tamper: Tamper) {
        *self.0.lock().unwrap() = tamper;
    }

    /// An OpenCL device whose queues obey this switch.
    fn device(&self) -> Found {
        let Found { device, open } = host::find(Api::OpenCl).unwrap().remove(0);
        let switch = self.clone();
        let open = move |count| {
            let wrap = |queue| Box::new(Tampered(queue, switch.clone())) as _;
            Ok(open(count)?.into_iter().map(wrap).collect())
        };
        Found { device, open: Box::new(open) }
    }
}

struct Tampered(Box<dyn Queue>, Switch);

impl Queue for Tampered {
    fn reserve(&mut self, staging: usize, device: usize) -> Result<(), Fault> {
        self.0.reserve(staging, device)
    }

    fn staging(&mut self) -> &mut [u32] {
        self.0.staging()
    }

    fn execute(&mut self, plan: &Plan) -> Result<(), Fault> {
        let tamper = *self.1.0.lock().unwrap();
        tamper(&mut *self.0, plan)
    }

    fn wipe(&mut self, words: usize) -> Result<(), Fault> {
        self.0.wipe(words)
    }
}

struct Rig {
    gpu: Gpu,
    switch: Switch,
    warnings: Arc<Mutex<Vec<String>>>,
}

/// A device that behaves until it is switched, after these others.
fn rig_after(others: &[&Switch]) -> Rig {
    let (switch, warnings) = (Switch::new(HONEST), Arc::new(Mutex::new(vec![])));
    let sink = warnings.clone();
    let options = Options::new().on_warning(move |text| sink.lock().unwrap().push(text.into()));
    let devices = others.iter().chain([&&switch]).map(|switch| switch.device()).collect();
    Rig { gpu: options.batch_items(16).open_first(vec![devices], 0).unwrap(), switch, warnings }
}

fn rig() -> Rig {
    rig_after(&[])
}

fn keypair(seed: usize) -> Keypair {
    Keypair::from_secret_bytes(sha256(&seed.to_be_bytes())).unwrap()
}

/// Scans rows of which the odd ones pay, and requires exactly those.
fn scan(gpu: &Gpu, len: usize) {
    let keys = ScanKeys::new(&keypair(0).secret_key(), &keypair(1).public_key(), &[]);
    let tweak = keypair(2).public_key();
    let paid = Scanner::default().expected_outputs(&keys, &tweak, 0)[0].unwrap();
    let outputs: Vec<_> = (0..len).map(|row| [[0; 32], paid][row % 2]).collect();
    let (tweaks, offsets) = (vec![tweak.serialize(); len], Vec::from_iter(0..=len as u32));
    let rows = Rows::new(Tweaks::Compressed(&tweaks), &offsets, Outputs::Keys(&outputs)).unwrap();
    let expected: Vec<_> = (1..len).step_by(2).map(|row| Hit { row, wallet: 0 }).collect();
    assert_eq!(gpu.find(&[&keys], &rows).unwrap(), expected);
}

fn sign(gpu: &Gpu, len: usize) {
    let (pair, message) = (keypair(3), Message::from([1; 32]));
    let expected = vec![ecdsa::sign(message, &pair.secret_key()); len];
    assert_eq!(gpu.sign_ecdsa(&vec![(message, &pair); len]), expected);
}

/// Verifies signatures of which the even ones are valid.
fn verify(gpu: &Gpu, len: usize) {
    let pair = keypair(3);
    let signature = ecdsa::sign([0; 32], &pair.secret_key());
    let item = |i| (signature, Message::from([i as u8 % 2; 32]), pair.public_key());
    let verdicts = gpu.verify_ecdsa(&Vec::from_iter((0..len).map(item)), HighS::Reject);
    assert!(verdicts.iter().map(Result::is_ok).eq((0..len).map(|i| i % 2 == 0)));
}

fn set_status(queue: &mut dyn Queue, plan: &Plan, item: usize, status: u32) -> Result<(), Fault> {
    queue.execute(plan)?;
    queue.staging()[plan.statuses.start + item] = status;
    Ok(())
}

fn flip_input(queue: &mut dyn Queue, plan: &Plan, word: usize) -> Result<(), Fault> {
    queue.staging()[word] ^= 0x40404040;
    queue.execute(plan)
}

fn signs(plan: &Plan) -> bool {
    plan.launches[0].0 == Kernel::SignNonce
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
        gpu.pool.forgive();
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
fn a_device_that_fails_the_self_test_is_not_used() {
    let lost_carry = Switch::new(|queue, plan| {
        queue.execute(plan)?;
        queue.staging()[plan.results.end - 1] ^= 1;
        Ok(())
    });
    let error = Options::new().open_first(vec![vec![lost_carry.device()]], 0).unwrap_err();
    assert!(matches!(error, Some(Error::Unusable { reason, .. }) if reason.contains("arithmetic")));

    let Rig { gpu, warnings, .. } = rig_after(&[&lost_carry]);
    assert_eq!(gpu.devices().len(), 1);
    assert!(warnings.lock().unwrap()[0].contains("the self-test failed"));
}

#[test]
#[ignore = "needs OpenCL"]
fn small_calls_stay_on_the_cpu_when_there_is_a_least_size() {
    let gpu = Gpu { min_items: 10, ..rig().gpu };
    for len in [9, 10] {
        [scan, sign, verify].iter().for_each(|work| work(&gpu, len));
    }
    let stats = gpu.stats();
    assert_eq!((stats.small_batches, stats.device_batches, stats.fallback_batches), (3, 3, 0));
}

#[test]
#[ignore = "needs OpenCL"]
fn secrets_are_wiped_on_both_sides_even_after_a_failure() {
    static SIZES: Mutex<Vec<(usize, usize)>> = Mutex::new(vec![]);
    let Rig { gpu, switch, .. } = rig();
    // With the other queues on loan, every batch takes the same one.
    let _loans: Vec<_> = (1..gpu.pool.size()).map(|_| gpu.pool.borrow()).collect();
    let succeed: Tamper = |queue, plan| {
        SIZES.lock().unwrap().push((plan.secret_words, plan.words));
        queue.execute(plan)
    };
    let fail: Tamper = |queue, plan| {
        SIZES.lock().unwrap().push((plan.secret_words, plan.words));
        queue.execute(plan).and(Err(Fault::driver("lost")))
    };
    // Verification is public, and shows that this test can see what a batch leaves behind.
    let cases: [(Work, _, _); 4] =
        [(scan, succeed, true), (scan, fail, true), (sign, fail, true), (verify, succeed, false)];
    for (work, tamper, is_secret) in cases {
        gpu.pool.borrow().unwrap().worker().queue.reserve(1 << 16, 1 << 16).unwrap();
        switch.set(tamper);
        work(&gpu, 4);
        switch.set(HONEST);
        let (secret_words, words) = SIZES.lock().unwrap().pop().unwrap();
        let mut loan = gpu.pool.borrow().unwrap();
        let queue = &mut loan.worker().queue;
        let is_blank = |words: &[u32]| words.iter().all(|&word| word == 0);
        assert_eq!(is_blank(&queue.staging()[..secret_words.max(8)]), is_secret);

        // A plan with no launch, whose results are all that memory but the first word.
        queue.execute(&Plan::new(Layout::default(), 1, words - 1, 0)).unwrap();
        assert_eq!(is_blank(&queue.staging()[1..words]), is_secret);
    }
}

#[test]
#[ignore = "needs OpenCL"]
fn arithmetic_agrees_on_words_that_make_carries_run() {
    let number = |seed: u32| {
        let (random, kinds) = (sha256(&seed.to_be_bytes()), sha256(&(!seed).to_be_bytes()));
        let byte = |i: usize| [0, 0xff, 0xff, random[i]][usize::from(kinds[i / 4] % 4)];
        std::array::from_fn(byte)
    };
    let pairs: Vec<_> = (0..20_000).map(|i| [number(2 * i), number(2 * i + 1)]).collect();
    self_test::probe(rig().gpu.pool.borrow().unwrap().worker(), &pairs).unwrap();
}

#[test]
#[ignore = "needs OpenCL"]
fn a_wallet_made_to_cancel_a_known_tweak_does_not_retire_the_device() {
    let (scanner, tweak) = (Scanner::default(), self_test::KEYPAIR.public_key());
    let scan = keypair(0).secret_key();
    let plain = ScanKeys::new(&scan, &tweak, &[]);
    let output = scanner.expected_outputs(&plain, &tweak, 0)[0].unwrap();
    let offset = scanner.resolve(&plain, &tweak, &[output])[0].t_k;
    let spend = Keypair::from_secret_bytes((-offset).to_be_bytes()).unwrap().public_key();

    let (gpu, tweaks) = (rig().gpu, [keypair(2).public_key().serialize()]);
    let rows = Rows::new(Tweaks::Compressed(&tweaks), &[0, 1], Outputs::Prefixes(&[0])).unwrap();
    assert_eq!(gpu.find(&[&ScanKeys::new(&scan, &spend, &[])], &rows), Ok(vec![]));
    assert_eq!((gpu.stats().device_batches, gpu.stats().fallback_batches), (1, 0));
}

#[test]
#[ignore = "needs OpenCL"]
fn lost_nonces_are_not_replaced_by_what_an_earlier_batch_left() {
    let Rig { gpu, switch, warnings } = rig();
    let _loans: Vec<_> = (1..gpu.pool.size()).map(|_| gpu.pool.borrow()).collect();
    verify(&gpu, 14);
    switch.set(|queue, plan| {
        let lossy = Plan { launches: plan.launches[1..].to_vec(), ..plan.clone() };
        queue.execute(&lossy)?;
        let statuses = &queue.staging()[plan.statuses.clone()];
        assert!(statuses.iter().all(|&status| status == crate::abi::STATUS_EXCEPTIONAL));
        Ok(())
    });
    sign(&gpu, 14);
    assert_eq!(warnings.lock().unwrap().len(), 1);
}
