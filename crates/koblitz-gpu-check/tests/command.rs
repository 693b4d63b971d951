//! The command as a user runs it, on OpenCL.

use std::fs;
use std::path::Path;
use std::process::Command;

/// Whether it succeeded, and what it wrote to standard output and to standard error.
fn check(folder: &Path, args: &[&str], variables: &[(&str, &str)]) -> (bool, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_koblitz-gpu-check"));
    let output =
        command.current_dir(folder).args(args).envs(variables.iter().copied()).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.success(), text(output.stdout), text(output.stderr))
}

#[test]
#[ignore = "needs OpenCL"]
fn a_whole_run_saves_a_report_that_prints_the_same() {
    let folder = tempfile::tempdir().unwrap();
    let small = [("KOBLITZ_GPU_BATCH_ITEMS", " 64\r")];
    let (passed, text, errors) = check(folder.path(), &["opencl", "--milliseconds", "1"], &small);
    assert!(passed && text.matches("\n- ok: ").count() == 11, "{text}{errors}");
    assert!(text.contains("batches of 62 rows") && !text.contains("out of time"), "{text}");
    let source = check(folder.path(), &["source", "opencl"], &[]).1;
    let kernels = source.split("\nKERNEL(").skip(1).map(|rest| rest.split(')').next().unwrap());
    for kernel in kernels.filter(|&kernel| kernel != "probe") {
        assert!(text.contains(&format!("| `{kernel}` ")), "{kernel} was not timed: {text}");
    }
    for row in ["RESIDENT_THREADS=", "BATCH_ITEMS=256", "QUEUES=8", "upload buffers", "all threads"]
    {
        assert!(text.contains(row), "no {row}: {text}");
    }
    assert_eq!(check(folder.path(), &["markdown", "koblitz-gpu-report.json"], &[]).1, text);
}

#[test]
#[ignore = "needs OpenCL"]
fn compiled_programs_are_cached_and_damaged_ones_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let run = |cache| {
        let (passed, text, errors) =
            check(folder.path(), &["test", "opencl"], &[("KOBLITZ_GPU_CACHE", cache)]);
        assert!(passed && errors.is_empty(), "{text}{errors}");
    };
    run("cache");
    let mut files =
        fs::read_dir(folder.path().join("cache")).unwrap().map(|file| file.unwrap().path());
    let program = files.find(|path| path.extension().unwrap() == "bin").unwrap();
    let written = || program.metadata().unwrap().modified().unwrap();
    let first = written();
    run("cache");
    assert_eq!(written(), first, "it was compiled again");

    fs::write(&program, &fs::read(&program).unwrap()[..1000]).unwrap();
    run("cache");
    assert!(program.metadata().unwrap().len() > 1000);
}

#[test]
fn a_failure_is_named_and_stays_in_the_report() {
    let folder = tempfile::tempdir().unwrap();
    let fails = |args: &[&str], variables: &[(&str, &str)], cause: &str| {
        let (passed, _, errors) = check(folder.path(), args, variables);
        assert!(!passed && errors.contains(cause), "{errors}");
    };
    let missing = if cfg!(target_os = "macos") { "cuda" } else { "metal" };
    fails(&[missing], &[], "is not available: ");
    let (passed, text, _) = check(folder.path(), &["markdown", "koblitz-gpu-report.json"], &[]);
    assert!(passed && text.contains("**The run failed:** the back end"), "{text}");

    for value in ["0", "-1", "many", "1,024"] {
        fails(&["test"], &[("KOBLITZ_GPU_QUEUES", value)], "KOBLITZ_GPU_QUEUES must be a positive");
    }
    fails(&["--report", "absent/report.json"], &[], "cannot write absent/report.json");
    fs::write(folder.path().join("other.json"), "{}").unwrap();
    fails(&["markdown", "other.json"], &[], "other.json is no report: missing field");
}

#[test]
fn the_host_is_timed_without_a_device() {
    let folder = tempfile::tempdir().unwrap();
    let args = ["host", "--milliseconds", "2", "--report", "host.json"];
    let (passed, text, errors) = check(folder.path(), &args, &[]);
    assert!(passed && text.contains(" 9216 |"), "{text}{errors}");

    let path = folder.path().join("host.json");
    let mut report: serde_json::Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    report["end"] = serde_json::Value::Null;
    report["host"] = "\u{1b}[2J".into();
    fs::write(path, report.to_string()).unwrap();
    let text = check(folder.path(), &["markdown", "host.json"], &[]).1;
    assert!(text.ends_with("cut off here.**\n") && !text.contains('\u{1b}'), "{text}");
}
