//! Scans rows on request. The suite builds it as a crate of its own, on this tree or on the
//! release, and times it.
//!
//! The one argument names a back end. Standard input holds a count of wallets and the scan and
//! spend keys of each, a count of rows, the tweaks, three prefixes a row, and then pairs of row
//! numbers. Each pair is answered by a line of the hits, as a wallet and a row each.

use std::error::Error;
use std::io::{self, Read};

use koblitz::silent_payments::{Matcher, Outputs, Rows, ScanKeys, Scanner, Tweaks};
use koblitz::{PublicKey, SecretKey};

fn read<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    io::stdin().read_exact(&mut bytes).map(|()| bytes)
}

fn number() -> io::Result<usize> {
    Ok(u32::from_le_bytes(read()?) as usize)
}

fn wallet() -> Result<ScanKeys, Box<dyn Error>> {
    let scan = SecretKey::from_secret_bytes(read()?)?;
    Ok(ScanKeys::new(&scan, &PublicKey::from_slice(&read::<33>()?)?, &[]))
}

fn main() -> Result<(), Box<dyn Error>> {
    let scanner = Scanner::new(std::env::args().nth(1).ok_or("name a back end")?.parse()?);
    let wallets = (0..number()?).map(|_| wallet()).collect::<Result<Vec<_>, _>>()?;
    let wallets: Vec<_> = wallets.iter().collect();
    let rows = number()?;
    let tweaks = (0..rows).map(|_| read()).collect::<Result<Vec<_>, _>>()?;
    let prefixes = (0..3 * rows).map(|_| read().map(u64::from_le_bytes));
    let prefixes = prefixes.collect::<Result<Vec<_>, _>>()?;
    let offsets: Vec<_> = (0..=rows as u32).map(|row| 3 * row).collect();

    while let (Ok(start), Ok(end)) = (number(), number()) {
        let tweaks = Tweaks::Raw(&tweaks[start..end]);
        let rows = Rows::new(tweaks, &offsets[start..=end], Outputs::Prefixes(&prefixes))?;
        for hit in scanner.find(&wallets, &rows)? {
            print!("{} {} ", hit.wallet, start + hit.row);
        }
        println!();
    }
    Ok(())
}
