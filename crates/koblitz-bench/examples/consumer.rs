//! Scans rows on request. The `consumer` group builds it as a crate of its own, and times it.
//!
//! Standard input holds the scan key, the spend key, a row count, the tweaks and three prefixes a
//! row, and then pairs of row numbers. Each pair is answered by a line of the rows that hit.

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

fn main() -> Result<(), Box<dyn Error>> {
    let scan = SecretKey::from_secret_bytes(read()?)?;
    let keys = ScanKeys::new(&scan, &PublicKey::from_slice(&read::<33>()?)?, &[]);
    let rows = number()?;
    let tweaks = (0..rows).map(|_| read()).collect::<Result<Vec<_>, _>>()?;
    let prefixes = (0..3 * rows).map(|_| read().map(u64::from_le_bytes));
    let prefixes = prefixes.collect::<Result<Vec<_>, _>>()?;
    let offsets: Vec<_> = (0..=rows as u32).map(|row| 3 * row).collect();

    while let (Ok(start), Ok(end)) = (number(), number()) {
        let tweaks = Tweaks::Raw(&tweaks[start..end]);
        let rows = Rows::new(tweaks, &offsets[start..=end], Outputs::Prefixes(&prefixes))?;
        for hit in Scanner::default().find(&[&keys], &rows)? {
            print!("{} ", start + hit.row);
        }
        println!();
    }
    Ok(())
}
