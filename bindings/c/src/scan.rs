//! Tweaks and scans.

use koblitz::Backend;
use koblitz::silent_payments::{self as sp, Matcher, Outputs, ScanError, Scanner, Tweaks};

use crate::pointer::{Out, bytes, many, one};
use crate::status::{Result, Status, guard};
use crate::wallet::{KOBLITZ_NO_LABEL, Wallet};

/// A string of bytes.
#[repr(C)]
pub struct Bytes {
    /// The first byte.
    pub data: *const u8,
    /// The number of bytes.
    pub size: usize,
}

/// One input of a transaction.
#[repr(C)]
pub struct Input {
    /// 36 bytes, as in the transaction: the txid, then the little-endian index.
    pub outpoint: *const u8,
    /// The script of the output that it spends.
    pub spent_script: Bytes,
    /// Its own script.
    pub script_sig: Bytes,
    /// The items of its witness.
    pub witness: *const Bytes,
    /// The number of items.
    pub witness_count: usize,
}

/// Transactions to scan, in columns.
#[repr(C)]
pub struct Rows {
    /// The number of transactions.
    pub count: usize,
    /// `count` tweaks, end to end.
    pub tweaks: *const u8,
    /// 33 for compressed points. 64 for x and y, each little-endian, which saves a square root.
    pub tweak_size: usize,
    /// `count` + 1 ascending numbers: row i has the outputs `offsets[i]` to `offsets[i + 1]` - 1.
    pub offsets: *const u32,
    /// The 32-byte keys of all taproot outputs, spent or not, end to end.
    pub outputs: *const u8,
    /// The number of keys.
    pub output_count: usize,
}

/// An output that pays a wallet.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Payment {
    /// The wallet's place in the list.
    pub wallet: usize,
    /// The transaction's row.
    pub row: usize,
    /// The output's place among all the `outputs`.
    pub output: usize,
    /// The label that was paid, or `KOBLITZ_NO_LABEL`. 0 is change.
    pub label: i64,
    /// BIP-352's k: its number among the transaction's payments to the wallet.
    pub k: u32,
    /// Added to the wallet's secret spend key, this gives the output's secret key.
    pub priv_key_tweak: [u8; 32],
}

/// What a scan has to tell besides the payments.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ScanReport {
    /// The payments found. On `KOBLITZ_BUFFER_TOO_SMALL`, the capacity that they need.
    pub payment_count: usize,
    /// On `KOBLITZ_INVALID_TWEAK`, the first row whose tweak is not on the curve.
    pub invalid_row: usize,
}

/// Computes a transaction's tweak from all of its inputs, or returns `KOBLITZ_NO_TWEAK`.
/// cbindgen:ptrs-as-arrays=[[tweak; 33]]
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn koblitz_tweak(
    tweak: *mut u8,
    inputs: *const Input,
    input_count: usize,
) -> Status {
    // SAFETY: the crate's contract, which covers the pointers in the inputs.
    guard(|| unsafe {
        let out = Out::new(tweak, 33)?;
        let inputs = many(inputs, input_count)?;
        let view = |bytes: &Bytes| many(bytes.data, bytes.size);
        let witnesses = (inputs.iter())
            .map(|input| many(input.witness, input.witness_count)?.iter().map(view).collect())
            .collect::<Result<Vec<Vec<_>>>>()?;
        let inputs = inputs.iter().zip(&witnesses).map(|(input, witness)| {
            let spent = view(&input.spent_script)?;
            let script_sig = view(&input.script_sig)?;
            Ok(sp::Input::new(bytes(input.outpoint)?, spent, script_sig, witness))
        });
        let point = sp::tweak(&inputs.collect::<Result<Vec<_>>>()?).or(Err(Status::NoTweak))?;
        out.write(&point.serialize())
    })
}

/// Finds the payments to all the wallets, ordered by row, wallet and output. It writes all of
/// them or none. One wallet has at most `output_count`. A few thousand rows a call suit best.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn koblitz_scan(
    payments: *mut Payment,
    capacity: usize,
    report: *mut ScanReport,
    wallets: *const *mut Wallet,
    wallet_count: usize,
    rows: *const Rows,
) -> Status {
    // SAFETY: the crate's contract, which covers the pointers in the rows.
    guard(|| unsafe {
        let report = Out::new(report, 1)?;
        let tell =
            |payment_count, invalid_row| report.write(&[ScanReport { payment_count, invalid_row }]);
        tell(0, 0)?;
        let payments = Out::new(payments, capacity)?;
        let rows = one(rows)?;
        let wallets = many(wallets, wallet_count)?.iter().map(|&wallet| Ok(&one(wallet)?.0));
        let wallets = wallets.collect::<Result<Vec<_>>>()?;
        if wallets.is_empty() {
            return Err(Status::InvalidArgument);
        }
        let tweaks = match rows.tweak_size {
            33 => Tweaks::Compressed(many(rows.tweaks.cast(), rows.count)?),
            64 => Tweaks::Raw(many(rows.tweaks.cast(), rows.count)?),
            _ => return Err(Status::InvalidArgument),
        };
        let offsets = many(rows.offsets, rows.count + 1)?;
        let outputs = Outputs::Keys(many(rows.outputs.cast(), rows.output_count)?);
        match sp::Rows::new(tweaks, offsets, outputs).and_then(|rows| scan(&wallets, &rows)) {
            Ok(found) => tell(found.len(), 0).and(payments.write(&found)),
            Err(ScanError::InvalidTweak { row }) => tell(0, row).and(Err(Status::InvalidTweak)),
            Err(_) => Err(Status::InvalidArgument),
        }
    })
}

fn scan(wallets: &[&sp::Wallet], rows: &sp::Rows) -> std::result::Result<Vec<Payment>, ScanError> {
    let (scanner, (_, offsets, _)) = (Scanner::new(Backend::best()), rows.columns());
    let keys: Vec<_> = wallets.iter().map(|wallet| wallet.keys()).collect();
    let mut found = vec![];
    for hit in scanner.find(&keys, rows)? {
        let outputs = rows.keys(hit.row).ok_or(ScanError::KeysRequired)?;
        let payments = wallets[hit.wallet].payments(&scanner, &rows.tweak(hit.row)?, outputs);
        found.extend(payments.iter().map(|payment| Payment {
            wallet: hit.wallet,
            row: hit.row,
            output: offsets[hit.row] as usize + payment.output,
            label: payment.label.map_or(KOBLITZ_NO_LABEL, i64::from),
            k: payment.k,
            priv_key_tweak: payment.priv_key_tweak.to_be_bytes(),
        }));
    }
    Ok(found)
}
