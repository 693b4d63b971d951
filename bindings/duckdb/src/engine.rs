//! The hardware behind a `backend` argument.

use std::io::Write;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use koblitz::ecdsa::{self, HighS};
use koblitz::silent_payments::{Matcher, Scanner};
use koblitz::{Error, Message, PublicKey, XOnlyPublicKey, batch, schnorr};
use koblitz_gpu::{Gpu, Hardware, Selection};

use crate::Result;

type Verdicts = Vec<std::result::Result<(), Error>>;

pub enum Engine {
    Cpu(Scanner),
    Gpu(Arc<Gpu>),
}

impl Engine {
    /// `auto` is the CPU, so that a key reaches a GPU only on request.
    pub fn cpu_by_default(name: &[u8]) -> Result<Self> {
        match String::from_utf8_lossy(name).parse::<Hardware>().map_err(|e| e.to_string())? {
            Hardware::Gpu(selection) => open(selection).map(Self::Gpu).map_err(|e| e.to_string()),
            hardware => Ok(Self::Cpu(Scanner::new(hardware.backend()))),
        }
    }

    /// `auto` is a GPU if there is a working one.
    pub fn gpu_by_default(name: &[u8]) -> Result<Self> {
        static BEST: OnceLock<Option<Arc<Gpu>>> = OnceLock::new();
        let best = || {
            let warn_if_present = |error: &koblitz_gpu::Error| {
                if !matches!(error, koblitz_gpu::Error::Missing { .. }) {
                    _ = writeln!(std::io::stderr(), "warning: koblitz uses the CPU: {error}");
                }
            };
            open(Selection::Best).inspect_err(warn_if_present).ok()
        };
        if name == b"auto"
            && let Some(gpu) = BEST.get_or_init(best)
        {
            return Ok(Self::Gpu(gpu.clone()));
        }
        Self::cpu_by_default(name)
    }

    /// Frigate takes anything that starts with `cpu` for "no GPU".
    pub fn describe(&self) -> String {
        match self {
            Self::Cpu(scanner) => format!("cpu ({})", scanner.backend()),
            Self::Gpu(gpu) => gpu.to_string(),
        }
    }

    pub fn matcher(&self) -> &dyn Matcher {
        match self {
            Self::Cpu(scanner) => scanner,
            Self::Gpu(gpu) => &**gpu,
        }
    }

    pub fn verify_ecdsa(
        &self,
        items: &[(ecdsa::Signature, Message, PublicKey)],
        high_s: HighS,
    ) -> Verdicts {
        match self {
            Self::Cpu(scanner) => batch::verify_ecdsa(scanner.backend(), items, high_s),
            Self::Gpu(gpu) => gpu.verify_ecdsa(items, high_s),
        }
    }

    pub fn verify_schnorr(
        &self,
        items: &[(schnorr::Signature, &[u8], XOnlyPublicKey)],
    ) -> Verdicts {
        match self {
            Self::Cpu(scanner) => batch::verify_schnorr(scanner.backend(), items),
            Self::Gpu(gpu) => gpu.verify_schnorr(items),
        }
    }
}

/// Opening takes seconds, so devices stay open for the life of the process.
fn open(selection: Selection) -> std::result::Result<Arc<Gpu>, koblitz_gpu::Error> {
    static OPENED: Mutex<Vec<(Selection, Arc<Gpu>)>> = Mutex::new(Vec::new());
    let mut opened = OPENED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, gpu)) = opened.iter().find(|entry| entry.0 == selection) {
        return Ok(gpu.clone());
    }
    let gpu = Arc::new(Gpu::open(selection)?);
    opened.push((selection, gpu.clone()));
    Ok(gpu)
}

#[cfg(test)]
mod tests {
    use koblitz::SecretKey;
    use koblitz::silent_payments::{Outputs, RowsBuf, ScanKeys};

    use super::*;

    #[test]
    #[ignore = "needs OpenCL"]
    fn a_named_device_gets_the_rows() {
        let engine = Engine::cpu_by_default(b"opencl").unwrap();
        let secret = SecretKey::from_secret_bytes([7; 32]).unwrap();
        let keys = ScanKeys::new(&secret, &secret.public_key(), &[]);
        let mut rows = RowsBuf::new();
        rows.push(&secret.public_key().serialize(), Outputs::Prefixes(&[1]));
        assert_eq!(engine.matcher().find(&[&keys], &rows.as_rows()), Ok(vec![]));
        assert!(matches!(engine, Engine::Gpu(gpu) if gpu.stats().device_batches == 1));
    }
}
