//! What a device must get right before it is trusted. Every kernel runs, on public keys only.

use koblitz::hash::sha256;
use koblitz::kernel_data::field_results;
use koblitz::silent_payments::{Outputs, Rows, ScanKeys, Scanner, Tweaks};
use koblitz::{Keypair, Message, Scalar};

use crate::abi::{PROBE_RESULTS, Probe};
use crate::controls::{DIGEST, keypair};
use crate::fault::DeviceFault;
use crate::plan::{LaunchPlan, Layout, position, put};
use crate::scan::{Columns, Tile, TileWallet, prefix};
use crate::sign::Requests;
use crate::worker::{Task, Worker};

pub fn run(worker: &mut Worker) -> Result<(), DeviceFault> {
    arithmetic(worker)?;
    let pairs: Vec<_> = (1..=5).map(keypair).collect();
    scan(worker, &pairs)?;

    let digests = [[0; 32], [0xff; 32], DIGEST].map(Message::from);
    let items: Vec<_> = digests.into_iter().zip(&pairs).collect();
    agree(worker, &Requests { items: &items, fits: true }, "its ECDSA signatures are wrong")?;
    let lengths = [0, 32, 55, 56, 200].into_iter().zip(&pairs);
    let items: Vec<_> = lengths.map(|(len, pair)| (&[7; 200][..len], pair, DIGEST)).collect();
    agree(worker, &Requests { items: &items, fits: true }, "its Schnorr signatures are wrong")?;
    DeviceFault::unless(worker.deferred == 0, "it left ordinary items to the CPU")
}

fn agree<B>(worker: &mut Worker, batch: &B, otherwise: &'static str) -> Result<(), DeviceFault>
where
    B: Task<Output: PartialEq>,
{
    DeviceFault::unless(batch.on_device(worker)? == batch.on_cpu(worker.cpu), otherwise)
}

/// Numbers that make carries run: around 0, p, n and 2^256, and with whole words of ones.
fn edge_values() -> Vec<[u8; 32]> {
    let [.., p_less_one, _] = field_results(&[0; 32], &Scalar::ONE.to_be_bytes());
    let mut values = vec![[0x55; 32], sha256(b""), sha256(b"edge")];
    for (mut value, steps) in [([0; 32], 3), (p_less_one, 3), (Scalar::MAX.to_be_bytes(), 3)] {
        for _ in 0..steps {
            values.push(value);
            value[31] += 1;
        }
    }
    // Bit i of a pattern fills word i, counted from the top.
    let patterns = [0xff_u8, 0x7f, 0x3f, 0xfe, 0x0f, 0xf0, 0x55, 0xaa, 0x01, 0x80, 0xc0, 0xbf];
    values.extend(patterns.map(|bits| std::array::from_fn(|i| 0xff * (bits >> (i / 4) & 1))));
    // The square of p - 2^32 carries through the whole of the last fold. A top word a little under
    // 2^32 - 977 makes what is left above 2^256 carry into a third word.
    let mut below_p = p_less_one;
    (below_p[27], below_p[31]) = (below_p[27] - 1, below_p[31] + 1);
    let mut near_top = [0; 32];
    near_top[..4].copy_from_slice(&0xffff_fb00_u32.to_be_bytes());
    values.extend([below_p, near_top]);
    // 2^255 - 1, 2^255 and 2^256 - 2.
    for (top, middle, low) in [(0x7f, 0xff, 0xff), (0x80, 0, 0), (0xff, 0xff, 0xfe)] {
        let mut value = [middle; 32];
        (value[0], value[31]) = (top, low);
        values.push(value);
    }
    values
}

fn arithmetic(worker: &mut Worker) -> Result<(), DeviceFault> {
    let values = edge_values();
    let pairs: Vec<_> = values.iter().flat_map(|&a| values.iter().map(move |&b| [a, b])).collect();
    probe(worker, &pairs)
}

/// Compares single operations on each pair with the CPU's.
pub fn probe(worker: &mut Worker, pairs: &[[[u8; 32]; 2]]) -> Result<(), DeviceFault> {
    let mut expected = vec![];
    for [a, b] in pairs {
        expected.extend(field_results(a, b));
        let [a, b] = [*a, *b].map(Scalar::from_be_bytes_reduced);
        expected.extend([a * b, a + b].map(Scalar::to_be_bytes));
    }
    let mut layout = Layout::default();
    let input = position(&layout.take(16 * pairs.len()));
    let mut plan = LaunchPlan::new(layout, pairs.len(), 8 * PROBE_RESULTS, 0);
    let status = position(&plan.statuses);
    let results = position(&plan.results);
    plan.launch(pairs.len(), Probe { pairs: input, status, results });
    let fill = |memory: &mut [u32]| put(memory, pairs.as_flattened().as_flattened());
    worker.run(&plan, fill, |_, results| {
        let is_right = bytemuck::cast_slice::<_, u8>(results) == expected.as_flattened();
        DeviceFault::unless(is_right, "its arithmetic is wrong")
    })
}

/// Rows that pay the address, each of two labels and nobody, in every form of input.
fn scan(worker: &mut Worker, pairs: &[Keypair]) -> Result<(), DeviceFault> {
    let points: Vec<_> = pairs.iter().map(Keypair::public_key).collect();
    let keys = ScanKeys::new(&pairs[0].secret_key(), &points[1], &points[2..4]);
    let paid = |(row, tweak)| {
        let outputs = Scanner::new(worker.cpu).expected_outputs(&keys, tweak, 0);
        Option::flatten(outputs.into_iter().nth(row)).unwrap_or(DIGEST)
    };
    let outputs: Vec<_> = points.iter().enumerate().map(paid).collect();
    let prefixes: Vec<_> = outputs.iter().map(prefix).collect();
    let compressed: Vec<_> = points.iter().map(|point| point.serialize()).collect();
    let raw: Vec<_> = points.iter().map(Tweaks::raw).collect();
    let offsets: Vec<_> = (0..=points.len() as u32).collect();

    let wallets = &[TileWallet::new(&keys, 0)];
    for (tweaks, outputs, looks_up) in [
        (Tweaks::Raw(&raw), Outputs::Prefixes(&prefixes), false),
        (Tweaks::Compressed(&compressed), Outputs::Keys(&outputs), true),
    ] {
        let rows = Rows::new(tweaks, &offsets, outputs).map_err(DeviceFault::driver)?;
        let tile = Tile { wallets, rows, first_row: 0, looks_up, columns: Columns::of(&rows) };
        agree(worker, &tile, "its scan is wrong")?;
    }
    Ok(())
}
