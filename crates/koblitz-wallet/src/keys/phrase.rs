//! BIP-39 phrases, as people write them down. No error quotes a word.

use bip39::{Language, Mnemonic};
use koblitz_chain::{Error, ErrorKind, Result};
use unicode_normalization::UnicodeNormalization;
use zeroize::Zeroizing;

/// The longest text that is read as a phrase or a passphrase, in bytes.
const MAX_TEXT: usize = 16_384;
/// The most bytes that NFKD and lower case together make of one.
const MAX_GROWTH: usize = 11;
/// Longer than any word of any list, and shorter than any key.
const MAX_WORD: usize = 40;

pub(super) fn seed(phrase: &str, passphrase: &str) -> Result<Zeroizing<[u8; 64]>> {
    if phrase.len().max(passphrase.len()) > MAX_TEXT {
        let cause = format!("a phrase or a passphrase may have up to {MAX_TEXT} bytes");
        return Err(Error::new(ErrorKind::Limit, cause));
    }
    let mnemonic = parse(&words(phrase)?)?;
    let mut normalized = Zeroizing::new(String::with_capacity(MAX_GROWTH * passphrase.len()));
    normalized.extend(passphrase.nfkd());
    Ok(Zeroizing::new(mnemonic.to_seed_normalized(&normalized)))
}

/// Whether the text is words, and none of the forms of a wallet file.
pub(super) fn looks_like_one(text: &str) -> bool {
    let mut tokens = content(text).flat_map(|line| line.split(is_separator));
    !content(text).any(|line| line.contains(['{', '=']) || line.contains("sp("))
        && tokens.all(|token| token.len() <= MAX_WORD)
}

/// The lines that are no comments. `#1 word` is a numbered word.
fn content(text: &str) -> impl Iterator<Item = &str> {
    let is_comment = |line: &&str| {
        let rest = line.trim_start().strip_prefix('#');
        rest.is_some_and(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    text.trim_start_matches('\u{feff}').split(['\n', '\r']).filter(move |line| !is_comment(line))
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || c.is_ascii_punctuation() || "\u{1a}\u{200b}‘’“”、，".contains(c)
}

/// The words in normal form, with a space after each.
fn words(text: &str) -> Result<Zeroizing<String>> {
    let mut words = Zeroizing::new(String::with_capacity(MAX_GROWTH * text.len() + 1));
    let mut count = 0;
    for token in content(text).flat_map(|line| line.split(is_separator)) {
        let word = token.trim_start_matches(|c: char| c.is_ascii_digit());
        let number = &token[..token.len() - word.len()];
        // Words that were copied from two columns pass the checksum one time in 16.
        if !number.is_empty() && number.parse() != Ok(count + 1) {
            let cause = format!("word {} has another number: write the words in order", count + 1);
            return Err(malformed(cause));
        }
        if !word.is_empty() {
            words.extend(word.chars().flat_map(char::to_lowercase).nfkd().chain([' ']));
            count += 1;
        }
    }
    Ok(words)
}

/// The seed depends on the words alone, so any list that accepts them will do.
fn parse(words: &str) -> Result<Mnemonic> {
    let mut known = 0;
    let mut has_all_words = false;
    for &language in Language::ALL {
        match Mnemonic::parse_in_normalized(language, words) {
            Ok(mnemonic) => return Ok(mnemonic),
            Err(bip39::Error::BadWordCount(count)) => {
                let cause =
                    format!("a phrase has 12, 15, 18, 21 or 24 words, and this has {count}");
                return Err(malformed(cause));
            }
            Err(bip39::Error::UnknownWord(place)) => known = known.max(place),
            Err(_) => has_all_words = true,
        }
    }
    Err(malformed(match has_all_words {
        true => "the phrase's checksum does not match: a word is wrong or out of place".into(),
        false => format!("word {} of the phrase is not in BIP-39's word list", known + 1),
    }))
}

fn malformed(cause: String) -> Error {
    Error::new(ErrorKind::Malformed, cause)
}
