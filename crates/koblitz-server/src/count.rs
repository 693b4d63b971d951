//! Numbers that threads share.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Clone, Default)]
pub struct Count(Arc<AtomicU64>);

impl Count {
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    pub fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    /// Raises the count for as long as the result lives.
    pub fn hold(&self, amount: usize) -> Held {
        self.add(amount as u64);
        Held(self.clone(), amount as u64)
    }
}

pub struct Held(Count, u64);

impl Drop for Held {
    fn drop(&mut self) {
        self.0.0.fetch_sub(self.1, Relaxed);
    }
}
