//! The caller's memory. The `unsafe` functions here need the crate's contract for their pointer.

use std::ffi::c_char;
use std::{ptr, slice};

use crate::status::{Result, Status};

/// Refuses what can be seen to be wrong. An empty buffer may be null.
fn check<T>(start: *const T, count: usize) -> Result {
    if count == 0 {
        Ok(())
    } else if start.is_null() {
        Err(Status::NullPointer)
    } else if !start.is_aligned() || count > isize::MAX as usize / size_of::<T>() {
        Err(Status::InvalidArgument)
    } else {
        Ok(())
    }
}

pub unsafe fn many<'a, T>(start: *const T, count: usize) -> Result<&'a [T]> {
    check(start, count)?;
    // SAFETY: it is aligned and not null, and the caller vouches for the length.
    Ok(if count == 0 { &[] } else { unsafe { slice::from_raw_parts(start, count) } })
}

pub unsafe fn one<'a, T>(item: *const T) -> Result<&'a T> {
    // SAFETY: the contract is passed on.
    Ok(&unsafe { many(item, 1) }?[0])
}

pub unsafe fn bytes<const N: usize>(start: *const u8) -> Result<[u8; N]> {
    // SAFETY: the contract is passed on.
    unsafe { one(start.cast()).copied() }
}

pub unsafe fn free<T>(handle: *mut T) {
    if !handle.is_null() {
        // SAFETY: a live handle came from `Out::handle`.
        drop(unsafe { Box::from_raw(handle) });
    }
}

/// Room for results. It may be uninitialised, so it never becomes a reference.
pub struct Out<T> {
    start: *mut T,
    room: usize,
}

impl<T: Copy> Out<T> {
    pub unsafe fn new(start: *mut T, room: usize) -> Result<Self> {
        check(start, room)?;
        Ok(Self { start, room })
    }

    pub fn write_at(&self, at: usize, items: &[T]) -> Result {
        if at + items.len() > self.room {
            return Err(Status::BufferTooSmall);
        }
        if !items.is_empty() {
            // SAFETY: `new` was promised this room.
            unsafe { ptr::copy(items.as_ptr(), self.start.add(at), items.len()) };
        }
        Ok(())
    }

    pub fn write(&self, items: &[T]) -> Result {
        self.write_at(0, items)
    }
}

impl<T> Out<*mut T> {
    /// A place for a new handle, which holds null until `give`.
    pub unsafe fn handle(place: *mut *mut T) -> Result<Self> {
        // SAFETY: the contract is passed on.
        let place = unsafe { Self::new(place, 1) }?;
        place.write(&[ptr::null_mut()])?;
        Ok(place)
    }

    pub fn give(self, value: T) -> Result {
        self.write(&[Box::into_raw(Box::new(value))])
    }
}

impl Out<c_char> {
    pub fn write_text(&self, text: &str) -> Result {
        self.write(&text.bytes().chain([0]).map(|byte| byte as c_char).collect::<Vec<_>>())
    }
}
