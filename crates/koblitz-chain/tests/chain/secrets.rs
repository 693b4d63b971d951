//! Reading files that hold keys.

use std::io::{self, Read};

use koblitz_chain::NamedWallet;
use koblitz_chain::internals::read_text;

#[test]
fn a_long_text_is_read_whole_from_a_pipe_and_an_endless_one_is_refused() {
    let text = "0123456789".repeat(1000);
    let (start, rest) = text.as_bytes().split_at(7);
    assert_eq!(*read_text(start.chain(rest)).unwrap(), text);
    assert!(read_text(io::repeat(b' ')).is_err());
}

#[test]
fn half_a_key_in_place_of_a_path_is_not_repeated() {
    let half = "8f".repeat(16);
    let message = NamedWallet::from_file(&half, []).unwrap_err().to_string();
    assert!(message.contains("never as a key") && !message.contains(&half), "{message}");
}
