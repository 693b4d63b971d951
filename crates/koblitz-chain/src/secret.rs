//! The one rule for what looks secret in an argument or a path, so that no message repeats it.

/// Half of a key in hex, in case a space or a typo has cut one in two.
const SHORTEST_KEY: usize = 32;
const FEWEST_SEED_WORDS: usize = 12;

/// `message`, with `<hidden>` in place of each part of `given` that may be a secret.
pub fn hide_secrets(message: &str, given: &str) -> String {
    secrets(given).iter().fold(message.into(), |message, part| message.replace(part, "<hidden>"))
}

pub(crate) fn may_be_secret(given: &str) -> bool {
    !secrets(given).is_empty()
}

/// Wider parts come before those inside them.
fn secrets(given: &str) -> Vec<&str> {
    let mut parts = vec![];
    let value = given.rsplit('=').next().unwrap_or(given);
    let is_list = !value.contains(['/', '\\']);
    let words =
        value.split(|c: char| c.is_ascii() && !c.is_ascii_alphabetic() || c.is_whitespace());
    if is_list && words.filter(|word| word.len() >= 3).count() >= FEWEST_SEED_WORDS {
        parts.push(value);
    }

    // All of a descriptor, as its keys may be cut short and its checksum depends on them.
    let starts_a_word = |&start: &usize| !given[..start].ends_with(char::is_alphanumeric);
    if let Some(start) = given.match_indices("sp(").map(|(start, _)| start).find(starts_a_word) {
        parts.push(&given[start..]);
    }

    // `user:password@host`, with or without a scheme. `C:\a@b` is a path.
    let address = given.split_once("://").map_or(given, |(_, rest)| rest);
    if let Some((login, _)) = address.rsplit_once('@')
        && login.contains(':')
        && !matches!(given.as_bytes(), [_, b':', b'\\' | b'/', ..])
    {
        parts.push(login);
    }
    let words = given.split(|c: char| !c.is_ascii_alphanumeric());
    parts.extend(words.filter(|word| word.len() >= SHORTEST_KEY));

    // Hex in groups, as OpenSSL prints a key.
    let groups = given.split(|c: char| !c.is_ascii_hexdigit() && !":- ".contains(c));
    parts.extend(groups.filter(|run| run.bytes().filter(u8::is_ascii_hexdigit).count() >= 64));
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_logins_and_seed_words_are_hidden_and_plain_paths_are_not() {
        let key = "8f".repeat(32);
        let seed = "abandon ".repeat(11) + "about";
        let cases = [
            (format!("scan_key={key}"), "scan_key=<hidden>"),
            (format!("/a/{}.json", &key[1..]), "/a/<hidden>.json"),
            (format!("--wallet=sp({key},02{key})#12345678"), "--wallet=<hidden>"),
            ("http://me:p@ss@node:8332".into(), "http://<hidden>@node:8332"),
            ("http://me:/pass@node".into(), "http://<hidden>@node"),
            ("sp(cut)".into(), "<hidden>"),
            ("1. ábaco, ".repeat(12), "<hidden>"),
            (["8f"; 32].join(":"), "<hidden>"),
            ("me:pass@node".into(), "<hidden>@node"),
            (format!("--seed={seed}"), "--seed=<hidden>"),
        ];
        for (given, shown) in cases {
            assert_eq!(hide_secrets(&given, &given), shown);
        }
        for plain in ["wasp(1).csv", r"C:\me@work\wallet.json", "http://[::1]:8332", "a b c"] {
            assert!(!may_be_secret(plain), "{plain}");
        }
    }
}
