//! BIP-324's `XSwiftEC` and `XSwiftECInv`. Both take public data, in variable time.

use crate::arith::Fe;

pub(super) const ON_CURVE: &str = "XSwiftEC maps every input to the curve";

const ROOT_OF_MINUS_3: Fe =
    Fe::from_hex("0a2d2ba93507f1df233770c2a797962cc61f6d15da14ecd47d8d27ae1cd5f852");

fn is_zero(a: Fe) -> bool {
    a.is_zero().into()
}

/// Whether n/d is on the curve: (n/d)³ + 7 is a square exactly when d⁴ times it is.
fn is_x(n: Fe, d: Fe) -> bool {
    (d * (n.square() * n + Fe::from_u64(7) * d.square() * d)).is_square_vartime()
}

/// The x that (u, t) encodes, as a numerator and a non-zero denominator.
///
/// With g = u³ + 7, s = t² and c = √−3, the BIP's three candidates are
/// u − (g + s)² / 3su² and u·(∓c·(g − s) − (g + s)) / 2(g + s).
pub(super) fn forward(u: Fe, t: Fe) -> (Fe, Fe) {
    let u = if is_zero(u) { Fe::ONE } else { u };
    let g = u.curve_rhs();
    let mut s = if is_zero(t) { Fe::ONE } else { t.square() };
    if is_zero(g + s) {
        s = Fe::from_u64(4) * s;
    }
    let sum = g + s;

    let d = Fe::from_u64(3) * s * u.square();
    let n = u * d - sum.square();
    if is_x(n, d) {
        return (n, d);
    }
    let twist = ROOT_OF_MINUS_3 * (g - s);
    let d = sum + sum;
    let n = -(u * (twist + sum));
    if is_x(n, d) { (n, d) } else { (u * (twist - sum), d) }
}

/// One of up to eight t, chosen by `case`, for which (u, t) encodes `x`.
///
/// Most calls fail, so the cheap tests for squares come before any root or inverse.
pub(super) fn inverse(x: Fe, u: Fe, case: u8) -> Option<Fe> {
    let g = u.curve_rhs();
    let (s, v) = if case & 2 == 0 {
        if (-(x + u)).curve_rhs().is_square_vartime() {
            return None;
        }
        // Not zero: otherwise x³ = u³ = −(x + u)³, and the test above would have returned.
        let denominator = -(u.square() + u * x + x.square());
        if !(g * denominator).is_square_vartime() {
            return None;
        }
        (g * denominator.invert_vartime(), x)
    } else {
        let s = x - u;
        if is_zero(s) || !s.is_square_vartime() {
            return None;
        }
        let r_squared = -(s * (Fe::from_u64(4) * g + Fe::from_u64(3) * s * u.square()));
        if !r_squared.is_square_vartime() || (case & 1 == 1 && is_zero(r_squared)) {
            return None;
        }
        (s, (r_squared.sqrt().0 * s.invert_vartime() - u).half())
    };
    let root = if case & 1 == 0 { -ROOT_OF_MINUS_3 } else { ROOT_OF_MINUS_3 };
    let t = s.sqrt().0 * (u * (Fe::ONE + root).half() + v);
    Some(if matches!(case & 5, 0 | 5) { -t } else { t })
}

#[cfg(all(test, feature = "std"))]
mod tests {
    use std::vec::Vec;

    use super::*;

    #[test]
    fn the_constant_is_the_principal_root_of_minus_3() {
        assert_eq!((-Fe::from_u64(3)).sqrt().0.to_bytes(), ROOT_OF_MINUS_3.to_bytes());
    }

    #[test]
    #[ignore = "needs the BIP-324 vectors in $KOBLITZ_TEST_DATA"]
    fn inverse_matches_bip324() {
        let default = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/data");
        let data = std::env::var("KOBLITZ_TEST_DATA").unwrap_or(default.into());
        let path = data + "/vectors/bip324/xswiftec_inv_test_vectors.csv";
        let text = std::fs::read_to_string(path).unwrap();
        assert_eq!(text.lines().count(), 33);
        for line in text.lines().skip(1) {
            let cells: Vec<_> = line.split(',').collect();
            let u = Fe::from_hex(cells[0]);
            let x = Fe::from_hex(cells[1]);
            for (case, expected) in (0..8).zip(&cells[2..]) {
                let t = inverse(x, u, case);
                assert_eq!(t.map(|t| ::hex::encode(t.to_bytes())).unwrap_or_default(), *expected);
                if let Some(t) = t {
                    let (n, d) = forward(u, t);
                    assert_eq!((x * d).to_bytes(), n.to_bytes());
                }
            }
        }
    }
}
