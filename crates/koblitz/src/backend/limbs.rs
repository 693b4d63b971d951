//! Constant-time integers as little-endian arrays of 64-bit limbs.

pub type U256 = [u64; 4];

/// Parses up to 64 lower- or upper-case hex digits. For constants only: it panics on other text.
pub const fn from_hex(text: &str) -> U256 {
    let text = text.as_bytes();
    let mut limbs = [0; 4];
    let mut i = 0;
    while i < text.len() {
        let digit = (text[text.len() - 1 - i] as char).to_digit(16).expect("a hex digit");
        limbs[i / 16] |= (digit as u64) << (i % 16 * 4);
        i += 1;
    }
    limbs
}

#[inline(always)]
pub fn from_be_bytes(bytes: &[u8; 32]) -> U256 {
    let words = bytes.as_chunks().0;
    [3, 2, 1, 0].map(|i| u64::from_be_bytes(words[i]))
}

#[inline(always)]
pub fn from_le_bytes(bytes: &[u8; 32]) -> U256 {
    let words = bytes.as_chunks().0;
    [0, 1, 2, 3].map(|i| u64::from_le_bytes(words[i]))
}

#[inline(always)]
pub fn to_be_bytes(limbs: &U256) -> [u8; 32] {
    let mut bytes = [0; 32];
    for (word, limb) in bytes.as_chunks_mut().0.iter_mut().zip(limbs.iter().rev()) {
        *word = limb.to_be_bytes();
    }
    bytes
}

/// Limbs `start..start + N` of `a`, with zeros past its end.
#[inline(always)]
pub fn window<const N: usize>(a: &[u64], start: usize) -> [u64; N] {
    core::array::from_fn(|i| a.get(start + i).copied().unwrap_or(0))
}

/// The sum and its carry.
#[inline(always)]
pub fn add<const N: usize>(a: &[u64; N], b: &[u64; N]) -> ([u64; N], bool) {
    #[cfg(all(target_arch = "aarch64", not(koblitz_no_asm)))]
    if N == 4 {
        let (result, wrapped) = super::carry_chains::add(a, b);
        return (window(&result, 0), wrapped);
    }
    let mut sum = [0; N];
    let mut carry = false;
    for i in 0..N {
        (sum[i], carry) = a[i].carrying_add(b[i], carry);
    }
    (sum, carry)
}

/// The difference and its borrow.
#[inline(always)]
pub fn sub<const N: usize>(a: &[u64; N], b: &[u64; N]) -> ([u64; N], bool) {
    #[cfg(all(target_arch = "aarch64", not(koblitz_no_asm)))]
    if N == 4 {
        let (result, wrapped) = super::carry_chains::sub(a, b);
        return (window(&result, 0), wrapped);
    }
    let mut difference = [0; N];
    let mut borrow = false;
    for i in 0..N {
        (difference[i], borrow) = a[i].borrowing_sub(b[i], borrow);
    }
    (difference, borrow)
}

/// The low and high limbs of `a·b + c + d`.
#[inline(always)]
pub fn mul_add_limb(a: u64, b: u64, c: u64, d: u64) -> (u64, u64) {
    // WebAssembly has no wide product, so the compiler would call a slow routine for each.
    if cfg!(target_arch = "wasm32") {
        mul_add_halves(a, b, c, d)
    } else {
        a.carrying_mul_add(b, c, d)
    }
}

/// As [`mul_add_limb`], from 32-bit halves. A product of two plus two more fits a limb.
#[inline(always)]
pub fn mul_add_halves(a: u64, b: u64, c: u64, d: u64) -> (u64, u64) {
    let low = |limb: u64| limb & 0xffff_ffff;
    let bottom = low(a) * low(b) + low(c) + low(d);
    let cross = (a >> 32) * low(b) + (c >> 32) + (bottom >> 32);
    let middle = low(a) * (b >> 32) + (d >> 32) + low(cross);
    (low(bottom) | middle << 32, (a >> 32) * (b >> 32) + (cross >> 32) + (middle >> 32))
}

/// The low `N` limbs of `a·b + c`. `c` must be no longer than `b`.
#[inline(always)]
pub fn mul_add<const N: usize>(a: &[u64], b: &[u64], c: &[u64]) -> [u64; N] {
    debug_assert!(c.len() <= b.len());
    let mut out = window::<N>(c, 0);
    for (i, &a) in a.iter().enumerate() {
        let mut carry = 0;
        for (j, &b) in b.iter().enumerate() {
            if let Some(limb) = out.get_mut(i + j) {
                (*limb, carry) = mul_add_limb(a, b, *limb, carry);
            }
        }
        if let Some(limb) = out.get_mut(i + b.len()) {
            *limb = carry;
        }
    }
    spread(out)
}

/// `a / 2` rounded down, after adding `modulus` if `a`'s lowest bit equals `parity`.
#[inline(always)]
pub fn halve(a: &U256, modulus: &U256, parity: u64) -> U256 {
    let (sum, carry) = add(a, &select(mask(a[0] & 1 == parity), modulus, &[0; 4]));
    let above = [sum[1], sum[2], sum[3], u64::from(carry)];
    core::array::from_fn(|i| sum[i] >> 1 | above[i] << 63)
}

/// `a` where `mask` is all ones, `b` where it is zero.
#[inline(always)]
pub fn select<const N: usize>(mask: u64, a: &[u64; N], b: &[u64; N]) -> [u64; N] {
    core::array::from_fn(|i| b[i] ^ (a[i] ^ b[i]) & mask)
}

/// All ones if `condition` holds, else zero.
#[inline(always)]
pub fn mask(condition: bool) -> u64 {
    #[cfg(all(test, target_arch = "aarch64"))]
    super::steady::probe::record();
    opaque(u64::from(condition).wrapping_neg())
}

/// Hides a mask's origin; otherwise LLVM turns masking back into branches.
#[inline(always)]
pub fn opaque(value: u64) -> u64 {
    #[cfg(all(any(target_arch = "x86_64", target_arch = "aarch64"), not(koblitz_no_asm)))]
    {
        let mut value = value;
        // SAFETY: the template is only a comment, so no instruction runs.
        unsafe {
            core::arch::asm!("/* {0} */", inout(reg) value, options(pure, nomem, nostack, preserves_flags));
        }
        value
    }
    #[cfg(not(all(any(target_arch = "x86_64", target_arch = "aarch64"), not(koblitz_no_asm))))]
    {
        // SAFETY: the pointer comes from a reference to an initialised local.
        spread(unsafe { core::ptr::read_volatile(&value) })
    }
}

/// Returns `value`. MemorySanitizer follows neither carries nor the high half of a product, so in
/// its build this tells the harness that all of `value` is secret if any bit is.
#[inline(always)]
fn spread<T: Copy>(value: T) -> T {
    #[cfg(all(koblitz_taint, koblitz_no_asm))]
    let value = {
        unsafe extern "C" {
            fn koblitz_spread(start: *mut u8, len: usize);
        }
        let mut value = value;
        // SAFETY: the harness only marks the range, which is exactly one local.
        unsafe { koblitz_spread((&raw mut value).cast(), size_of::<T>()) };
        value
    };
    value
}
