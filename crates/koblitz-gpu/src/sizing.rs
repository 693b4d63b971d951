//! How many items a device gets at once. A GPU that also drives a display is reset if one launch
//! takes about two seconds, and GPUs differ a thousandfold in speed, so each is timed.

use std::time::{Duration, Instant};

use koblitz::silent_payments::{Outputs, Rows, ScanKeys, Tweaks};

use crate::controls::KEYPAIR;
use crate::device::Device;
use crate::fault::DeviceFault;
use crate::scan::{Columns, PLANTED_ROWS, Tile, TileWallet};
use crate::worker::{Task, Worker};

/// A full batch must be large enough to leave the CPU.
const FEWEST_ITEMS: usize = 512;
/// About twice the threads that the largest GPUs hold at once.
const MOST_ITEMS: usize = 1 << 17;
/// A CPU behind OpenCL has no watchdog.
const CPU_ITEMS: usize = 1 << 12;
/// Batches stop doubling once one takes this long. That leaves room for sixteen queues of them, or
/// for a device that slows down.
const LONG_ENOUGH: Duration = Duration::from_millis(40);

pub fn batch_items(device: &Device, worker: &mut Worker) -> Result<usize, DeviceFault> {
    if device.is_gpu() { choose(|items| time_scan(worker, items)) } else { Ok(CPU_ITEMS) }
}

fn choose(
    mut time: impl FnMut(usize) -> Result<Duration, DeviceFault>,
) -> Result<usize, DeviceFault> {
    let mut items = FEWEST_ITEMS;
    while items < MOST_ITEMS {
        // One slow run may be a sleeping GPU, an allocation or a busy host.
        let is_long = time(items).and_then(|t| Ok(t >= LONG_ENOUGH && time(items)? >= LONG_ENOUGH));
        match is_long {
            Ok(false) => items *= 2,
            Ok(true) => break,
            // The other queues need their share too.
            Err(DeviceFault::NoRoom) => return Ok(FEWEST_ITEMS.max(items / 8)),
            Err(fault) => return Err(fault),
        }
    }
    Ok(items)
}

fn time_scan(worker: &mut Worker, items: usize) -> Result<Duration, DeviceFault> {
    let point = KEYPAIR.public_key();
    let keys = ScanKeys::new(&KEYPAIR.secret_key(), &point, &[point]);
    let tweaks = vec![Tweaks::raw(&point); items - PLANTED_ROWS];
    let offsets = vec![0; tweaks.len() + 1];
    let rows = Rows::new(Tweaks::Raw(&tweaks), &offsets, Outputs::Prefixes(&[]));
    let rows = rows.map_err(DeviceFault::driver)?;
    let wallets = &[TileWallet::new(&keys, 0)];
    let tile = Tile { wallets, rows, first_row: 0, looks_up: false, columns: Columns::of(&rows) };

    let started = Instant::now();
    DeviceFault::unless(tile.on_device(worker)? == Ok(vec![]), "its scan is wrong")?;
    Ok(started.elapsed())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at_rate(per_second: f64) -> impl Fn(usize) -> Result<Duration, DeviceFault> {
        move |items| Ok(Duration::from_secs_f64(items as f64 / per_second))
    }

    #[test]
    fn a_batch_is_as_large_as_the_device_does_quickly() {
        let sizes = [1e3, 5e4, 1e6, 5e7].map(|rate| choose(at_rate(rate)).unwrap());
        assert_eq!(sizes, [512, 2048, 65_536, 131_072]);
    }

    #[test]
    fn one_slow_run_does_not_shrink_it() {
        let mut is_asleep = true;
        let waking = |_| Ok(Duration::from_secs(std::mem::take(&mut is_asleep).into()));
        assert_eq!(choose(waking).unwrap(), MOST_ITEMS);
    }

    #[test]
    fn little_memory_shrinks_it_and_a_fault_is_reported() {
        let cramped =
            |items| if items < 32_768 { Ok(Duration::ZERO) } else { Err(DeviceFault::NoRoom) };
        assert_eq!(choose(cramped).unwrap(), 4096);
        assert!(choose(|_| Err(DeviceFault::Wrong("wrong"))).is_err());
    }
}
