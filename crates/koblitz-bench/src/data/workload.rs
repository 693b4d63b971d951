//! The standard workload, from the public BIP-352 benchmark (craigraw/bench_bip352).

use std::ops::Range;
use std::sync::OnceLock;

use anyhow::{Result, ensure};
use koblitz::Backend;
use koblitz::silent_payments::{Hit, Matcher, Outputs, Rows, ScanKeys, Scanner, Tweaks};
use sha2::{Digest, Sha256};

use super::{derived, public, secret};
use crate::harness::Timing::{Constant, Variable};
use crate::harness::{Label, Side, Suite};
use crate::peers::scan::{Wallet, prefix};
use crate::peers::{libsecp, ours, secp};

pub const ROWS: usize = 10_000;
pub const TWEAK_SEED: &str = "bench_bip352_seed";
/// What every row's prefix is compared with.
pub const TARGETS: [u64; 3] = [0x1234567890ABCDEF, 0xFEDCBA0987654321, 0x0011223344556677];

const PUBLISHED_FIRST: [u64; 3] = [0x89856d3c1cf8f197, 0xd6a34d40d9011c46, 0xd5f4765de990e385];
const PUBLISHED_LAST: u64 = 0xb63b4601066a6971;
const PUBLISHED_XOR: u64 = 0xcb21e1f5a5cedca7;

/// Rows with parsed tweaks and the same number of prefixes each.
pub struct Columns {
    pub tweaks: Vec<[u8; 64]>,
    offsets: Vec<u32>,
    pub prefixes: Vec<u64>,
}

/// x, then y, each little-endian.
pub fn raw(uncompressed: [u8; 65]) -> [u8; 64] {
    std::array::from_fn(|at| uncompressed[1 + (at ^ 31)])
}

impl Columns {
    /// Each row has the three targets as its outputs.
    pub fn new(tweaks: Vec<[u8; 64]>) -> Self {
        let offsets = (0..=tweaks.len() as u32).map(|row| 3 * row).collect();
        Self { offsets, prefixes: TARGETS.repeat(tweaks.len()), tweaks }
    }

    pub fn rows(&self, range: Range<usize>) -> Rows<'_> {
        let offsets = &self.offsets[range.start..=range.end];
        Rows::new(Tweaks::Raw(&self.tweaks[range]), offsets, Outputs::Prefixes(&self.prefixes))
            .expect("the columns fit")
    }
}

/// The rows among `range` that hit.
pub fn hits(hits: Vec<Hit>, range: &Range<usize>) -> Vec<usize> {
    hits.iter().map(|hit| range.start + hit.row).collect()
}

pub struct Workload {
    pub wallet: Wallet,
    pub keys: ScanKeys,
    /// The tweaks, as libsecp256k1 parsed them.
    pub points: Vec<libsecp::PublicKey>,
    pub columns: Columns,
    /// Each row's first output key, from libsecp256k1, checked against the published prefixes.
    pub outputs: Vec<libsecp::PublicKey>,
    pub prefixes: Vec<u64>,
}

/// The rows in a workload: all, unless `--rows` says otherwise.
pub fn length(suite: &Suite) -> usize {
    suite.settings.rows.unwrap_or(ROWS)
}

impl Workload {
    /// The first `rows` rows. They are made once, so `rows` must be the same on each call.
    pub fn standard(rows: usize) -> &'static Self {
        static MADE: OnceLock<Workload> = OnceLock::new();
        MADE.get_or_init(|| Self::new(rows))
    }

    fn new(rows: usize) -> Self {
        let scan = Sha256::digest("bench_bip352_scan_key").into();
        let spend = libsecp::public_key(&Sha256::digest("bench_bip352_spend_key").into());
        let wallet = Wallet::new(scan, spend, 0);
        let points: Vec<_> =
            (0..rows).map(|row| libsecp::public_key(&derived(TWEAK_SEED, row))).collect();
        let outputs: Vec<_> = points.iter().map(|tweak| wallet.first_output(tweak)).collect();
        let prefixes: Vec<_> = outputs.iter().map(|key| prefix(&libsecp::x(key))).collect();
        assert_eq!(prefixes[..3], PUBLISHED_FIRST);
        if rows == ROWS {
            let xor = prefixes.iter().fold(0, |xor, prefix| xor ^ prefix);
            assert_eq!((prefixes[ROWS - 1], xor), (PUBLISHED_LAST, PUBLISHED_XOR));
        }
        let tweaks = points.iter().map(|p| raw(libsecp::serialize_uncompressed(p))).collect();
        let keys = ScanKeys::new(&secret(&scan), &public(&libsecp::serialize(&spend)), &[]);
        Self { wallet, keys, points, columns: Columns::new(tweaks), outputs, prefixes }
    }

    pub fn len(&self) -> usize {
        self.points.len()
    }

    /// What a side that scans the first `rows` rows must give.
    pub fn expected(&self, rows: usize) -> Vec<u8> {
        self.prefixes[..rows].iter().flat_map(|prefix| prefix.to_be_bytes()).collect()
    }

    /// The last row's prefix, from koblitz alone.
    pub fn validation_prefix(&self, backend: Backend) -> Result<u64> {
        let tweak = self.columns.rows(0..self.len()).tweak(self.len() - 1)?;
        let outputs = Scanner::new(backend).expected_outputs(&self.keys, &tweak, 0);
        outputs[0].map(|key| prefix(&key)).ok_or_else(|| anyhow::anyhow!("the row has no output"))
    }

    /// koblitz on the first `rows` rows, `size` a call.
    pub fn side(&self, backend: Backend, rows: usize, size: usize) -> Side<'_> {
        let scanner = Scanner::new(backend);
        let find = move |rows: &Rows| Ok(scanner.find(&[&self.keys], rows)?);
        self.side_with(Label { batch: size > 1, ..ours(Constant) }, rows, size, find)
    }

    /// Any first stage on the first `rows` rows, `size` a call.
    ///
    /// A matcher shows no prefixes, and the workload has no hits. So after the timing, the same
    /// calls are made on rows that hold libsecp256k1's prefixes, and every row must then hit.
    pub fn side_with<'a>(
        &'a self,
        label: Label,
        rows: usize,
        size: usize,
        find: impl Fn(&Rows) -> Result<Vec<Hit>> + Copy + 'a,
    ) -> Side<'a> {
        let confirmed = move |timed: &[Vec<Hit>]| {
            ensure!(timed.iter().all(Vec::is_empty), "a row matched one of the targets");
            let mut probe = Columns::new(self.columns.tweaks[..rows].to_vec());
            (0..rows).for_each(|row| probe.prefixes[3 * row + row % 3] = self.prefixes[row]);
            let mut prefixes = vec![];
            for range in (0..rows).step_by(size).map(|start| start..rows.min(start + size)) {
                let found = hits(find(&probe.rows(range.clone()))?, &range);
                prefixes.extend(found.iter().flat_map(|&row| self.prefixes[row].to_be_bytes()));
            }
            Ok(prefixes)
        };
        let side =
            label.chunks(rows, size, move |range| find(&self.columns.rows(range)), confirmed);
        side.expects(self.expected(rows))
    }

    /// A peer on the first `rows` rows. `x` gives the x of the row's first output.
    pub fn peer<'a, T: 'a>(
        &self,
        label: Label,
        tweaks: impl ExactSizeIterator<Item = T>,
        x: impl Fn(&T) -> [u8; 32] + 'a,
    ) -> Side<'a> {
        let expected = self.expected(tweaks.len());
        let run = move |tweak: &T| {
            let prefix = prefix(&x(tweak));
            (prefix, TARGETS.contains(&prefix))
        };
        let bytes = |&(prefix, hit): &(u64, bool)| if hit { [0; 8] } else { prefix.to_be_bytes() };
        label.each(tweaks, run, bytes).expects(expected)
    }

    /// The headline baseline on the first `rows` rows: the public benchmark's own calls.
    pub fn baseline(&self, rows: usize) -> Side<'_> {
        let x = |tweak: &&libsecp::PublicKey| libsecp::x(&self.wallet.first_output(tweak));
        self.peer(secp(Variable), self.points.iter().take(rows), x)
    }

    /// The baseline on enough rows to time it beside some other job.
    pub fn short_baseline(&self) -> Side<'_> {
        self.baseline(256)
    }
}
