//! Calls every entry point that takes a secret, with the secret marked as undefined memory.
//! Valgrind or MemorySanitizer then reports each branch and address that depends on it.
//!
//! `taint BACKEND` runs the cases. `taint BACKEND branch` and `taint BACKEND address` leak on
//! purpose, and the tracker must object. `.ci/run valgrind msan` builds and runs all of them.

mod batch;
#[cfg(not(target_arch = "wasm32"))]
mod drop_in;
mod secrets;
mod silent_payments;
mod single;
// MemorySanitizer loses secrets in base 58's carries. Valgrind sees all of this code, which no back
// end changes.
#[cfg_attr(any(feature = "msan", target_arch = "wasm32"), expect(dead_code))]
mod text;
mod tracker;

use std::hint::black_box;
use std::process::ExitCode;

use koblitz::Backend;

type Case = (&'static str, fn(Backend));

const CASES: &[Case] = &[
    ("keys", single::keys),
    ("key tweaks", single::tweaks),
    ("arithmetic", single::arithmetic),
    ("hashes", single::hashes),
    ("ECDSA", single::ecdsa),
    ("Schnorr", single::schnorr),
    ("signing context", single::context),
    ("ECDH", single::ecdh),
    ("ElligatorSwift", single::ellswift),
    ("MuSig2", single::musig),
    ("DLEQ", single::dleq),
    ("BIP-32", single::bip32),
    #[cfg(not(feature = "msan"))]
    ("hex", text::hex),
    // Printing checks each character's top bit, which is public. V8 does that by a signed comparison,
    // for which valgrind wants all eight.
    #[cfg(not(any(feature = "msan", target_arch = "wasm32")))]
    ("xprv text", text::xprv),
    #[cfg(not(feature = "msan"))]
    ("descriptors", text::descriptors),
    #[cfg(not(target_arch = "wasm32"))]
    ("the drop-in for libsecp256k1", drop_in::all),
    ("batch key creation", batch::keys),
    ("batch signing", batch::signing),
    ("batch ECDH", batch::ecdh),
    ("sending and spending", silent_payments::send_and_spend),
    ("scan, one wallet", silent_payments::one_wallet),
    ("scan, many wallets", silent_payments::many_wallets),
    ("scan, many labels", silent_payments::many_labels),
];

/// A secret that has been through the back end's kernels, so that finding a leak of it proves that
/// the tracker follows them.
fn product(backend: Backend) -> u8 {
    let item = (secrets::public_key(0), &secrets::key(1));
    koblitz::batch::shared_secret_points(backend, &vec![item; backend.lanes()])[0][31]
}

fn main() -> ExitCode {
    let arguments = tracker::arguments();
    let usage = || {
        eprintln!("usage: taint BACKEND [branch|address]");
        ExitCode::from(2)
    };
    let Some((name, plant)) = arguments.split_first() else { return usage() };
    // Trackers hide CPU features. Naming the back end rules out a silent fallback.
    let backend: Backend = name.parse().unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(backend.name(), name);
    if !(cfg!(koblitz_taint) && tracker::is_secret(&secrets::bytes(0))) {
        eprintln!("this needs a tracker and `--cfg koblitz_taint`: use `.ci/run valgrind msan`");
        return ExitCode::from(2);
    }

    match plant {
        [] => CASES.iter().for_each(|(case, run)| {
            eprintln!("{name}: {case}");
            run(backend);
        }),
        [leak] if leak == "branch" => {
            if product(backend) & 1 == 1 {
                black_box(backend);
            }
        }
        [leak] if leak == "address" => {
            black_box(black_box(&[0u8; 256])[usize::from(product(backend))]);
        }
        _ => return usage(),
    }
    ExitCode::SUCCESS
}
