//! Comparisons with the CPU, on edge cases and at sizes around every boundary.

use koblitz::ecdsa::{self, HighS};
use koblitz::silent_payments::{Matcher, Rows, ScanError, ScanKeys, Scanner, Tweaks};
use koblitz::{Backend, Keypair, Message, Point, PublicKey, Scalar, batch, schnorr};
use koblitz_gpu::Gpu;

use crate::outcome::{Outcome, no_fallback, same};
use crate::report::Recorder;
use crate::samples::{Table, bytes, key_of, keypairs, payment, points, secret, wallet};

/// Small, so that calls span batches. It is more than one group of threads.
pub const BATCH_ITEMS: usize = 150;
/// Around an inversion's share, a group and a batch, each less the two planted items.
const SIZES: [usize; 9] = [0, 1, 14, 15, 126, 127, 148, 149, 301];
const MOST: usize = 301;

type Check = fn(&Gpu) -> Outcome;

/// Each check, and how many items it must leave to the CPU. More would mean idle kernels.
const CHECKS: [(&str, Check, u64); 11] = [
    ("scan: sizes and forms of rows", scan_sizes, 0),
    ("scan: extreme keys", scan_keys, 0),
    ("scan: wide rows", scan_wide_rows, 0),
    ("scan: labels", scan_labels, 0),
    ("scan: exceptional sums", scan_exceptions, 3),
    ("scan: invalid tweaks", scan_invalid, 0),
    ("scan: tweaks with a coordinate of 1", scan_small_coordinates, 0),
    ("ECDSA: signing and verification", ecdsa_sizes, 0),
    ("ECDSA: edge cases", ecdsa_edges, 2),
    ("Schnorr: signing and verification", schnorr_sizes, 0),
    ("Schnorr: edge cases", schnorr_edges, 0),
];

pub fn run(gpu: &Gpu, recorder: &mut Recorder) -> Outcome {
    for (name, check, expected) in CHECKS {
        let before = gpu.stats();
        let outcome = check(gpu).and_then(|()| no_fallback(gpu)).and_then(|()| {
            let stats = gpu.stats();
            same(stats.device_batches > before.device_batches, true, "use of the device")?;
            same(stats.deferred_items - before.deferred_items, expected, "items left to the CPU")
        });
        outcome.map_err(|error| format!("{name}: {error}"))?;
        recorder.passed(name)?;
    }
    Ok(())
}

/// The device and the CPU must both find the same `count` hits.
fn scan(gpu: &Gpu, wallets: &[&ScanKeys], rows: &Rows, count: usize) -> Outcome {
    let expected = Scanner::default().find(wallets, rows)?;
    same(expected.len(), count, "count of hits")?;
    same(gpu.find(wallets, rows)?, expected, "hits")
}

fn scan_sizes(gpu: &Gpu) -> Outcome {
    let wallets = [wallet(0, 1), wallet(1, 0), wallet(2, 3)];
    let mut table = Table::new();
    // Even rows pay a wallet, after up to two other outputs. Some odd rows have none at all.
    for (row, tweak) in points("tweak", MOST).iter().enumerate() {
        let mut outputs = vec![bytes("output", row); row % 3];
        let payee = &wallets[row / 2 % 3];
        outputs
            .extend((row % 2 == 0).then(|| payment(payee, tweak, row % (payee.label_count() + 1))));
        table.push(tweak, &outputs);
    }
    for (turn, len) in SIZES.into_iter().enumerate() {
        scan(gpu, &[&wallets[0]], &table.rows(len, turn & 1 == 0, turn & 2 == 0), len.div_ceil(6))?;
    }
    scan(gpu, &wallets.each_ref(), &table.rows(101, false, false), 51)?;
    scan(gpu, &[], &table.rows(3, true, true), 0)?;

    // A row with more outputs than a batch has room for.
    let tweak = secret("tweak", 0).public_key();
    let mut table = Table::new();
    for len in [1, 9 * BATCH_ITEMS, 2] {
        table.push(&tweak, &[vec![[1; 32]; len], vec![payment(&wallets[0], &tweak, 1)]].concat());
    }
    scan(gpu, &[&wallets[0]], &table.rows(3, true, true), 3)
}

/// Scalars whose digits are mostly zero, or are the table's own entries, with their negations.
fn extreme_scalars() -> Vec<Scalar> {
    // A cube root of one: 3 to the power (n - 1) / 3, whose exponent is -1/3 modulo n.
    let exponent = (-Scalar::from(3).invert()).to_be_bytes();
    let bits = (0..256).map(|bit| exponent[bit / 8] >> (7 - bit % 8) & 1);
    let lambda = bits.fold(Scalar::ONE, |x, bit| x * x * Scalar::from(1 + 2 * u64::from(bit)));
    assert!(lambda != Scalar::ONE && lambda * lambda * lambda == Scalar::ONE);

    let mut scalars = vec![lambda, Scalar::from(2).invert(), Scalar::from(9_u64.pow(20))];
    for (a, b) in [(1, 0), (2, 0), (3, 0), (9, 0), (10, 0), (1, 1), (2, 1), (4, 3), (6, 3)] {
        scalars.push(Scalar::from(a) + Scalar::from(b) * lambda);
    }
    scalars.iter().flat_map(|&scalar| [scalar, -scalar]).collect()
}

fn scan_keys(gpu: &Gpu) -> Outcome {
    let spend = secret("spend", 0).public_key();
    let wallet = |scalar| ScanKeys::new(&key_of(scalar), &spend, &[]);
    let wallets: Vec<_> = extreme_scalars().into_iter().map(wallet).collect();
    let mut table = Table::new();
    for tweak in [key_of(Scalar::ONE).public_key(), spend] {
        table.push(&tweak, &wallets.iter().map(|w| payment(w, &tweak, 0)).collect::<Vec<_>>());
    }
    scan(gpu, &wallets.iter().collect::<Vec<_>>(), &table.rows(2, true, false), 2 * wallets.len())
}

/// Rows on either side of the width from which the kernels bisect.
fn scan_wide_rows(gpu: &Gpu) -> Outcome {
    let keys = wallet(0, 2);
    let mut table = Table::new();
    for (row, tweak) in points("tweak", 40).iter().enumerate() {
        let mut outputs: Vec<_> = (0..10 + row).map(|i| bytes("output", i)).collect();
        if row % 4 > 0 {
            outputs[row] = payment(&keys, tweak, row % 3);
        }
        table.push(tweak, &outputs);
    }
    scan(gpu, &[&keys], &table.rows(40, false, true), 30)
}

fn scan_labels(gpu: &Gpu) -> Outcome {
    let wallets = [500, 15, 96, 16, 17, 33, 95].map(|labels| wallet(labels, labels));
    let mut table = Table::new();
    for (row, tweak) in points("tweak", 3 * wallets.len()).iter().enumerate() {
        let payee = &wallets[row / 3];
        let label = [1, payee.label_count() / 2, payee.label_count()][row % 3];
        // The first two are not on the curve.
        table.push(
            tweak,
            &[[0; 32], [0xff; 32], bytes("output", row), payment(payee, tweak, label)],
        );
    }
    // The difference from a label is no payment, though look-up finds the label's x.
    let tweak = secret("tweak", 0).public_key();
    let label = secret("label", 7).public_key();
    let mirror = ScanKeys::new(wallets[0].scan_key(), &wallets[0].spend_key(), &[label.negate()]);
    table.push(&tweak, &[payment(&mirror, &tweak, 1)]);
    for whole_keys in [false, true] {
        scan(gpu, &wallets.each_ref(), &table.rows(22, false, whole_keys), 21)?;
    }
    Ok(())
}

/// Keys made so that a sum in the kernels doubles or cancels.
fn scan_exceptions(gpu: &Gpu) -> Outcome {
    let plain = wallet(0, 0);
    let tweak = secret("tweak", 0).public_key();
    let found = Scanner::default().resolve(&plain, &tweak, &[payment(&plain, &tweak, 0)]);
    let offset = key_of(found[0].t_k).public_key();
    let output = plain.spend_key().combine(&offset)?;
    let with = |spend, labels: &[PublicKey]| ScanKeys::new(plain.scan_key(), &spend, labels);
    let wallets = [
        with(offset.negate(), &[]),
        with(plain.spend_key(), &[output]),
        with(plain.spend_key(), &[output.negate(), tweak]),
    ];
    let mut table = Table::new();
    table.push(&tweak, &[payment(&wallets[1], &tweak, 1), payment(&wallets[2], &tweak, 2)]);
    scan(gpu, &wallets.each_ref(), &table.rows(1, false, false), 2)
}

fn scan_invalid(gpu: &Gpu) -> Outcome {
    let keys = [wallet(0, 1), wallet(1, 0)];
    let mut table = Table::new();
    let wallets = keys.each_ref();
    let generator = key_of(Scalar::ONE).public_key();
    // The kernels multiply G in place of an invalid tweak, which must not make a match.
    (0..80).for_each(|_| table.push(&generator, &wallets.map(|w| payment(w, &generator, 0))));
    // p + 1, which is not below p although x = 1 is on the curve.
    let mut beyond = [0xff; 32];
    beyond[27..].copy_from_slice(&[0xfe, 0xff, 0xff, 0xfc, 0x30]);
    let mut one = [0; 33];
    (one[0], one[32]) = (2, 1);
    table.push(&PublicKey::from_slice(&one)?, &[]);

    (table.compressed[9][0], table.raw[9]) = (4, [0; 64]);
    table.compressed[10][1..].fill(0);
    table.raw[10][32] ^= 1;
    (table.compressed[79], table.raw[79]) = ([0xff; 33], [0xff; 64]);
    table.compressed[80][1..].copy_from_slice(&beyond);
    beyond.reverse();
    table.raw[80][..32].copy_from_slice(&beyond);
    for compressed in [false, true] {
        let rows = table.rows(81, compressed, false);
        same(gpu.find(&wallets, &rows), Err(ScanError::InvalidTweak { row: 9 }), "error")?;
        scan(gpu, &wallets, &rows.skip_invalid_tweaks(), 2 * 77)?;
    }
    table.compressed[0] = table.compressed[80];
    table.raw[0] = table.raw[80];
    [false, true].into_iter().try_for_each(|compressed| {
        let found = gpu.find(&wallets, &table.rows(1, compressed, false));
        same(found, Err(ScanError::InvalidTweak { row: 0 }), "error")
    })
}

/// Only a number this small has a second form below 2^256, which the kernels may compute but must
/// not accept.
fn scan_small_coordinates(gpu: &Gpu) -> Outcome {
    let x_is_one: PublicKey = format!("02{:064x}", 1).parse()?;
    let y_is_one: PublicKey =
        "031fe1e5ef3fceb5c135ab7741333ce5a6e80d68167653f6b2b24bcbcfaaaff507".parse()?;
    let keys = wallet(0, 0);
    let mut table = Table::new();
    for tweak in [x_is_one, x_is_one.negate(), y_is_one.negate(), y_is_one] {
        table.push(&tweak, &[payment(&keys, &tweak, 0)]);
    }
    for compressed in [false, true] {
        scan(gpu, &[&keys], &table.rows(4, compressed, false), 4)?;
    }
    // The y of the negation is p - 1.
    table.raw[3] = Tweaks::raw(&y_is_one.negate());
    table.raw[3][32] += 2;
    let found = gpu.find(&[&keys], &table.rows(4, false, false));
    same(found, Err(ScanError::InvalidTweak { row: 3 }), "error")
}

type EcdsaClaim = (ecdsa::Signature, Message, PublicKey);

/// The device and the CPU must both accept the same `count` signatures.
fn verify_ecdsa(gpu: &Gpu, items: &[EcdsaClaim], high_s: HighS, count: usize) -> Outcome {
    let expected = batch::verify_ecdsa(Backend::best(), items, high_s);
    same(expected.iter().flatten().count(), count, "count of valid signatures")?;
    same(gpu.verify_ecdsa(items, high_s), expected, "verdicts")
}

/// Random signers, after those with extreme keys.
fn signers() -> Vec<Keypair> {
    let extreme = extreme_scalars().into_iter().map(|scalar| key_of(scalar).keypair());
    extreme.chain(keypairs(MOST)).take(MOST).collect()
}

fn ecdsa_sizes(gpu: &Gpu) -> Outcome {
    let signers = signers();
    let edges = [[0; 32], [0xff; 32], Scalar::MAX.to_be_bytes()];
    let digests = edges.into_iter().chain((0..).map(|i| bytes("digest", i)));
    let items: Vec<_> = digests.map(Message::from).zip(&signers).collect();
    let signatures: Vec<_> = items.iter().map(|(m, k)| ecdsa::sign(*m, &k.secret_key())).collect();
    // Every third is checked against another key.
    let claim = |i: usize| (signatures[i], items[i].0, signers[i - i % 3 / 2].public_key());
    let claims: Vec<_> = (0..MOST).map(claim).collect();
    SIZES.into_iter().try_for_each(|len| {
        same(&gpu.sign_ecdsa(&items[..len])[..], &signatures[..len], "signatures")?;
        verify_ecdsa(gpu, &claims[..len], HighS::Reject, len - len / 3)
    })
}

fn signature(r: Scalar, s: Scalar) -> Result<ecdsa::Signature, koblitz::Error> {
    ecdsa::Signature::from_compact([r.to_be_bytes(), s.to_be_bytes()].as_flattened())
}

fn ecdsa_edges(gpu: &Gpu) -> Outcome {
    let digest = bytes("digest", 0);
    let message = Message::from(digest);
    let z = Scalar::from_be_bytes_reduced(digest);
    let x_of = |point: &PublicKey| point.x_only_public_key().0.to_byte_array();
    // The key under which (r, s) is valid with this nonce point.
    let forge = |nonce: PublicKey, s: Scalar| {
        let r = Scalar::from_be_bytes_reduced(x_of(&nonce));
        let key =
            Point::from(nonce).mul_add_generator_vartime(&(s * r.invert()), &-(z * r.invert()));
        Ok::<_, koblitz::Error>((signature(r, s)?, message, PublicKey::try_from(key)?))
    };
    let nonce = secret("nonce", 0).public_key();
    let r = Scalar::from_be_bytes_reduced(x_of(&nonce));
    let mut claims = vec![];
    // The key's factor, r/s, takes each extreme value. Half of these have a high s.
    for factor in extreme_scalars() {
        claims.push(forge(nonce, r * factor.invert())?);
    }
    // n + 2 is the x of a point, so r = 2 stands for it.
    let mut wrapping = [2; 33];
    wrapping[1..].copy_from_slice(&Scalar::MAX.to_be_bytes());
    wrapping[32] += 3;
    for s in [Scalar::ONE, Scalar::MAX] {
        claims.push(forge(PublicKey::from_slice(&wrapping)?, s)?);
    }
    let valid = claims.len();
    // The nonce point is infinity.
    claims.push((signature(r, Scalar::ONE)?, message, key_of(-z * r.invert()).public_key()));
    verify_ecdsa(gpu, &claims, HighS::Accept, valid)?;
    verify_ecdsa(gpu, &claims, HighS::Reject, valid / 2)
}

type SchnorrClaim<'a> = (schnorr::Signature, &'a [u8], koblitz::XOnlyPublicKey);

fn verify_schnorr(gpu: &Gpu, items: &[SchnorrClaim], count: usize) -> Outcome {
    let expected = batch::verify_schnorr(Backend::best(), items);
    same(expected.iter().flatten().count(), count, "count of valid signatures")?;
    same(gpu.verify_schnorr(items), expected, "verdicts")
}

fn schnorr_sizes(gpu: &Gpu) -> Outcome {
    let signers = signers();
    let text: Vec<_> = (0..2200).flat_map(|i| bytes("text", i)).collect();
    // Every length up to 300, and one too long for a device.
    let item =
        |i: usize| (&text[..if i == 200 { text.len() } else { i }], &signers[i], bytes("aux", i));
    let items: Vec<_> = (0..MOST).map(item).collect();
    let signatures = batch::sign_schnorr(Backend::best(), &items);
    // Every third is checked against another message.
    let claim =
        |i: usize| (signatures[i], items[i - i % 3 / 2].0, signers[i].x_only_public_key().0);
    let claims: Vec<_> = (0..MOST).map(claim).collect();
    SIZES.into_iter().try_for_each(|len| {
        same(&gpu.sign_schnorr(&items[..len])[..], &signatures[..len], "signatures")?;
        verify_schnorr(gpu, &claims[..len], len - len / 3)
    })
}

fn schnorr_edges(gpu: &Gpu) -> Outcome {
    let signer = key_of(Scalar::ONE).keypair();
    let key = signer.x_only_public_key().0;
    let message = &b"edge"[..];
    let good = schnorr::sign_no_aux_rand(message, &signer).to_byte_array();
    let ([r, s], []) = good.as_chunks::<32>() else { unreachable!("64 is twice 32") };
    let hashed = [r, &key.to_byte_array()[..], message].concat();
    let e =
        Scalar::from_be_bytes_reduced(koblitz::hash::tagged_sha256(b"BIP0340/challenge", &hashed));
    // With the nonce negated, R has the right x and an odd y.
    let odd = (e + e - Scalar::from_be_bytes_reduced(*s)).to_be_bytes();
    let [mut n, mut above] = [Scalar::MAX.to_be_bytes(); 2];
    (n[31], above[31]) = (n[31] + 1, above[31] + 2);

    let mut claims = vec![];
    for halves in [[*r, *s], [*r, odd], [*r, [0; 32]], [*r, n], [*r, above], [[0xff; 32]; 2]] {
        claims.push((schnorr::Signature::from_slice(halves.as_flattened())?, message, key));
    }
    verify_schnorr(gpu, &claims, 1)
}
