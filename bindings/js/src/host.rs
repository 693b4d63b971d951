//! A call's arguments and results, each a list of byte strings that JavaScript holds.
#![allow(unsafe_code)]

use koblitz::zeroize::Zeroizing;
use koblitz::{PublicKey, SecretKey};

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

#[link(wasm_import_module = "host")]
unsafe extern "C" {
    /// The length of the next argument.
    safe fn peek() -> usize;
    /// Copies the next argument to `start`, and moves on.
    fn read(start: *mut u8);
    /// Adds a result.
    safe fn write(start: *const u8, len: usize);
    /// Milliseconds since a fixed moment.
    pub safe fn now() -> f64;
    /// Makes the call throw this message.
    safe fn fail(start: *const u8, len: usize);
}

/// The next argument, which must not be secret.
pub fn bytes() -> Vec<u8> {
    let mut bytes = vec![0; peek()];
    // SAFETY: the host writes as many bytes as `peek` said.
    unsafe { read(bytes.as_mut_ptr()) };
    bytes
}

pub fn secret_bytes() -> Zeroizing<Vec<u8>> {
    Zeroizing::new(bytes())
}

pub fn array<const N: usize>(what: &str) -> Result<[u8; N]> {
    sized(&secret_bytes(), what)
}

pub fn sized<const N: usize>(bytes: &[u8], what: &str) -> Result<[u8; N]> {
    Ok(bytes.try_into().map_err(|_| format!("{what} must be {N} bytes long"))?)
}

pub fn numbers() -> Vec<u32> {
    bytes().as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

pub fn number() -> u32 {
    numbers()[0]
}

pub fn flag() -> bool {
    number() != 0
}

pub fn text() -> Result<String> {
    Ok(String::from_utf8(bytes())?)
}

pub fn secret_key() -> Result<SecretKey> {
    Ok(SecretKey::from_slice(&secret_bytes())?)
}

pub fn public_key() -> Result<PublicKey> {
    match &secret_bytes()[..] {
        key if key.len() == 32 => Err("this public key needs 33 or 65 bytes, not 32".into()),
        key => Ok(PublicKey::from_slice(key)?),
    }
}

/// A count, and then that many items. An error names the item as `what` and its index.
pub fn list<T>(what: &str, mut item: impl FnMut() -> Result<T>) -> Result<Vec<T>> {
    let placed = |index| item().map_err(|error| format!("{what} {index}: {error}").into());
    (0..number()).map(placed).collect()
}

pub fn give(result: impl AsRef<[u8]>) {
    write(result.as_ref().as_ptr(), result.as_ref().len());
}

pub fn give_numbers(numbers: impl IntoIterator<Item = u32>) {
    give(numbers.into_iter().flat_map(u32::to_le_bytes).collect::<Vec<_>>());
}

pub fn finish(outcome: Result) {
    if let Err(error) = outcome {
        let message = error.to_string();
        fail(message.as_ptr(), message.len());
    }
}
