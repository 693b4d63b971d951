//! Sorting a chunk's rows by their keys, so that each key is prepared once.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};

use subtle::ConstantTimeEq;

use crate::ffi::DataChunk;

/// Bytes that are compared in constant time. Only a hash under a random key picks their bucket.
#[derive(Clone, Copy, Eq)]
pub struct Secret<'a>(pub &'a [u8]);

impl PartialEq for Secret<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0) || self.0.ct_eq(other.0).into()
    }
}

impl Hash for Secret<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

/// Rows with their items, in order.
pub type Members<T> = Vec<(usize, T)>;

/// Each distinct key with its rows. `read` gives a row's key and item, or `None` to leave it out.
pub fn group_rows<K: Copy + Eq + Hash, T>(
    chunk: &DataChunk,
    read: impl Fn(usize) -> Option<(K, T)>,
) -> Vec<(K, Members<T>)> {
    let mut groups: Vec<(K, Members<T>)> = Vec::new();
    let mut places = HashMap::new();
    let mut place = 0;
    for row in chunk.rows() {
        let Some((key, item)) = read(row) else { continue };
        if groups.get(place).is_none_or(|group| group.0 != key) {
            place = *places.entry(key).or_insert(groups.len());
        }
        if place == groups.len() {
            groups.push((key, Vec::new()));
        }
        groups[place].1.push((row, item));
    }
    groups
}
