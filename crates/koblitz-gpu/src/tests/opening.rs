//! Choosing, testing, sizing and tuning devices.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use super::*;
use crate::abi::Kernel;

#[test]
#[ignore = "needs OpenCL"]
fn a_device_that_fails_the_self_test_is_not_used() {
    let lost_carry = Switch::new(|queue, plan| {
        queue.execute(plan)?;
        queue.staging()[plan.results.end - 1] ^= 1;
        Ok(())
    });
    let error = open(Options::new(), Selection::Best, vec![lost_carry.gpu()]).unwrap_err();
    assert!(matches!(error, Error::Unusable { reason, .. } if reason.contains("arithmetic")));

    let Rig { gpu, warnings, .. } = rig_after(&[&lost_carry]);
    assert_eq!(gpu.devices().len(), 1);
    assert!(warnings.lock().unwrap()[0].contains("the self-test failed"));
}

#[test]
#[ignore = "needs OpenCL"]
fn small_calls_stay_on_the_cpu_unless_an_api_is_named() {
    let card = vec![Switch::new(HONEST).gpu()];
    let (gpu, _) = open(Options::new().batch_items(600), Selection::Best, card).unwrap();
    for len in [255, 256] {
        [scan, sign, verify].iter().for_each(|work| work(&gpu, len));
    }
    let stats = gpu.stats();
    assert_eq!((stats.small_batches, stats.device_batches, stats.fallback_batches), (3, 3, 0));
}

#[test]
#[ignore = "needs OpenCL"]
fn falling_back_to_a_slower_api_is_said() {
    let warnings = |faster_api, selection| {
        let card = Unopened { faster_api, ..Switch::new(HONEST).gpu() };
        let (_, warnings) = open(Options::new().batch_items(16), selection, vec![card]).unwrap();
        std::mem::take(&mut *warnings.lock().unwrap())
    };
    let expected = "Card (opencl) would be faster on cuda, but there is no cuda driver";
    assert_eq!(warnings(Some(Api::Cuda), Selection::Best), [expected]);
    assert!(warnings(None, Selection::Best).is_empty());
    assert!(warnings(Some(Api::Cuda), Selection::Only(Api::OpenCl)).is_empty());
}

#[test]
#[ignore = "needs OpenCL"]
fn the_slowest_gpu_sets_the_size_of_a_batch() {
    let slow = Switch::new(|queue, plan| {
        std::thread::sleep(Duration::from_millis(50));
        queue.execute(plan)
    });
    let size =
        |device| open(Options::new(), Selection::Only(Api::OpenCl), device).unwrap().0.batch_rows();
    // A CPU is not timed.
    assert_eq!(size(vec![slow.device()]), 4096 - 2);
    let instant = Switch::new(|queue, plan| {
        if plan.statuses.len() < 512 || plan.launches[0].kernel != Kernel::ScanDecode {
            return queue.execute(plan);
        }
        queue.staging()[plan.statuses.clone()].fill(crate::abi::STATUS_NO);
        queue.staging()[plan.statuses.end - 2..][..2].fill(crate::abi::STATUS_YES);
        Ok(())
    });
    assert_eq!(size(vec![instant.gpu(), slow.gpu()]), 512 - 2);
}

#[test]
#[ignore = "needs OpenCL"]
fn resident_threads_are_limited_across_all_queues() {
    static RESIDENT: AtomicUsize = AtomicUsize::new(0);
    static MOST: AtomicUsize = AtomicUsize::new(0);
    let options = Options::new().batch_items(16).queues(3).resident_threads(5);
    let Rig { gpu, switch, .. } = rig_with(options, &[]);
    assert_eq!(gpu.dispatcher.pool.size(), 3);
    switch.set(|queue, plan| {
        let ladders = plan.launches.iter().filter(|launch| launch.kernel == Kernel::ScanMultiply);
        let threads = ladders.map(|launch| launch.threads as usize).sum();
        MOST.fetch_max(RESIDENT.fetch_add(threads, Ordering::SeqCst) + threads, Ordering::SeqCst);
        std::thread::sleep(Duration::from_millis(2 * threads as u64));
        let outcome = queue.execute(plan);
        RESIDENT.fetch_sub(threads, Ordering::SeqCst);
        outcome
    });
    scan(&gpu, 100);
    verify(&gpu, 14);
    assert_eq!(MOST.load(Ordering::SeqCst), 5);
    assert_eq!((gpu.stats().device_batches, gpu.stats().fallback_batches), (9, 0));
}

#[test]
#[ignore = "needs OpenCL"]
fn devices_take_turns() {
    let gpu = rig_after(&[&Switch::new(HONEST)]).gpu;
    let turns = (0..4).map(|_| gpu.dispatcher.pool.borrow().unwrap().worker().device);
    assert!(turns.eq([0, 1, 0, 1]));
}

#[test]
#[ignore = "needs OpenCL"]
fn a_named_api_leaves_its_cpus_out_if_it_has_a_gpu() {
    let both = vec![Switch::new(HONEST).device(), Switch::new(HONEST).gpu()];
    let (gpu, _) =
        open(Options::new().batch_items(16), Selection::Only(Api::OpenCl), both).unwrap();
    assert!(gpu.devices().iter().map(Device::is_gpu).eq([true]));
}

#[test]
#[ignore = "needs OpenCL"]
fn a_device_that_hides_only_real_payments_fails_the_self_test() {
    let blind = Switch::new(|queue, plan| {
        queue.execute(plan)?;
        if plan.launches[0].kernel == Kernel::ScanDecode {
            queue.staging()[plan.statuses.start] = crate::abi::STATUS_NO;
        }
        Ok(())
    });
    let error = open(Options::new(), Selection::Only(Api::OpenCl), vec![blind.device()]);
    assert!(error.unwrap_err().to_string().ends_with("its scan is wrong"));
}
