//! Pinning, pausing and weighing processes. On systems other than Linux these do nothing.
#![allow(unsafe_code)]

use std::process::Child;
use std::time::Duration;

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// While it lives, this thread and all that it starts stay on one core.
pub struct OneCore {
    #[cfg(target_os = "linux")]
    before: libc::cpu_set_t,
}

impl OneCore {
    #[cfg(target_os = "linux")]
    pub fn pin() -> std::io::Result<Self> {
        // SAFETY: a zeroed set is an empty one, and each call is given its set's true size.
        unsafe {
            let mut before = std::mem::zeroed();
            let mut one = std::mem::zeroed();
            libc::CPU_SET(libc::sched_getcpu().max(0) as usize, &mut one);
            let pinned = libc::sched_getaffinity(0, size_of_val(&before), &mut before) == 0
                && libc::sched_setaffinity(0, size_of_val(&one), &one) == 0;
            if pinned { Ok(Self { before }) } else { Err(std::io::Error::last_os_error()) }
        }
    }

    #[cfg(not(target_os = "linux"))]
    pub fn pin() -> std::io::Result<Self> {
        Ok(Self {})
    }
}

#[cfg(target_os = "linux")]
impl Drop for OneCore {
    fn drop(&mut self) {
        // SAFETY: the call is given the set's true size.
        unsafe { libc::sched_setaffinity(0, size_of_val(&self.before), &self.before) };
    }
}

/// Returns once the child has stopped or ended. False if it cannot be paused here.
pub fn pause(_child: &Child) -> bool {
    #[cfg(target_os = "linux")]
    // SAFETY: the child is not reaped, even by this wait, so the id is still its own.
    unsafe {
        let mut info = std::mem::zeroed();
        let events = libc::WSTOPPED | libc::WEXITED;
        libc::kill(_child.id() as i32, libc::SIGSTOP) == 0
            && libc::waitid(libc::P_PID, _child.id(), &mut info, events | libc::WNOWAIT) == 0
    }
    #[cfg(not(target_os = "linux"))]
    false
}

pub fn resume(_child: &Child) {
    #[cfg(target_os = "linux")]
    // SAFETY: the child is not reaped, so the id is still its own.
    unsafe {
        libc::kill(_child.id() as i32, libc::SIGCONT);
    }
}

/// The most bytes that a live child has had resident. (`getrusage` would count ours as its.)
pub fn peak_memory(child: &Child) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(kib.trim().strip_suffix(" kB")?.parse::<u64>().ok()? * 1024)
}

/// The time for which a live child's threads have run.
pub fn processor_time(child: &Child) -> Option<Duration> {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", child.id())).ok()?;
    // Its user and system times are in hundredths of a second.
    let times = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
    let ticks: Option<u64> = times.map(|time| time.parse::<u64>().ok()).sum();
    Some(Duration::from_millis(10 * ticks?))
}
