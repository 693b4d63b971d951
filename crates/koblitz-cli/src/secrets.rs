//! Reading phrases and passphrases from files, pipes and the terminal.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use koblitz_chain::internals::read_text;
use koblitz_chain::{Error, ErrorKind, Result};
use koblitz_wallet::Keys;
use zeroize::Zeroizing;

use crate::summary::note;

/// What goes with a phrase.
#[derive(clap::Args)]
pub struct PhraseArgs {
    /// A file with the phrase's passphrase on one line; `-` is standard input
    #[arg(long, value_name = "FILE")]
    passphrase: Option<PathBuf>,
    /// The account of a phrase or a master key [default: 0]
    #[arg(long, value_name = "N")]
    pub account: Option<u32>,
}

impl PhraseArgs {
    /// The keys in a file that must hold a phrase.
    pub fn read_phrase(&self, path: &Path) -> Result<Keys> {
        let (text, passphrase) = self.read(path, "Phrase")?;
        let keys = Keys::from_phrase(&text, passphrase.as_ref().map_or("", |text| text));
        keys.map_err(|error| error.in_file(name(path)))
    }

    /// The keys in a file with a phrase, a master key or a wallet.
    pub fn read_keys(&self, path: &Path) -> Result<Keys> {
        let (text, passphrase) = self.read(path, "Phrase or key")?;
        Keys::parse(&name(path), &text, passphrase.as_ref().map(|text| text.as_str()))
    }

    fn read(&self, path: &Path, prompt: &str) -> Result<(Secret, Option<Secret>)> {
        let is_input = |path: &Path| path == "-";
        if is_input(path)
            && self.passphrase.as_deref().is_some_and(is_input)
            && !io::stdin().is_terminal()
        {
            let cause = "standard input can give the phrase or the passphrase, but not both";
            return Err(Error::new(ErrorKind::Mismatch, cause));
        }
        Ok((read(path, prompt)?, self.passphrase.as_deref().map(passphrase).transpose()?))
    }
}

type Secret = Zeroizing<String>;

pub fn name(path: &Path) -> String {
    if path == "-" { "standard input".into() } else { path.display().to_string() }
}

fn read(path: &Path, prompt: &str) -> Result<Secret> {
    match path == "-" {
        true if io::stdin().is_terminal() => Ok(ask(prompt)?),
        true => read_text(io::stdin()).map_err(|error| error.in_file(name(path))),
        false => {
            // Whatever names no file may be the secret itself, so it is not repeated.
            let cause = format!("cannot open the file with the {}", prompt.to_lowercase());
            let file = File::open(path).map_err(|error| Error::from(error).about(cause))?;
            read_text(file).map_err(|error| error.in_file(name(path)))
        }
    }
}

/// Reads a line without echo, and all further lines that were pasted with it. Left unread, those
/// would reach the shell and its history.
fn ask(prompt: &str) -> io::Result<Secret> {
    let mut lines =
        vec![Secret::new(rpassword::prompt_password(format!("{prompt} (not shown): "))?)];
    while has_more_input()? {
        lines.push(rpassword::read_password()?.into());
    }
    Ok(Vec::from_iter(lines.iter().map(|line| line.as_str())).join("\n").into())
}

#[cfg(unix)]
fn has_more_input() -> io::Result<bool> {
    use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};

    let usual = tcgetattr(io::stdin())?;
    let mut hidden = usual.clone();
    // In its usual mode a terminal does not count a line that has yet to end.
    hidden.local_modes.remove(LocalModes::ECHO | LocalModes::ICANON);
    tcsetattr(io::stdin(), OptionalActions::Now, &hidden)?;
    std::thread::sleep(std::time::Duration::from_millis(150));
    let waiting = rustix::io::ioctl_fionread(io::stdin());
    tcsetattr(io::stdin(), OptionalActions::Now, &usual)?;
    Ok(waiting? > 0)
}

#[cfg(not(unix))]
fn has_more_input() -> io::Result<bool> {
    Ok(false)
}

/// Every character counts, but for the line's end. A wrong guess would give an empty wallet.
fn passphrase(path: &Path) -> Result<Secret> {
    let text = read(path, "Passphrase")?;
    let line = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
    let refuse = |cause| Err(Error::new(ErrorKind::Malformed, cause).in_file(name(path)));
    if line.contains(['\r', '\n']) {
        return refuse("a passphrase is one line, with nothing else in its file");
    }
    if line.contains([char::REPLACEMENT_CHARACTER, '\0']) {
        return refuse("the passphrase is in an unknown encoding: save it as UTF-8");
    }
    if line.is_empty() {
        note("the passphrase is empty, which is the same as none");
    } else if line != line.trim() {
        note("the passphrase starts or ends with white space, which counts as part of it");
    }
    Ok(Zeroizing::new(line.into()))
}
