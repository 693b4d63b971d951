//! Verification. The CPU confirms every rejection, and each batch ends with two known answers.

use std::sync::LazyLock;

use koblitz::ecdsa::{self, HighS};
use koblitz::{Backend, Error, Message, Parity, PublicKey, XOnlyPublicKey, batch, schnorr};

use crate::abi::{
    COLUMN_K, Kernel, MODE_ECDSA, MODE_SCHNORR, STATUS_EXCEPTIONAL, STATUS_NO, STATUS_YES,
    VERIFY_WORDS,
};
use crate::error::Fault;
use crate::gpu::Batch;
use crate::plan::{Layout, Plan, put, put_point};
use crate::pool::Worker;
use crate::self_test::{DIGEST, KEYPAIR};
use crate::{Gpu, messages};

type Verdict = Result<(), Error>;
pub(crate) type Ecdsa = (ecdsa::Signature, Message, PublicKey);
pub(crate) type Schnorr<'a> = (schnorr::Signature, &'a [u8], XOnlyPublicKey);

/// A signature with its message and key.
pub(crate) trait Claim: Copy + Sync {
    const MODE: u32;

    /// A valid one and an invalid one.
    fn controls() -> [Self; 2];
    /// Writes all of a record but the place of its message.
    fn write(&self, record: &mut [u32]);
    fn message(&self) -> Option<&[u8]>;
    fn on_cpu(cpu: Backend, items: &[Self]) -> Vec<Verdict>;
}

/// A high s passes here; `verify_ecdsa` applies the caller's rule afterwards.
impl Claim for Ecdsa {
    const MODE: u32 = MODE_ECDSA;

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
    const MODE: u32 = MODE_SCHNORR;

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

pub(crate) struct Claims<'a, C> {
    pub items: &'a [C],
    pub fits: bool,
}

impl<C: Claim> Batch for Claims<'_, C> {
    type Output = Vec<Verdict>;

    fn size(&self) -> Option<usize> {
        self.fits.then_some(self.items.len())
    }

    fn on_device(&self, worker: &mut Worker) -> Result<Vec<Verdict>, Fault> {
        let statuses = statuses(worker, self.items)?;
        let doubted: Vec<_> = (0..statuses.len()).filter(|&i| statuses[i] != STATUS_YES).collect();
        let items: Vec<_> = doubted.iter().map(|&i| self.items[i]).collect();
        let mut verdicts = vec![Ok(()); statuses.len()];
        for (i, verdict) in doubted.into_iter().zip(C::on_cpu(worker.cpu, &items)) {
            match statuses[i] {
                STATUS_EXCEPTIONAL => worker.deferred += 1,
                STATUS_NO => Fault::unless(verdict.is_err(), "it rejected a valid signature")?,
                _ => return Err(Fault::Wrong("it skipped a signature")),
            }
            verdicts[i] = verdict;
        }
        Ok(verdicts)
    }

    fn on_cpu(&self, cpu: Backend) -> Vec<Verdict> {
        C::on_cpu(cpu, self.items)
    }
}

fn statuses<C: Claim>(worker: &mut Worker, items: &[C]) -> Result<Vec<u32>, Fault> {
    let controls = C::controls();
    let (all, count) = (|| items.iter().chain(&controls), items.len() + controls.len());
    let mut layout = Layout::default();
    layout.take(count * VERIFY_WORDS);
    let mut free = layout.take(all().map(|item| messages::words(item.message())).sum());

    let mut plan = Plan::new(layout, count, 0, count);
    plan.args.mode = C::MODE;
    if C::MODE == MODE_ECDSA {
        plan.launch(Kernel::VerifyLoad);
        plan.invert(COLUMN_K, MODE_ECDSA);
    }
    plan.launch(Kernel::VerifyPrepare);
    plan.launch(Kernel::Multiply);
    plan.launch(Kernel::AddGenerator);
    plan.invert_z();
    plan.launch(Kernel::VerifyCheck);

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
        Fault::unless(controls == [STATUS_YES, STATUS_NO], "it misjudged a planted signature")?;
        Ok(statuses.to_vec())
    })
}

impl Gpu {
    /// The verdicts of [`batch::verify_ecdsa`].
    pub fn verify_ecdsa(
        &self,
        items: &[(ecdsa::Signature, Message, PublicKey)],
        high_s: HighS,
    ) -> Vec<Result<(), Error>> {
        let mut verdicts = self.verify(items);
        if high_s == HighS::Reject {
            for (verdict, _) in verdicts.iter_mut().zip(items).filter(|(_, i)| !i.0.has_low_s()) {
                *verdict = Err(Error::IncorrectSignature);
            }
        }
        verdicts
    }

    /// The verdicts of [`batch::verify_schnorr`].
    pub fn verify_schnorr(
        &self,
        items: &[(schnorr::Signature, &[u8], XOnlyPublicKey)],
    ) -> Vec<Result<(), Error>> {
        self.verify(items)
    }

    fn verify<C: Claim>(&self, items: &[C]) -> Vec<Verdict> {
        let runs = messages::runs(items, self.batch_items - 2, C::message).into_iter();
        let batches: Vec<_> =
            runs.map(|run| Claims { items: &items[run.items], fits: run.fits }).collect();
        self.run_all(&batches).concat()
    }
}

/// Verifies on a real GPU if there is one, and otherwise on the CPU. It takes no secrets, so it is
/// safe to use without asking. [`Options::verifier`](crate::Options::verifier) makes one.
#[derive(Debug)]
pub struct Verifier {
    pub(crate) gpu: Option<Gpu>,
    pub(crate) cpu: Backend,
}

impl Verifier {
    /// The devices in use. None means the CPU.
    pub fn devices(&self) -> &[crate::Device] {
        self.gpu.as_ref().map_or(&[], Gpu::devices)
    }

    /// The verdicts of [`batch::verify_ecdsa`].
    pub fn verify_ecdsa(
        &self,
        items: &[(ecdsa::Signature, Message, PublicKey)],
        high_s: HighS,
    ) -> Vec<Result<(), Error>> {
        match &self.gpu {
            Some(gpu) => gpu.verify_ecdsa(items, high_s),
            None => batch::verify_ecdsa(self.cpu, items, high_s),
        }
    }

    /// The verdicts of [`batch::verify_schnorr`].
    pub fn verify_schnorr(
        &self,
        items: &[(schnorr::Signature, &[u8], XOnlyPublicKey)],
    ) -> Vec<Result<(), Error>> {
        match &self.gpu {
            Some(gpu) => gpu.verify_schnorr(items),
            None => batch::verify_schnorr(self.cpu, items),
        }
    }
}
