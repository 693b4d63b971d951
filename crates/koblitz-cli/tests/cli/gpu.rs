//! The GPU back ends, with OpenCL on whatever device it has.

use crate::support::*;

#[test]
#[ignore = "needs OpenCL"]
fn opencl_finds_the_bundled_payments_without_the_cpu() {
    koblitz("info").ok().prints(&["Devices:\n", "\n  opencl    "]);
    // With many labels the kernels look outputs up, rather than adding each label.
    for options in ["--threads 1", "--threads 16 --labels 1000"] {
        let run = scan(regtest("blocks")).words("--backend opencl").words(options).ok();
        assert_eq!(run.payments(), expected_payments());
        assert!(!run.err.contains("CPU") && !run.err.contains("Ran 0"), "{}", run.err);
        run.says(&["on opencl (", "37 payments"]);
    }
}

#[test]
fn a_missing_gpu_is_refused() {
    let devices = koblitz_gpu::devices();
    let has = |name: &str| match name {
        "gpu" => devices.iter().any(|device| device.is_gpu()),
        _ => devices.iter().any(|device| device.api().to_string() == name),
    };
    for name in koblitz_gpu::Selection::NAMES.iter().filter(|name| !has(name)) {
        let call = scan(regtest("blocks")).words(&format!("--backend {name}"));
        assert_eq!(call.fails(&[&format!("{name} is not available: ")]).out, "");
    }
}

#[test]
fn other_commands_say_that_they_stay_on_the_cpu() {
    let run = tweaks(regtest("blocks")).words("--backend cuda").ok().says(&["runs on the CPU"]);
    assert_eq!(run.out, table());
}
