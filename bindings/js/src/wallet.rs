//! Wallets, which stay in the module under a number, and their scans.

use std::cell::RefCell;
use std::time::Duration;

use koblitz::Backend;
use koblitz::silent_payments::{Descriptor, Matcher, Outputs, Rows, Scanner, Tweaks, Wallet};

use crate::host::{self, Result, give, give_numbers};
use crate::transactions::{give_network, network};

thread_local! {
    /// An emptied place would keep a key's bytes, while a box is wiped when it is freed.
    static WALLETS: RefCell<Vec<Option<Box<Wallet>>>> = const { RefCell::new(Vec::new()) };
}

/// Gives the wallet's number and its labels.
fn keep(wallet: Wallet) -> Result {
    WALLETS.with_borrow_mut(|wallets| {
        let number = wallets.iter().position(Option::is_none).unwrap_or(wallets.len());
        wallets.resize_with(wallets.len().max(number + 1), || None);
        give_numbers([number as u32]);
        give_numbers(wallet.labels().iter().copied());
        wallets[number] = Some(Box::new(wallet));
    });
    Ok(())
}

fn with_wallet(work: impl FnOnce(&Wallet) -> Result) -> Result {
    let number = host::number() as usize;
    WALLETS.with_borrow(|wallets| work(wallets[number].as_ref().ok_or("the wallet was freed")?))
}

pub fn wallet_from_keys() -> Result {
    let scan = host::secret_key()?;
    let spend = host::public_key().map_err(|error| format!("the public spend key: {error}"))?;
    keep(Wallet::new(scan, spend, host::numbers())?)
}

pub fn wallet_from_descriptor() -> Result {
    let descriptor: Descriptor = str::from_utf8(&host::secret_bytes())?.parse()?;
    let labels = (1..=descriptor.max_label().unwrap_or(0)).chain(host::numbers());
    keep(Wallet::new(descriptor.scan_key().clone(), descriptor.spend_key(), labels)?)?;
    give_network(descriptor.network());
    give_numbers(descriptor.birth_height());
    Ok(())
}

pub fn wallet_free() -> Result {
    WALLETS.with_borrow_mut(|wallets| wallets[host::number() as usize] = None);
    Ok(())
}

pub fn wallet_address() -> Result {
    with_wallet(|wallet| {
        let network = network()?;
        let address = match host::numbers().first() {
            Some(&label) => wallet.labelled_address(network, label)?,
            None => wallet.address(network),
        };
        give(address.to_string());
        Ok(())
    })
}

/// From SEC 1's 65 bytes. A wrong first byte gives no point of the curve.
fn raw_tweak([tag, coordinates @ ..]: &[u8; 65]) -> [u8; 64] {
    let mut raw = if *tag == 4 { *coordinates } else { [0; 64] };
    raw.chunks_mut(32).for_each(<[u8]>::reverse);
    raw
}

/// Reads a back end's name, the offsets and the tweaks, which all have 33 bytes or all have 65.
fn with_rows(outputs: Outputs, work: impl FnOnce(&Scanner, &Rows) -> Result) -> Result {
    let scanner = Scanner::new(host::text()?.parse()?);
    let offsets = host::numbers();
    let bytes = host::bytes();
    let raw: Vec<_>;
    let tweaks = if bytes.len() == 33 * (offsets.len() - 1) {
        Tweaks::Compressed(bytes.as_chunks().0)
    } else {
        raw = bytes.as_chunks().0.iter().map(raw_tweak).collect();
        Tweaks::Raw(&raw)
    };
    work(&scanner, &Rows::new(tweaks, &offsets, outputs)?)
}

/// Gives two results for each payment: its numbers, and its tweak.
pub fn wallet_scan() -> Result {
    with_wallet(|wallet| {
        with_rows(Outputs::Keys(host::bytes().as_chunks().0), |scanner, rows| {
            for (row, payment) in wallet.scan(scanner, rows)? {
                let numbers = [row as u32, payment.output as u32, payment.k];
                give_numbers(numbers.into_iter().chain(payment.label));
                give(payment.priv_key_tweak.to_be_bytes());
            }
            Ok(())
        })
    })
}

pub fn wallet_candidates() -> Result {
    with_wallet(|wallet| {
        let prefixes: Vec<_> =
            host::bytes().as_chunks().0.iter().map(|&bytes| u64::from_be_bytes(bytes)).collect();
        with_rows(Outputs::Prefixes(&prefixes), |scanner, rows| {
            give_numbers(scanner.find(&[wallet.keys()], rows)?.iter().map(|hit| hit.row as u32));
            Ok(())
        })
    })
}

/// Gives two results for each back end: its name, and its nanoseconds for a row.
pub fn measure_backends() -> Result {
    for (backend, time) in Backend::measure(|| Duration::from_secs_f64(host::now() / 1000.0)) {
        give(backend.name());
        give_numbers([time.as_nanos() as u32]);
    }
    Ok(())
}
