//! Scalar multiplication, under libsecp256k1's internal names. Its side calls those private
//! functions themselves.

use anyhow::Result;
use k256::ProjectivePoint;
use k256::elliptic_curve::ops::{LinearCombination, MulByGeneratorVartime};
use koblitz::ecdh::{self, SharedSecret};
use koblitz::internals::FieldElement;
use koblitz::{Backend, Point, PublicKey, SecretKey, batch};

use crate::data::samples::{self, Sample, singles};
use crate::data::{derived, public, scalar, secret};
use crate::harness::Timing::{Constant, Variable};
use crate::harness::{Group, Race, Suite};
use crate::peers::libsecp;
use crate::peers::private::{self, Scratch, Term};
use crate::peers::{
    self, crrl_point, crrl_scalar, k256_bytes, k256_point, k256_scalar, ours, secp,
};
use crate::text::counted;

pub const GROUP: Group =
    Group { name: "ecmult", about: "k·G, k·P, x-only, a·P + b·G, multi-scalar and ECDH", rows };

const MULTI_GOALS: &[(&str, f64)] = &[("ifma512", 5.0), ("avx2", 2.5)];

/// From x and y.
pub fn compressed(point: &[u8; 64]) -> [u8; 33] {
    std::array::from_fn(|at| if at == 0 { 2 | point[63] & 1 } else { point[at - 1] })
}

pub fn point_bytes(point: &Point) -> [u8; 33] {
    PublicKey::try_from(*point).map_or([0; 33], |key| key.serialize())
}

fn same<const N: usize>(bytes: &[u8; N]) -> [u8; N] {
    *bytes
}

fn generator() -> Race<'static> {
    let k256 = |k: &_| ProjectivePoint::mul_by_generator(k).to_affine();
    let crrl = |k: &_| crrl::secp256k1::Point::mulgen(k).encode_compressed();
    let secrets = singles(|s| secret(&s.secret));
    Race::new(ours(Constant).each(secrets, SecretKey::public_key, PublicKey::serialize))
        .peer(secp(Constant).each(singles(|s| s.secret), private::ecmult_gen, libsecp::serialize))
        .peer(peers::k256(Constant).each(singles(|s| k256_scalar(&s.secret)), k256, k256_bytes))
        .peer(peers::crrl(Constant).each(singles(|s| crrl_scalar(&s.secret)), crrl, same))
        .note("all results are affine")
}

fn any_point() -> Race<'static> {
    let ours = ours(Constant).each(
        singles(|s| (s.our_key(), secret(&s.other))),
        |(point, k)| ecdh::shared_secret_point(point, k),
        compressed,
    );
    let theirs = singles(|s| Term(s.their_key(), s.other));
    let k256 = singles(|s| (ProjectivePoint::from(k256_point(&s.key)), k256_scalar(&s.other)));
    let crrl = singles(|s| (crrl_point(&s.key), crrl_scalar(&s.other)));
    Race::new(ours)
        .peer(secp(Constant).each(theirs, private::ecmult_const, libsecp::serialize))
        .peer(peers::k256(Constant).each(k256, |(point, k)| (point * k).to_affine(), k256_bytes))
        .peer(peers::crrl(Constant).each(crrl, |(point, k)| (point * k).encode_compressed(), same))
        .note("all results are affine")
}

fn x_only<I: 'static>(
    input: impl Fn(&Sample) -> I,
    multiply: impl Fn(&I, &SecretKey) -> [u8; 32] + 'static,
    their_multiply: impl Fn(&I, &[u8; 32]) -> [u8; 32] + 'static,
) -> Race<'static> {
    let inputs = singles(|s| (input(s), secret(&s.other)));
    let theirs = singles(|s| (input(s), s.other));
    Race::new(ours(Constant).each(inputs, move |(x, k)| multiply(x, k), same))
        .peer(secp(Constant).each(theirs, move |(x, k)| their_multiply(x, k), same))
}

fn double_base() -> Race<'static> {
    let ours = ours(Variable).each(
        singles(|s| (Point::from(s.our_key()), scalar(&s.other), scalar(&s.message))),
        |(point, a, b)| point.mul_add_generator_vartime(a, b),
        point_bytes,
    );
    let k256 = peers::k256(Variable).each(
        singles(|s| (k256_point(&s.key).into(), k256_scalar(&s.other), k256_scalar(&s.message))),
        |(point, a, b)| ProjectivePoint::mul_by_generator_and_mul_add_vartime(b, a, point),
        |sum| k256_bytes(&sum.to_affine()),
    );
    let crrl = peers::crrl(Variable).each(
        singles(|s| (crrl_point(&s.key), crrl_scalar(&s.other), crrl_scalar(&s.message))),
        |(point, a, b)| point.mul_add_mulgen_vartime(a, b),
        |sum| sum.encode_compressed(),
    );
    let theirs = secp(Variable).each(
        singles(|s| (Term(s.their_key(), s.other), s.message)),
        |(term, b)| private::ecmult(term, b),
        private::Jacobian::serialize,
    );
    Race::new(ours).peer(theirs).peer(k256).peer(crrl).note("`ecmult`")
}

/// Small sums come in many sets, so that no branch predictor learns the scalars.
fn multi_scalar(terms: usize, on_each_backend: bool) -> Race<'static> {
    let total = terms.max(128);
    let scalars: Vec<_> = (0..total).map(|at| derived("term", at)).collect();
    let step = samples::first(1).next().expect("one sample").their_key();
    let points = std::iter::successors(Some(step), |point| Some(libsecp::add(point, &step)));
    let all: Vec<_> = points.zip(scalars).collect();
    let long = |point| libsecp::serialize_uncompressed(point);

    let our_terms: Vec<_> =
        all.iter().map(|(p, k)| (scalar(k), Point::from(public(&long(p))))).collect();
    let side = |backend| {
        let our_terms = our_terms.clone();
        ours(Variable).batch().chunks(
            total,
            terms,
            move |range| Ok(batch::multi_mul_vartime(backend, &our_terms[range])),
            |sums| Ok(sums.iter().flat_map(point_bytes).collect()),
        )
    };
    let their_terms: Vec<_> = all.iter().map(|&(point, k)| Term(point, k)).collect();
    let mut scratch = Scratch::new(terms);
    let theirs = secp(Variable).batch().chunks(
        total,
        terms,
        move |range| Ok(scratch.ecmult_multi(&their_terms[range])),
        |sums| Ok(sums.iter().flat_map(private::Jacobian::serialize).collect()),
    );
    if on_each_backend {
        return Race::per_backend(side).peer(theirs).goals(MULTI_GOALS);
    }
    let k256_point = |p| k256::PublicKey::from_sec1_bytes(&long(p)).expect("valid").to_projective();
    let k256_terms: Vec<_> = all.iter().map(|(p, k)| (k256_point(p), k256_scalar(k))).collect();
    let k256 = peers::k256(Variable).batch().chunks(
        total,
        terms,
        move |range| Ok(ProjectivePoint::lincomb_vartime(&k256_terms[range])),
        |sums| Ok(sums.iter().flat_map(|sum| k256_bytes(&sum.to_affine())).collect()),
    );
    let rests = if terms > 4096 { 3 } else { 1 };
    Race::new(side(Backend::best())).peer(theirs).peer(k256.every(rests))
}

fn key_exchange(suite: &mut Suite) -> Result<()> {
    let hash = SharedSecret::to_secret_bytes;
    let x_of = |point: &[u8; 33]| point[1..].to_vec();
    let our_inputs = || singles(|s| (s, secret(&s.other)));
    let their_keys = || singles(|s| (s.their_key(), s.other));
    suite.race("ECDH", || {
        let inputs = singles(|s| (s.our_key(), secret(&s.other)));
        Ok(Race::new(ours(Constant).each(inputs, |(key, k)| SharedSecret::new(key, k), hash))
            .peer(secp(Constant).each(their_keys(), |(key, k)| libsecp::ecdh(key, k), same))
            .chart("ECDH"))
    })?;
    suite.race("ECDH, with key parsing", || {
        Ok(Race::new(ours(Constant).each(
            our_inputs(),
            |(s, k)| SharedSecret::new(&s.our_key(), k),
            hash,
        ))
        .peer(secp(Constant).each(
            singles(|s| s),
            |s| libsecp::ecdh(&s.their_key(), &s.other),
            same,
        )))
    })?;
    let k256 =
        |point: &k256::AffinePoint, k: &k256::NonZeroScalar| k256::ecdh::diffie_hellman(k, point);
    let k256_x = |shared: &k256::ecdh::SharedSecret| *shared.raw_secret_bytes();
    let k256_secret =
        |s: &Sample| k256::NonZeroScalar::new(k256_scalar(&s.other)).expect("not zero");
    suite.race("x-only ECDH", || {
        let inputs = singles(|s| (s.our_x_only(), secret(&s.other)));
        let k256_inputs = singles(|s| (k256_point(&s.key), k256_secret(s)));
        Ok(Race::new(ours(Constant).each(inputs, |(key, k)| ecdh::shared_x(key, k), same))
            .peer(secp(Constant).each(their_keys(), |(key, k)| libsecp::ecdh_point(key, k), x_of))
            .peer(peers::k256(Constant).each(k256_inputs, move |(key, k)| k256(key, k), k256_x))
            .note("`ecdh` without its hash"))
    })?;
    suite.race("x-only ECDH, with key parsing", || {
        let run = |(s, k): &(&Sample, _)| ecdh::shared_x_from_bytes(&s.x(), k).expect("a valid x");
        let theirs = |s: &&Sample| libsecp::ecdh_point(&s.their_key(), &s.other);
        let k256_inputs = singles(|s| (s.key, k256_secret(s)));
        Ok(Race::new(ours(Constant).each(our_inputs(), run, same))
            .peer(secp(Constant).each(singles(|s| s), theirs, x_of))
            .peer(peers::k256(Constant).each(
                k256_inputs,
                move |(key, k)| k256(&k256_point(key), k),
                k256_x,
            ))
            .note("`ec_pubkey_parse`, then `ecdh` without its hash"))
    })
}

fn rows(suite: &mut Suite) -> Result<()> {
    suite.table("One multiplication");
    suite.race("ecmult_gen", || Ok(generator()))?;
    suite.race("ecmult_const", || Ok(any_point()))?;
    suite.race("ecmult_const_xonly", || {
        Ok(x_only(
            |s| (s.our_x_only(), s.x()),
            |(key, _), k| ecdh::shared_x(key, k),
            |(_, x), k| private::ecmult_const_xonly(x, None, k, true),
        ))
    })?;
    suite.race("ecmult_const_xonly, with the curve check", || {
        Ok(x_only(
            Sample::x,
            |x, k| ecdh::shared_x_from_bytes(x, k).expect("a valid x"),
            |x, k| private::ecmult_const_xonly(x, None, k, false),
        ))
    })?;
    suite.race("ecmult_const_xonly, with the curve check and a denominator", || {
        let fraction = |s: &Sample| {
            let [x, denominator] = [&s.x(), &s.message].map(FieldElement::from_bytes);
            [x.times(denominator).to_bytes(), s.message]
        };
        Ok(x_only(
            fraction,
            |[n, d], k| ecdh::shared_x_from_fraction(n, d, k).expect("a valid x"),
            |[n, d], k| private::ecmult_const_xonly(n, Some(d), k, false),
        ))
    })?;
    suite.race("a·P + b·G", || Ok(double_base()))?;
    key_exchange(suite)?;

    suite.table("One term of a sum");
    let name = |terms| format!("ecmult_multi, {}", counted(terms, "point"));
    for terms in [2, 8, 32, 128, 512, 2048, 8192, 32_768] {
        if terms <= suite.size(usize::MAX, 2048) {
            suite.race(&name(terms), || Ok(multi_scalar(terms, false)))?;
        }
    }
    let terms = suite.size(4096, 256);
    suite.race(&name(terms), || Ok(multi_scalar(terms, true)))?;
    suite.skip_absent_backends(&name(terms));
    Ok(())
}
