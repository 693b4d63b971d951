//! Seeded cases of scanning, signing and verifying, on every back end and on libsecp256k1.
//!
//! `KOBLITZ_CASES` gives the number of cases of each kind, and `KOBLITZ_SEED` picks other ones.
//! Batches vary in size, so that a long run meets every method and threshold.

use koblitz::ecdsa::HighS;
use koblitz::silent_payments::{Hit, Matcher, Outputs, Rows, Scanner, Tweaks};
use koblitz::{Backend, Message, PublicKey, SecretKey, batch, ecdsa, schnorr};
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

use crate::backends::backends;
use crate::model::{Receiver, ours, points, prefix, raw, x_only};

const DEFAULT_CASES: u64 = 100;
/// A batch has up to 2 to this power cases.
const LARGEST_POWER: u32 = 14;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}

struct Random(ChaCha8Rng);

impl Random {
    fn below(&mut self, end: usize) -> usize {
        self.0.next_u32() as usize % end
    }

    /// From 1 to `most`, with small sizes as likely as large ones.
    fn size(&mut self, most: usize) -> usize {
        let power = self.below(LARGEST_POWER as usize + 1);
        1 + self.below(most.min(1 << power))
    }

    /// One in four has long runs of equal bits, which reach the carries that uniform bytes miss.
    fn bytes(&mut self) -> [u8; 32] {
        let mut bytes = [0; 32];
        self.0.fill_bytes(&mut bytes);
        if self.below(4) == 0 {
            for _ in 0..3 {
                let start = self.below(32);
                let end = start + self.below(33 - start);
                bytes[start..end].fill([0, 0xff][self.below(2)]);
            }
        }
        bytes
    }

    fn key(&mut self) -> [u8; 32] {
        let is_key = |bytes: &[u8; 32]| secp256k1::SecretKey::from_secret_bytes(*bytes).is_ok();
        std::iter::repeat_with(|| self.bytes()).find(is_key).unwrap()
    }

    /// Flips one bit, one time in eight.
    fn sometimes_damage(&mut self, bytes: &mut [u8]) {
        if self.below(8) == 0 {
            bytes[self.below(bytes.len())] ^= 1 << self.below(8);
        }
    }
}

/// Calls `batch` with the most cases that it may make, until it has made them all.
fn run(kind: &str, batch: fn(&mut Random, usize, &[Backend]) -> usize) {
    // WebAssembly has no environment, so there it is the compiler's that counts.
    #[cfg(target_family = "wasm")]
    let cases = option_env!("KOBLITZ_CASES").map_or(DEFAULT_CASES, |text| text.parse().unwrap());
    #[cfg(not(target_family = "wasm"))]
    let cases = setting("KOBLITZ_CASES", DEFAULT_CASES);
    let seed = setting("KOBLITZ_SEED", 1);
    let mut random = Random(ChaCha8Rng::seed_from_u64(seed));
    let backends = backends();
    let mut done = 0;
    while done < cases as usize {
        done += batch(&mut random, cases as usize - done, &backends);
    }
    let names: Vec<_> = backends.iter().map(|backend| backend.name()).collect();
    println!("{kind}: {done} cases with seed {seed} agree on {}", names.join(", "));
}

/// A case is one row for one wallet. The row holds libsecp256k1's output for each wallet, or one
/// time in eight a prefix that is a bit away from it.
fn scan(random: &mut Random, most: usize, backends: &[Backend]) -> usize {
    let wallet_count = if random.below(2) == 0 { 1 } else { random.size(most.min(1100)) };
    let row_count = random.size(most / wallet_count).min((1 << LARGEST_POWER) / wallet_count);
    let tweaks = points(&format!("tweaks {}", random.0.next_u64()), row_count);
    let spend_keys = points(&format!("spend keys {}", random.0.next_u64()), wallet_count);
    let receiver = |spend| Receiver { scan: random.key(), spend, labels: vec![] };
    let receivers: Vec<_> = spend_keys.into_iter().map(receiver).collect();

    let mut prefixes = vec![];
    let mut expected = vec![];
    for (row, tweak) in tweaks.iter().enumerate() {
        for (wallet, receiver) in receivers.iter().enumerate() {
            let output = x_only(&receiver.point(tweak, 0));
            let mut listed = output;
            random.sometimes_damage(&mut listed[..8]);
            prefixes.push(prefix(&listed));
            expected.extend((listed == output).then_some(Hit { row, wallet }));
        }
    }
    expected.sort_unstable();

    let keys: Vec<_> = receivers.iter().map(Receiver::keys).collect();
    let offsets: Vec<_> = (0..=row_count).map(|row| (row * wallet_count) as u32).collect();
    let compressed: Vec<_> = tweaks.iter().map(|tweak| tweak.serialize()).collect();
    let uncompressed: Vec<_> = tweaks.iter().map(raw).collect();
    let tweaks = [Tweaks::Compressed(&compressed), Tweaks::Raw(&uncompressed)][random.below(2)];
    let rows = Rows::new(tweaks, &offsets, Outputs::Prefixes(&prefixes)).unwrap();
    for &backend in backends {
        let hits = Scanner::new(backend).find(&keys.iter().collect::<Vec<_>>(), &rows).unwrap();
        assert!(hits == expected, "{backend}: {wallet_count} wallets and {row_count} rows");
    }
    wallet_count * row_count
}

/// A case is one signature and one verification, by ECDSA or by Schnorr.
fn sign_and_verify(random: &mut Random, most: usize, backends: &[Backend]) -> usize {
    let count = random.size(most);
    let cases: Vec<_> = (0..count).map(|_| (random.key(), random.bytes())).collect();
    [ecdsa_cases, schnorr_cases][random.below(2)](random, &cases, backends);
    count
}

/// A secret key and a digest.
type Case = ([u8; 32], [u8; 32]);

fn secret_keys(cases: &[Case]) -> Vec<SecretKey> {
    cases.iter().map(|&(key, _)| SecretKey::from_secret_bytes(key).unwrap()).collect()
}

fn ecdsa_cases(random: &mut Random, cases: &[Case], backends: &[Backend]) {
    let mut signatures = vec![];
    let mut claims = vec![];
    let mut verdicts = vec![];
    let keys = secret_keys(cases);
    // A wrong public key would make libsecp256k1 refuse its own signature, which is checked below.
    let public_keys = batch::public_keys(backends[0], &keys);
    for (&(key, digest), &public) in cases.iter().zip(&public_keys) {
        let key = secp256k1::SecretKey::from_secret_bytes(key).unwrap();
        let signature = secp256k1::ecdsa::sign(secp256k1::Message::from_digest(digest), &key);
        let compact = signature.serialize_compact();
        signatures.push(compact);

        let mut claimed = digest;
        random.sometimes_damage(&mut claimed);
        let their_public = secp256k1::PublicKey::from_slice(&public.serialize_uncompressed());
        let message = secp256k1::Message::from_digest(claimed);
        let verdict = secp256k1::ecdsa::verify(&signature, message, &their_public.unwrap());
        assert_eq!(verdict.is_ok(), claimed == digest);
        verdicts.push(verdict.is_ok());
        claims.push((ecdsa::Signature::from_compact(&compact).unwrap(), claimed.into(), public));
    }
    let requests: Vec<_> = cases.iter().map(|case| Message::from(case.1)).zip(&keys).collect();
    for &backend in backends {
        let made = batch::sign_ecdsa(backend, &requests);
        assert!(made.iter().map(|s| s.serialize_compact()).eq(signatures.clone()), "{backend}");
        let judged = batch::verify_ecdsa(backend, &claims, HighS::Reject);
        assert!(judged.iter().map(Result::is_ok).eq(verdicts.clone()), "{backend}");
    }
}

fn schnorr_cases(random: &mut Random, cases: &[Case], backends: &[Backend]) {
    let mut signatures = vec![];
    let mut claims = vec![];
    let mut verdicts = vec![];
    let keypairs: Vec<_> = secret_keys(cases).iter().map(SecretKey::keypair).collect();
    let mut requests = vec![];
    for ((key, digest), keypair) in cases.iter().zip(&keypairs) {
        let theirs = secp256k1::Keypair::from_secret_bytes(*key).unwrap();
        let aux = random.bytes();
        let mut bytes =
            secp256k1::schnorr::sign_with_aux_rand(digest, &theirs, &aux).to_byte_array();
        signatures.push(bytes);
        requests.push((&digest[..], keypair, aux));

        random.sometimes_damage(&mut bytes);
        let claimed = secp256k1::schnorr::Signature::from_byte_array(bytes);
        let verdict = secp256k1::schnorr::verify(&claimed, digest, &theirs.x_only_public_key().0);
        verdicts.push(verdict.is_ok());
        let public: PublicKey = ours(&theirs.public_key());
        let claimed = schnorr::Signature::from_byte_array(bytes);
        claims.push((claimed, &digest[..], public.x_only_public_key().0));
    }
    for &backend in backends {
        let made = batch::sign_schnorr(backend, &requests);
        assert!(made.iter().map(|s| s.to_byte_array()).eq(signatures.clone()), "{backend}");
        let judged = batch::verify_schnorr(backend, &claims);
        assert!(judged.iter().map(Result::is_ok).eq(verdicts.clone()), "{backend}");
    }
}

#[test]
fn scans_agree_with_libsecp256k1() {
    run("scanning", scan);
}

#[test]
fn signatures_and_verdicts_agree_with_libsecp256k1() {
    run("signing and verifying", sign_and_verify);
}
