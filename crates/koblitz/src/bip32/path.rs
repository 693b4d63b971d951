//! Derivation paths.

use core::str::FromStr;

use super::Bip32Error;

const HARDENED: u32 = 1 << 31;

/// One step of a path. As a `u32`, the top bit marks a hardened step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ChildNumber(pub(super) u32);

impl ChildNumber {
    /// A step that a public key can take too. `index` must be below 2^31.
    pub fn normal(index: u32) -> Result<Self, Bip32Error> {
        if index < HARDENED { Ok(Self(index)) } else { Err(Bip32Error::InvalidChildNumber) }
    }

    /// A step that needs the private key. `index` must be below 2^31.
    pub fn hardened(index: u32) -> Result<Self, Bip32Error> {
        Ok(Self(Self::normal(index)?.0 | HARDENED))
    }

    /// Whether the step needs the private key.
    pub fn is_hardened(self) -> bool {
        self.0 >= HARDENED
    }
}

impl From<u32> for ChildNumber {
    fn from(number: u32) -> Self {
        Self(number)
    }
}

impl From<ChildNumber> for u32 {
    fn from(number: ChildNumber) -> Self {
        number.0
    }
}

/// Parses a decimal number, followed by `'`, `h` or `H` if hardened.
impl FromStr for ChildNumber {
    type Err = Bip32Error;

    fn from_str(text: &str) -> Result<Self, Bip32Error> {
        let hardened = text.strip_suffix(['\'', 'h', 'H']);
        let digits = Some(hardened.unwrap_or(text)).filter(|digits| !digits.starts_with('+'));
        match digits.and_then(|digits| digits.parse().ok()) {
            Some(index) if hardened.is_some() => Self::hardened(index),
            Some(index) => Self::normal(index),
            None => Err(Bip32Error::InvalidChildNumber),
        }
    }
}

/// Follows a path such as `m/0h/1` or `0h/1`. `m` and the empty path have no steps.
pub(super) fn follow<K>(
    key: K,
    path: &str,
    derive: fn(&K, ChildNumber) -> Result<K, Bip32Error>,
) -> Result<K, Bip32Error> {
    if matches!(path, "" | "m") {
        return Ok(key);
    }
    let mut steps = path.strip_prefix("m/").unwrap_or(path).split('/');
    steps.try_fold(key, |key, step| derive(&key, step.parse()?))
}
