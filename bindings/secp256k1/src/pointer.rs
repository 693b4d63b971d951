//! The caller's memory, and the checks on arguments.
//!
//! C callers may pass one buffer as input and as output, and outputs may be uninitialised. So
//! values are copied in and out, and a reference is made only for as long as nothing is written.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::{ptr, slice};

/// A `const T *` that is null, or can be read.
#[repr(transparent)]
pub struct In<'a, T>(*const T, PhantomData<&'a T>);

/// A `T *` that is null, or can be written.
#[repr(transparent)]
pub struct Out<'a, T>(*mut T, PhantomData<&'a mut T>);

impl<T> Clone for In<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for In<'_, T> {}

impl<T> Clone for Out<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Out<'_, T> {}

// SAFETY: it only reads, as a shared reference does.
unsafe impl<T: Sync> Sync for In<'_, T> {}

impl<'a, T> In<'a, T> {
    pub(crate) const NULL: Self = Self(ptr::null(), PhantomData);

    pub(crate) const fn new(value: &'a T) -> Self {
        Self(value, PhantomData)
    }

    pub(crate) fn to_slice(items: &'a [T]) -> Self {
        Self(items.as_ptr(), PhantomData)
    }

    pub(crate) fn as_raw(self) -> *const T {
        self.0
    }

    pub(crate) fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// The reference must be gone before any output is written.
    pub(crate) fn get(self) -> Option<&'a T> {
        // SAFETY: it is null, or can be read.
        unsafe { self.0.as_ref() }
    }

    pub(crate) fn read(self) -> Option<T>
    where
        T: Copy,
    {
        self.get().copied()
    }

    /// Empty for null.
    ///
    /// # Safety
    /// `len` is the length that the caller gave with this pointer.
    pub(crate) unsafe fn slice(self, len: usize) -> &'a [T] {
        // SAFETY: it is not null, and the caller vouches for the length.
        if self.is_null() { &[] } else { unsafe { slice::from_raw_parts(self.0, len) } }
    }

    /// # Safety
    /// The interface says that it points at a `U`.
    pub(crate) unsafe fn cast<U>(self) -> In<'a, U> {
        In(self.0.cast(), PhantomData)
    }
}

impl<'a, T> Out<'a, T> {
    pub(crate) const NULL: Self = Self(ptr::null_mut(), PhantomData);

    pub(crate) fn new(value: &'a mut T) -> Self {
        Self(value, PhantomData)
    }

    /// # Safety
    /// It is null, or can be written for `'a`.
    pub(crate) unsafe fn from_raw(pointer: *mut T) -> Self {
        Self(pointer, PhantomData)
    }

    pub(crate) fn as_raw(self) -> *mut T {
        self.0
    }

    pub(crate) fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// For an argument that is input as well.
    pub(crate) fn input(self) -> In<'a, T> {
        In(self.0, PhantomData)
    }

    /// Does nothing for null.
    pub(crate) fn write(self, value: T) {
        if !self.is_null() {
            // SAFETY: it can be written.
            unsafe { self.0.write(value) }
        }
    }

    /// Fills it with zero bytes. Does nothing for null.
    pub(crate) fn clear(self) {
        if !self.is_null() {
            // SAFETY: it can be written, and all outputs are plain C data.
            unsafe { self.0.write_bytes(0, 1) }
        }
    }

    /// Element `index` of an array. Null stays null.
    ///
    /// # Safety
    /// `index` is below the length that the caller gave with this pointer.
    pub(crate) unsafe fn at(self, index: usize) -> Self {
        // SAFETY: it stays within the array.
        if self.is_null() { self } else { Self(unsafe { self.0.add(index) }, PhantomData) }
    }

    /// Empty for null.
    ///
    /// # Safety
    /// `len` is the length that the caller gave, and the elements are input as well.
    pub(crate) unsafe fn slice(self, len: usize) -> &'a mut [T] {
        // SAFETY: it is not null, and the caller vouches for the rest.
        if self.is_null() { &mut [] } else { unsafe { slice::from_raw_parts_mut(self.0, len) } }
    }

    /// # Safety
    /// The interface says that it has room for a `U`.
    pub(crate) unsafe fn cast<U>(self) -> Out<'a, U> {
        Out(self.0.cast(), PhantomData)
    }
}

/// Runs a function's body, and gives C's 1 for success or 0 for failure.
#[inline(always)]
pub fn status(body: impl FnOnce() -> Option<()>) -> c_int {
    body().is_some().into()
}

/// Fails quietly unless the condition holds.
#[inline(always)]
pub fn ensure(condition: bool) -> Option<()> {
    condition.then_some(())
}

/// Reports the first of these arguments that is null, and leaves the function with `None`.
macro_rules! need {
    ($ctx:expr, $($pointer:ident),+) => {$(
        $ctx.check(!$pointer.is_null(), concat!(stringify!($pointer), " != NULL\0"))?;
    )+};
}

/// The same for the elements of a slice of pointers.
macro_rules! need_each {
    ($ctx:expr, $list:ident) => {
        let is_whole = $list.iter().all(|pointer| !pointer.is_null());
        $ctx.check(is_whole, concat!(stringify!($list), "[i] != NULL\0"))?;
    };
}

/// Reports an illegal argument unless the condition holds, and leaves the function with `None`.
/// The message is the condition as libsecp256k1 spells it.
macro_rules! require {
    ($ctx:expr, $condition:expr, $($message:expr),+) => {
        $ctx.check($condition, concat!($($message),+, "\0"))?
    };
}

pub(crate) use {need, need_each, require};
