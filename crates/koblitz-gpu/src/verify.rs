//! Verification. The CPU confirms every rejection, and each batch ends with two known answers.

use std::sync::LazyLock;

use koblitz::ecdsa::{self, HighS};
use koblitz::{Backend, Error, Message, Parity, PublicKey, XOnlyPublicKey, batch, schnorr};

use crate::abi::{
    AddGenerator, COLUMN_K, STATUS_EXCEPTIONAL, STATUS_NO, STATUS_YES, VERIFY_WORDS, VerifyCheck,
    VerifyLoad, VerifyMultiply, VerifyPrepare,
};
use crate::controls::{DIGEST, KEYPAIR};
use crate::dispatch::Dispatcher;
use crate::fault::DeviceFault;
use crate::messages;
use crate::plan::{LaunchPlan, Layout, position, put, put_point};
use crate::worker::{Task, Worker};

type Verdict = Result<(), Error>;
pub type Ecdsa = (ecdsa::Signature, Message, PublicKey);
pub type Schnorr<'a> = (schnorr::Signature, &'a [u8], XOnlyPublicKey);

/// A signature with its message and key.
pub trait Claim: Copy + Sync {
    const IS_ECDSA: bool;

    /// A valid one and an invalid one.
    fn controls() -> [Self; 2];
    /// Writes all of a record but the place of its message.
    fn write(&self, record: &mut [u32]);
    fn message(&self) -> Option<&[u8]>;
    fn on_cpu(cpu: Backend, items: &[Self]) -> Vec<Verdict>;
}

/// A high s passes here; `verify_ecdsa` applies the caller's rule afterwards.
impl Claim for Ecdsa {
    const IS_ECDSA: bool = true;

    fn controls() -> [Self; 2] {
        static SIGNATURE: LazyLock<ecdsa::Signature> =
            LazyLock::new(|| ecdsa::sign(DIGEST, &KEYPAIR.secret_key()));
        [DIGEST, [1; 32]].map(|digest| (*SIGNATURE, digest.into(), KEYPAIR.public_key()))
    }

    fn write(&self, record: &mut [u32]) {
        put(record, &self.0.serialize_compact());
        put_point(&mut record[16..], &self.2);
        put(&mut record[32..], &self.1.to_byte_array());
    }

    fn message(&self) -> Option<&[u8]> {
        None
    }

    fn on_cpu(cpu: Backend, items: &[Self]) -> Vec<Verdict> {
        batch::verify_ecdsa(cpu, items, HighS::Accept)
    }
}

impl Claim for Schnorr<'_> {
    const IS_ECDSA: bool = false;

    fn controls() -> [Self; 2] {
        static SIGNATURE: LazyLock<schnorr::Signature> =
            LazyLock::new(|| schnorr::sign_no_aux_rand(&DIGEST, &KEYPAIR));
        [&DIGEST[..], &[]].map(|message| (*SIGNATURE, message, KEYPAIR.x_only_public_key().0))
    }

    fn write(&self, record: &mut [u32]) {
        put(record, self.0.as_byte_array());
        put_point(&mut record[16..], &self.2.public_key(Parity::Even));
    }

    fn message(&self) -> Option<&[u8]> {
        Some(self.1)
    }

    fn on_cpu(cpu: Backend, items: &[Self]) -> Vec<Verdict> {
        batch::verify_schnorr(cpu, items)
    }
}

pub struct Claims<'a, C> {
    pub items: &'a [C],
    pub fits: bool,
}

impl<C: Claim> Task for Claims<'_, C> {
    type Output = Vec<Verdict>;

    fn size(&self) -> Option<usize> {
        self.fits.then_some(self.items.len())
    }

    fn on_device(&self, worker: &mut Worker) -> Result<Vec<Verdict>, DeviceFault> {
        let statuses = statuses(worker, self.items)?;
        let doubted: Vec<_> = (0..statuses.len()).filter(|&i| statuses[i] != STATUS_YES).collect();
        let items: Vec<_> = doubted.iter().map(|&i| self.items[i]).collect();
        let mut verdicts = vec![Ok(()); statuses.len()];
        for (i, verdict) in doubted.into_iter().zip(C::on_cpu(worker.cpu, &items)) {
            match statuses[i] {
                STATUS_EXCEPTIONAL => worker.deferred += 1,
                STATUS_NO => {
                    DeviceFault::unless(verdict.is_err(), "it rejected a valid signature")?
                }
                _ => return Err(DeviceFault::Wrong("it skipped a signature")),
            }
            verdicts[i] = verdict;
        }
        Ok(verdicts)
    }

    fn on_cpu(&self, cpu: Backend) -> Vec<Verdict> {
        C::on_cpu(cpu, self.items)
    }
}

fn statuses<C: Claim>(worker: &mut Worker, items: &[C]) -> Result<Vec<u32>, DeviceFault> {
    let controls = C::controls();
    let all = || items.iter().chain(&controls);
    let count = items.len() + controls.len();
    let mut layout = Layout::default();
    let records = position(&layout.take(count * VERIFY_WORDS));
    let mut free = layout.take(all().map(|item| messages::words(item.message())).sum());

    let mut plan = LaunchPlan::new(layout, count, 0, count);
    let ecdsa = C::IS_ECDSA.into();
    if C::IS_ECDSA {
        plan.launch(count, VerifyLoad { records });
        plan.invert_scalars(count, COLUMN_K);
    }
    plan.launch(count, VerifyPrepare { records, ecdsa });
    plan.launch(count, VerifyMultiply {});
    plan.launch(count, AddGenerator {});
    plan.invert_z(count);
    plan.launch(count, VerifyCheck { records, status: position(&plan.statuses), ecdsa });

    let fill = |memory: &mut [u32]| {
        for (item, at) in all().zip((0..).step_by(VERIFY_WORDS)) {
            item.write(&mut memory[at..]);
            if let Some(message) = item.message() {
                messages::write(memory, &mut free, at + 32, message);
            }
        }
    };
    worker.run(&plan, fill, |statuses, _| {
        let (statuses, controls) = statuses.split_at(items.len());
        DeviceFault::unless(
            controls == [STATUS_YES, STATUS_NO],
            "it misjudged a planted signature",
        )?;
        Ok(statuses.to_vec())
    })
}

pub fn verify<C: Claim>(dispatcher: &Dispatcher, items: &[C]) -> Vec<Verdict> {
    let runs = messages::runs(items, dispatcher.batch_items, C::message).into_iter();
    let batches: Vec<_> =
        runs.map(|run| Claims { items: &items[run.items], fits: run.fits }).collect();
    dispatcher.run_all(&batches).concat()
}
