//! A descriptor's text with its keys and checksum blanked out, which the parser may branch on.

use alloc::string::String;

use zeroize::Zeroizing;

use crate::{ascii, ct};

/// Longer than any path step, fingerprint or function name, and far shorter than a key.
const MAX_PUBLIC_WORD: usize = 16;
const BLANK: char = 'x';
/// Stands for each byte beyond ASCII, so that offsets are kept. The parser refuses it.
const NOT_ASCII: u8 = 0x7f;

pub(super) struct Outline<'a> {
    original: &'a [u8],
    /// Wiped, because a typo can cut a key into words that are too short to be blanked.
    text: Zeroizing<String>,
}

impl<'a> Outline<'a> {
    pub fn new(original: &'a [u8]) -> Self {
        let mut text = Zeroizing::new(String::with_capacity(original.len()));
        let mut max_public = MAX_PUBLIC_WORD;
        let mut rest = original;
        // Public: punctuation, short words and annotations. No key holds or is any of those.
        let show = |byte: &u8| char::from(ct::declassify(*byte).min(NOT_ASCII));
        while !rest.is_empty() {
            let length = rest.iter().take_while(|&&byte| is_alphanumeric(byte)).count();
            let (word, tail) = rest.split_at(length);
            text.extend(
                word.iter().map(|byte| if length > max_public { BLANK } else { show(byte) }),
            );
            let Some((delimiter, tail)) = tail.split_first() else { break };
            let delimiter = show(delimiter);
            match delimiter {
                '?' => max_public = usize::MAX,
                // The checksum is a linear function of the keys.
                '#' => max_public = 0,
                _ => {}
            }
            text.push(delimiter);
            rest = tail;
        }
        Self { original, text }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Where `part`, which must be a slice of [`text`](Self::text), starts.
    pub fn offset(&self, part: &str) -> usize {
        part.as_ptr().addr() - self.text.as_ptr().addr()
    }

    /// The characters that `part` stands for. They are secret.
    pub fn original(&self, part: &str) -> &'a [u8] {
        &self.original[self.offset(part)..][..part.len()]
    }
}

fn is_alphanumeric(byte: u8) -> bool {
    let mask = ascii::within(byte, b'0', b'9') | ascii::within(byte | 0x20, b'a', b'z');
    // Public: where the punctuation is. Every character of a key gives the same answer.
    ct::reveal(ascii::is_set(mask))
}
