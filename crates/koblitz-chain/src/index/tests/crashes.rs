//! Whatever stops a writer, the index is at a commit, and the next run ends as an unbroken one.

use std::env;
use std::process::{Command, Stdio};
use std::time::Instant;

use super::fault::{self, Fault};
use super::*;

/// Makes an index, fills and merges segments, and then cuts one in two for the reorg.
fn work(dir: &Path, before: &str, after: &str) -> Result<()> {
    let mut writer = open_tiny(dir)?;
    writer.sizes.segment = 100;
    let job = Job::new().from_height(101).threads(1);
    let before = node_at(before);
    for to in [107, 108, 109, 110] {
        if writer.index().heights().is_none_or(|held| *held.end() < to) {
            writer.sync(&before, &job.clone().to_height(to), quiet)?;
        }
    }
    writer.sync(&node_at(after), &job, quiet)
}

struct Rig {
    before: Replay,
    after: Replay,
}

impl Rig {
    fn new() -> Self {
        let [before, after] = [BeforeReorg, AfterReorg].map(|s| Replay::start(s, Rest::Full));
        Self { before, after }
    }

    fn work(&self, dir: &Path) -> Result<()> {
        work(dir, &self.before.url(), &self.after.url())
    }

    /// This test binary again, as a writer that dies after `steps` changes.
    fn child(&self, dir: &Path, steps: u32) -> Command {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", "index::tests::crashes::a_kill_at_every_step_loses_nothing"]);
        let orders =
            format!("{steps} {} {} {}", self.before.url(), self.after.url(), dir.display());
        command.env("KOBLITZ_TEST_WRITER", orders).stdout(Stdio::null());
        command
    }

    /// Checks what a reader finds, what recovery leaves, and where a second run ends.
    fn assert_recovers(&self, dir: &Path) {
        if Index::is_at(dir) {
            let index = Index::open(dir).unwrap();
            assert!(holds_part_of(&index, BeforeReorg) || holds_part_of(&index, AfterReorg));
        }
        drop(open_tiny(dir).unwrap());
        assert_tidy(dir);
        self.work(dir).unwrap();
        let index = Index::open(dir).unwrap();
        assert_eq!(index.heights(), Some(101..=114));
        assert!(holds_part_of(&index, AfterReorg));
        assert_tidy(dir);
    }
}

#[test]
fn a_kill_at_every_step_loses_nothing() {
    if let Ok(orders) = env::var("KOBLITZ_TEST_WRITER") {
        let [steps, before, after, dir] = orders.splitn(4, ' ').collect::<Vec<_>>()[..] else {
            panic!()
        };
        fault::plan(Fault::Kill, steps.parse().unwrap());
        return work(Path::new(dir), before, after).unwrap();
    }
    let rig = Rig::new();
    for steps in fault::steps() {
        let dir = TempDir::new().unwrap();
        let status = rig.child(dir.path(), steps).status().unwrap();
        if status.success() {
            let retired = files_in(&dir, "retired").len();
            return assert!(steps > 100 && retired >= 8, "{steps} steps, {retired} retired");
        }
        assert_eq!(status.code(), Some(fault::KILLED));
        rig.assert_recovers(dir.path());
    }
}

#[test]
fn kills_at_random_moments_lose_nothing() {
    let rig = Rig::new();
    let mut random = 0x2545_f491_4f6c_dd1d_u64;
    let start = Instant::now();
    assert!(rig.child(TempDir::new().unwrap().path(), u32::MAX).status().unwrap().success());
    let unbroken = start.elapsed();
    for _ in 0..12 {
        let dir = TempDir::new().unwrap();
        // The second and third kills also hit the recovery from the first.
        for _ in 0..3 {
            random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let mut child = rig.child(dir.path(), u32::MAX).spawn().unwrap();
            std::thread::sleep(unbroken * (random >> 56) as u32 / 400);
            child.kill().unwrap();
            assert!(matches!(child.wait().unwrap().code(), None | Some(0)));
        }
        rig.assert_recovers(dir.path());
    }
}

#[test]
fn a_full_disk_at_every_step_is_an_error_and_loses_nothing() {
    let rig = Rig::new();
    for steps in fault::steps() {
        let dir = TempDir::new().unwrap();
        fault::plan(Fault::FullDisk, steps);
        let result = rig.work(dir.path());
        fault::clear();
        if result.is_ok() {
            return assert!(steps > 100);
        }
        let full = ErrorKind::Io(std::io::ErrorKind::StorageFull);
        assert_fails(result, full, &dir.path().display().to_string());
        rig.assert_recovers(dir.path());
    }
}

#[test]
fn a_writer_tidies_up_and_carries_on_after_a_failed_write() {
    let rig = Rig::new();
    for steps in 0.. {
        let (dir, mut writer) = new_index();
        writer.sync(&node_at(&rig.before.url()), &Job::new().from_height(105), quiet).unwrap();
        fault::plan(Fault::Error, steps);
        let result = sync(&mut writer, &rig.after);
        fault::clear();
        assert_tidy(&dir);
        sync(&mut writer, &rig.after).unwrap();
        assert_eq!(writer.index().heights(), Some(105..=114));
        assert!(holds_part_of(&Index::open(&dir).unwrap(), AfterReorg));
        if result.is_ok() {
            return assert!(steps > 20);
        }
    }
}
