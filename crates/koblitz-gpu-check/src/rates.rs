//! The rate of each operation, with the settings that the device opened with.

use koblitz_gpu::Gpu;

use crate::outcome::Outcome;
use crate::report::Recorder;
use crate::timer::Timer;
use crate::workloads::{Form, Scan, SignatureCall, Signatures};

const SCANS: [(&str, Form); 5] = [
    ("Scan rows: no label", Form { labels: 0, ..Form::USUAL }),
    ("Scan rows: 1 label", Form::USUAL),
    ("Scan rows: 10 labels", Form { labels: 10, ..Form::USUAL }),
    ("Scan rows: 1 label, compressed tweaks", Form { compressed: true, ..Form::USUAL }),
    (
        "Scan rows: 100,000 labels, whole keys",
        Form { labels: 100_000, whole_keys: true, ..Form::USUAL },
    ),
];

const SIGNATURES: [(&str, SignatureCall); 4] = [
    ("ECDSA verifications", Signatures::verify_ecdsa),
    ("ECDSA signatures, each verified", Signatures::sign_ecdsa),
    ("Schnorr verifications", Signatures::verify_schnorr),
    ("Schnorr signatures, each verified", Signatures::sign_schnorr),
];

pub fn run(gpu: &Gpu, timer: &Timer, recorder: &mut Recorder) -> Outcome {
    recorder.table("Millions a second, with transfers")?;
    for (name, form) in SCANS {
        let mut scan = Scan::new(form);
        recorder.row(name, timer.rate(form.row_bytes(), |count| scan.call(gpu, count))?)?;
    }
    let signatures = Signatures::new();
    for (name, call) in SIGNATURES {
        let figure = timer.rate(Signatures::ITEM_BYTES, |count| call(&signatures, gpu, count))?;
        recorder.row(name, figure)?;
    }
    Ok(())
}
