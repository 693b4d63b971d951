//! Point and field arithmetic. libsecp256k1 exports none of it.

use anyhow::Result;
use crrl::field::GFsecp256k1;
use k256::elliptic_curve::hazmat::FieldArithmetic;
use koblitz::Point;
use koblitz::internals::FieldElement;

use crate::data::samples::{Sample, singles};
use crate::groups::ecmult::point_bytes;
use crate::harness::Timing::{self, Constant, Variable};
use crate::harness::{Label, Race, Side, Suite};
use crate::peers::{self, ours, reversed};

type K256Element = <k256::Secp256k1 as FieldArithmetic>::FieldElement;

/// Makes two operands from a sample, and encodes a result.
type Codec<T, const N: usize> = (fn(&Sample) -> [T; 2], fn(&T) -> [u8; N]);

/// Each call waits for the one before, so the figure is a latency.
fn chain<T: Copy + 'static, const N: usize>(
    label: Label,
    length: usize,
    (from, bytes): Codec<T, N>,
    step: impl Fn(T, &T) -> T + 'static,
) -> Side<'static> {
    let run =
        move |[start, other]: &[T; 2]| (0..length).fold(*start, |value, _| step(value, other));
    label.each(singles(from), run, bytes).weight(length)
}

fn points(suite: &mut Suite) -> Result<()> {
    // Doubled points have a z other than 1, which no library may then exploit.
    let our: Codec<Point, 33> = (
        |s| {
            [s.our_key().into(), Point::from(s.our_key()).double().double()]
                .map(|p: Point| p.double())
        },
        point_bytes,
    );
    let k256: Codec<k256::ProjectivePoint, 33> = (
        |s| {
            let point = k256::ProjectivePoint::from(peers::k256_point(&s.key)).double();
            [point, point.double().double()]
        },
        |point| peers::k256_bytes(&point.to_affine()),
    );
    let crrl: Codec<crrl::secp256k1::Point, 33> = (
        |s| [1, 3].map(|n| peers::crrl_point(&s.key).xdouble(n)),
        |point| point.encode_compressed(),
    );
    suite.race("point doubling", || {
        Ok(Race::new(chain(ours(Constant), 16, our, |p, _| p.double()))
            .peer(chain(peers::k256(Constant), 16, k256, |p, _| p.double()))
            .peer(chain(peers::crrl(Constant), 16, crrl, |p, _| p.double())))
    })?;
    let add =
        |ours| {
            Ok(Race::new(ours)
                .peer(chain(peers::k256(Constant), 16, k256, |p, q| p + q))
                .peer(chain(peers::crrl(Constant), 16, crrl, |p, q| p + q)))
        };
    suite.race("point addition", || add(chain(ours(Constant), 16, our, |p, q| p + *q)))?;
    suite.race("point addition, variable time", || {
        add(chain(ours(Variable), 16, our, |p, q| p.add_vartime(q)))
    })
}

fn field_race(
    (timing, length): (Timing, usize),
    our: impl Fn(FieldElement, &FieldElement) -> FieldElement + 'static,
    k256: impl Fn(K256Element, &K256Element) -> K256Element + 'static,
    crrl: impl Fn(GFsecp256k1, &GFsecp256k1) -> GFsecp256k1 + 'static,
) -> Result<Race<'static>> {
    let a: Codec<FieldElement, 32> =
        (|s| [&s.secret, &s.other].map(FieldElement::from_bytes), |x| x.to_bytes());
    let b: Codec<K256Element, 32> = (
        |s| [s.secret, s.other].map(|x| K256Element::from_bytes(&x.into()).expect("below p")),
        |x| x.to_bytes().into(),
    );
    let c: Codec<GFsecp256k1, 32> = (
        |s| [s.secret, s.other].map(|x| GFsecp256k1::decode_reduce(&reversed(x))),
        |x| reversed(x.encode()),
    );
    Ok(Race::new(chain(ours(timing), length, a, our))
        .peer(chain(peers::k256(timing), length, b, k256))
        .peer(chain(peers::crrl(Constant), length, c, crrl)))
}

pub fn rows(suite: &mut Suite) -> Result<()> {
    suite.table("Arithmetic, each step waiting for the last");
    points(suite)?;
    suite.race("field multiplication", || {
        field_race((Constant, 64), |a, b| a.times(*b), |a, b| a * b, |a, b| a * b)
    })?;
    suite.race("field squaring", || {
        field_race((Constant, 64), |a, _| a.square(), |a, _| a.square(), |a, _| a.square())
    })?;
    let crrl = |a, _: &_| GFsecp256k1::ONE / a;
    suite.race("field inversion", || {
        field_race((Constant, 1), |a, _| a.invert(), |a, _| a.invert().expect("not zero"), crrl)
    })?;
    suite.race("field inversion, variable time", || {
        let k256 = |a: K256Element, _: &_| a.invert_vartime().expect("not zero");
        field_race((Variable, 1), |a, _| a.invert_vartime(), k256, crrl)
    })
}
