//! Marks memory as secret or public for the tool that runs this program.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static DECLASSIFIED: AtomicUsize = AtomicUsize::new(0);

/// From here on, `bytes` and all that is computed from them are secret.
pub fn classify(bytes: &mut [u8]) {
    tool::mark(bytes.as_mut_ptr(), bytes.len(), true);
}

/// As [`classify`], for text.
pub fn classify_text(text: &mut str) {
    tool::mark(text.as_mut_ptr(), text.len(), true);
}

/// From here on, `bytes` are public.
pub fn declassify(bytes: &mut [u8]) {
    koblitz_declassify(bytes.as_mut_ptr(), bytes.len());
}

/// Whether any bit of `bytes` is secret. Without a tracker, none is.
pub fn is_secret(bytes: &[u8]) -> bool {
    tool::is_secret(bytes.as_ptr(), bytes.len())
}

/// How many bytes have been in secret values that were then declared public.
pub fn declassified_bytes() -> usize {
    DECLASSIFIED.load(Relaxed)
}

/// The words of the command line. WebAssembly has none, so there the host gives them.
pub fn arguments() -> Vec<String> {
    #[cfg(target_arch = "wasm32")]
    {
        #[link(wasm_import_module = "host")]
        unsafe extern "C" {
            /// The next character, or zero after the last.
            safe fn next_character() -> u8;
        }
        let line = std::iter::repeat_with(|| next_character()).take_while(|&byte| byte != 0);
        line.map(char::from).collect::<String>().split(' ').map(Into::into).collect()
    }
    #[cfg(not(target_arch = "wasm32"))]
    std::env::args().skip(1).collect()
}

/// The hook behind the core's `ct::declassify`.
#[unsafe(no_mangle)]
extern "C" fn koblitz_declassify(start: *mut u8, len: usize) {
    if tool::is_secret(start, len) {
        DECLASSIFIED.fetch_add(len, Relaxed);
    }
    tool::mark(start, len, false);
}

/// The hook behind the core's `limbs::spread`.
#[unsafe(no_mangle)]
extern "C" fn koblitz_spread(start: *mut u8, len: usize) {
    tool::mark(start, len, tool::is_secret(start, len));
}

#[cfg(all(koblitz_taint, feature = "msan"))]
mod tool {
    // These touch only the sanitizer's shadow of the range.
    unsafe extern "C" {
        safe fn __msan_poison(start: *mut u8, len: usize);
        safe fn __msan_unpoison(start: *mut u8, len: usize);
        safe fn __msan_test_shadow(start: *const u8, len: usize) -> isize;
    }

    pub fn mark(start: *mut u8, len: usize, secret: bool) {
        if secret { __msan_poison(start, len) } else { __msan_unpoison(start, len) }
    }

    pub fn is_secret(start: *const u8, len: usize) -> bool {
        __msan_test_shadow(start, len) >= 0
    }
}

#[cfg(not(all(koblitz_taint, feature = "msan")))]
mod tool {
    // The numbers of these requests are fixed by valgrind's `memcheck.h`.
    const MAKE_UNDEFINED: usize = 0x4d43_0001;
    const MAKE_DEFINED: usize = 0x4d43_0002;
    const GET_VALIDITY_BITS: usize = 0x4d43_0008;

    #[cfg(target_arch = "x86_64")]
    fn request(words: [usize; 6]) {
        // SAFETY: on a real CPU the rotations add up to 128 bits, and nothing changes. Valgrind
        // reads `words`, answers in rdx, and writes only to a buffer that the request names.
        unsafe {
            std::arch::asm!(
                "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
                in("rax") words.as_ptr(), out("rdx") _, options(nostack),
            );
        }
    }

    #[cfg(target_arch = "aarch64")]
    fn request(words: [usize; 6]) {
        // SAFETY: as above, with the answer in x3.
        unsafe {
            std::arch::asm!(
                "ror x12, x12, 3", "ror x12, x12, 13", "ror x12, x12, 51", "ror x12, x12, 61",
                "orr x10, x10, x10",
                in("x4") words.as_ptr(), out("x3") _, options(nostack),
            );
        }
    }

    /// Valgrind runs the engine, and `.ci/wasm/taint.mjs` passes the request on to it.
    #[cfg(target_arch = "wasm32")]
    fn request(words: [usize; 6]) {
        #[link(wasm_import_module = "host")]
        unsafe extern "C" {
            fn valgrind(words: *const usize);
        }
        // SAFETY: the host writes only to a buffer that the request names.
        unsafe { valgrind(words.as_ptr()) };
    }

    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "wasm32")))]
    fn request(_: [usize; 6]) {}

    pub fn mark(start: *mut u8, len: usize, secret: bool) {
        request([if secret { MAKE_UNDEFINED } else { MAKE_DEFINED }, start as usize, len, 0, 0, 0]);
    }

    pub fn is_secret(start: *const u8, len: usize) -> bool {
        let mut undefined = vec![0u8; len];
        request([GET_VALIDITY_BITS, start as usize, undefined.as_mut_ptr() as usize, len, 0, 0]);
        undefined.iter().any(|&bits| bits != 0)
    }
}
