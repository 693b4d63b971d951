//! An allocator that wipes what is freed, since a module's memory lasts as long as its page.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};

struct Wiping;

#[global_allocator]
static ALLOCATOR: Wiping = Wiping;

// SAFETY: `System` does the work. The default `realloc` copies, and then calls `dealloc`.
unsafe impl GlobalAlloc for Wiping {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: the block is still the caller's, and came from `System` with this layout.
        unsafe {
            start.write_bytes(0, layout.size());
            System.dealloc(std::hint::black_box(start), layout);
        }
    }
}
