//! Tests on a real OpenCL queue, with a switch between it and the pool.

mod batching;
mod faults;
mod inputs;
mod opening;
mod secrets;

use std::sync::{Arc, Mutex};

use koblitz::ecdsa::HighS;
use koblitz::hash::sha256;
use koblitz::silent_payments::{Hit, Matcher, Outputs, Rows, ScanKeys, Scanner, Tweaks};
use koblitz::{Keypair, Message, ecdsa};

use crate::fault::DeviceFault;
use crate::host::{
    self,
    queue::{Queue, Unopened},
};
use crate::plan::LaunchPlan;
use crate::{Api, Device, Error, Gpu, Options, Selection};

/// Stands in for `execute`, and usually calls it.
type Tamper = fn(&mut dyn Queue, &LaunchPlan) -> Result<(), DeviceFault>;

/// A call on this many items, which asserts its own result.
type Work = fn(&Gpu, usize);

const HONEST: Tamper = |queue, plan| queue.execute(plan);
const BROKEN: Tamper = |_, _| Err(DeviceFault::driver("out of order"));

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
    fn device(&self) -> Unopened {
        let switch = self.clone();
        host::find(Api::OpenCl).unwrap().remove(0).around(move |queue, plan| {
            let tamper = *switch.0.lock().unwrap();
            tamper(queue, plan)
        })
    }

    /// The same, passed off as a GPU.
    fn gpu(&self) -> Unopened {
        Unopened { device: Device::new(Api::OpenCl, "Card", true, None), ..self.device() }
    }
}

type Warnings = Arc<Mutex<Vec<String>>>;

struct Rig {
    gpu: Gpu,
    switch: Switch,
    warnings: Warnings,
}

/// Opens these as the OpenCL devices of a machine that has no other driver.
fn open(
    options: Options,
    selection: Selection,
    mut devices: Vec<Unopened>,
) -> Result<(Gpu, Warnings), Error> {
    let warnings = Warnings::default();
    let sink = warnings.clone();
    let options = options.on_warning(move |text| sink.lock().unwrap().push(text.into()));
    let find = |api| match api {
        Api::OpenCl => Ok(std::mem::take(&mut devices)),
        _ => Err(format!("there is no {api} driver")),
    };
    Ok((options.open_among(selection, find)?, warnings))
}

/// A device that behaves until it is switched, after these others.
fn rig_with(options: Options, others: &[&Switch]) -> Rig {
    let switch = Switch::new(HONEST);
    let devices = others.iter().chain([&&switch]).map(|switch| switch.device()).collect();
    let (gpu, warnings) = open(options, Selection::Only(Api::OpenCl), devices).unwrap();
    Rig { gpu, switch, warnings }
}

fn rig_after(others: &[&Switch]) -> Rig {
    rig_with(Options::new().batch_items(16), others)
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
    let tweaks = vec![tweak.serialize(); len];
    let offsets = Vec::from_iter(0..=len as u32);
    let rows = Rows::new(Tweaks::Compressed(&tweaks), &offsets, Outputs::Keys(&outputs)).unwrap();
    let expected: Vec<_> = (1..len).step_by(2).map(|row| Hit { row, wallet: 0 }).collect();
    assert_eq!(gpu.find(&[&keys], &rows).unwrap(), expected);
}

fn sign(gpu: &Gpu, len: usize) {
    let pair = keypair(3);
    let message = Message::from([1; 32]);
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
