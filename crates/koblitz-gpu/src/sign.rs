//! Signing. A faulty deterministic signature can reveal its key, so none leaves unverified.

use koblitz::kernel_data::even_secret;
use koblitz::{Backend, Keypair, Message, batch, ecdsa, schnorr};
use zeroize::Zeroizing;

use crate::abi::{
    COLUMN_K, MultiplyGenerator, SIGN_WORDS, STATUS_EXCEPTIONAL, STATUS_YES, SignFinish, SignNonce,
};
use crate::controls::{DIGEST, KEYPAIR};
use crate::dispatch::Dispatcher;
use crate::fault::DeviceFault;
use crate::messages;
use crate::plan::{LaunchPlan, Layout, position, put};
use crate::verify::{Claim, Claims, Ecdsa, Schnorr};
use crate::worker::{Task, Worker};

/// A message and a key.
pub trait Request: Copy + Sync {
    type Signature: Copy + Send + PartialEq;
    type Claim: Claim;

    /// One with a public key, whose signature the CPU makes too. It shows wrong nonces, which
    /// verification would not.
    fn control() -> Self;
    /// Writes all of a record but the place of its message.
    fn write(&self, record: &mut [u32]);
    fn message(&self) -> Option<&[u8]>;
    fn parse(bytes: &[u8]) -> Option<Self::Signature>;
    fn claim(&self, signature: Self::Signature) -> Self::Claim;
    fn on_cpu(cpu: Backend, items: &[Self]) -> Vec<Self::Signature>;
}

impl Request for (Message, &Keypair) {
    type Signature = ecdsa::Signature;
    type Claim = Ecdsa;

    fn control() -> Self {
        (DIGEST.into(), &KEYPAIR)
    }

    fn write(&self, record: &mut [u32]) {
        put(record, &*Zeroizing::new(self.1.to_secret_bytes()));
        put(&mut record[8..], &self.0.to_byte_array());
    }

    fn message(&self) -> Option<&[u8]> {
        None
    }

    fn parse(bytes: &[u8]) -> Option<ecdsa::Signature> {
        ecdsa::Signature::from_compact(bytes).ok().filter(ecdsa::Signature::has_low_s)
    }

    fn claim(&self, signature: ecdsa::Signature) -> Ecdsa {
        (signature, self.0, self.1.public_key())
    }

    fn on_cpu(cpu: Backend, items: &[Self]) -> Vec<ecdsa::Signature> {
        let keys: Vec<_> = items.iter().map(|item| item.1.secret_key()).collect();
        batch::sign_ecdsa(cpu, &items.iter().map(|item| item.0).zip(&keys).collect::<Vec<_>>())
    }
}

impl<'a> Request for (&'a [u8], &Keypair, [u8; 32]) {
    type Signature = schnorr::Signature;
    type Claim = Schnorr<'a>;

    fn control() -> Self {
        (&DIGEST, &KEYPAIR, DIGEST)
    }

    fn write(&self, record: &mut [u32]) {
        put(record, &*Zeroizing::new(even_secret(self.1).to_secret_bytes()));
        put(&mut record[8..], &self.2);
        put(&mut record[16..], &self.1.x_only_public_key().0.to_byte_array());
    }

    fn message(&self) -> Option<&[u8]> {
        Some(self.0)
    }

    fn parse(bytes: &[u8]) -> Option<schnorr::Signature> {
        schnorr::Signature::from_slice(bytes).ok()
    }

    fn claim(&self, signature: schnorr::Signature) -> Schnorr<'a> {
        (signature, self.0, self.1.x_only_public_key().0)
    }

    fn on_cpu(cpu: Backend, items: &[Self]) -> Vec<schnorr::Signature> {
        batch::sign_schnorr(cpu, items)
    }
}

pub struct Requests<'a, R> {
    pub items: &'a [R],
    pub fits: bool,
}

impl<R: Request> Task for Requests<'_, R> {
    type Output = Vec<R::Signature>;

    fn size(&self) -> Option<usize> {
        self.fits.then_some(self.items.len())
    }

    fn on_device(&self, worker: &mut Worker) -> Result<Self::Output, DeviceFault> {
        let signatures = unverified(worker, self.items)?;
        let claims: Vec<_> = self.items.iter().zip(&signatures).map(|(i, &s)| i.claim(s)).collect();
        let verdicts = Claims { items: &claims, fits: true }.on_device(worker)?;
        DeviceFault::unless(verdicts.iter().all(Result::is_ok), "it made an invalid signature")?;
        Ok(signatures)
    }

    fn on_cpu(&self, cpu: Backend) -> Self::Output {
        R::on_cpu(cpu, self.items)
    }
}

fn unverified<R: Request>(
    worker: &mut Worker,
    items: &[R],
) -> Result<Vec<R::Signature>, DeviceFault> {
    let control = [R::control()];
    let cpu = worker.cpu;
    let all = || items.iter().chain(&control);
    let count = items.len() + 1;
    let mut layout = Layout::default();
    let records = position(&layout.take(count * SIGN_WORDS));
    let mut free = layout.take(all().map(|item| messages::words(item.message())).sum());

    let mut plan = LaunchPlan::new(layout, count, 16, count);
    plan.secret_words = plan.results.end;
    // If the store of a nonce were lost, a public number left there would sign and reveal the key.
    plan.starts_blank = true;
    let ecdsa = R::Claim::IS_ECDSA.into();
    plan.launch(count, SignNonce { records, ecdsa });
    plan.launch(count, MultiplyGenerator {});
    plan.invert_z(count);
    if R::Claim::IS_ECDSA {
        plan.invert_scalars(count, COLUMN_K);
    }
    let status = position(&plan.statuses);
    let results = position(&plan.results);
    plan.launch(count, SignFinish { records, status, results, ecdsa });

    let fill = |memory: &mut [u32]| {
        for (item, at) in all().zip((0..).step_by(SIGN_WORDS)) {
            item.write(&mut memory[at..]);
            if let Some(message) = item.message() {
                messages::write(memory, &mut free, at + 24, message);
            }
        }
    };
    let mut deferred = 0;
    let mut signatures = worker.run(&plan, fill, |statuses, results| {
        let mut signatures = Vec::with_capacity(count);
        for ((item, &status), words) in all().zip(statuses).zip(results.chunks(16)) {
            let signature = match status {
                STATUS_YES => R::parse(bytemuck::cast_slice(words)),
                STATUS_EXCEPTIONAL if signatures.len() < items.len() => {
                    deferred += 1;
                    R::on_cpu(cpu, &[*item]).pop()
                }
                _ => None,
            };
            signatures.push(signature.ok_or(DeviceFault::Wrong("it made a malformed signature"))?);
        }
        Ok(signatures)
    })?;
    worker.deferred += deferred;
    let is_right = signatures.pop() == R::on_cpu(cpu, &control).pop();
    DeviceFault::unless(is_right, "it signed a planted message wrongly")?;
    Ok(signatures)
}

pub fn sign<R: Request>(dispatcher: &Dispatcher, items: &[R]) -> Vec<R::Signature> {
    let runs = messages::runs(items, dispatcher.batch_items, R::message).into_iter();
    let batches: Vec<_> =
        runs.map(|run| Requests { items: &items[run.items], fits: run.fits }).collect();
    dispatcher.run_all(&batches).concat()
}
