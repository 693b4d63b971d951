//! The batch algorithms on every back end, at sizes around each change of method.

use super::*;
use crate::arith::batch::{self, Method};
use crate::backend::tests::backends;

/// Around the first vector, and the numbers of vectors from which tables are affine (5), sums of
/// G's multiples are affine (20), and a second block begins (32).
fn sizes(lanes: usize) -> impl Iterator<Item = usize> {
    let edges = [1, 4, 19, 32].into_iter().flat_map(move |n| [n * lanes, n * lanes + 1]);
    [0, 1, 2, 3, 4, 129].into_iter().chain(edges)
}

fn all_bytes(points: &[Affine]) -> Vec<Option<[u8; 33]>> {
    points.iter().map(|point| Some(point.to_compressed())).collect()
}

#[test]
fn multiplications_match_libsecp256k1_at_every_boundary() {
    let scalars: Vec<_> =
        extreme_scalars().into_iter().chain(random_scalars(15, 257)).take(257).collect();
    let bases = random_scalars(16, 257);
    let points: Vec<_> = bases.iter().copied().map(affine).collect();
    let each = |f: &dyn Fn(usize) -> Scalar| (0..257).map(|i| expected(f(i))).collect::<Vec<_>>();
    let plain = each(&|i| scalars[i]);
    let products = each(&|i| scalars[i] * bases[i]);
    let sums = each(&|i| scalars[i] + bases[i]);
    for backend in backends() {
        for len in sizes(backend.lanes()) {
            let points = &points[..len];
            let scalars = &scalars[..len];
            assert_eq!(all_bytes(&batch::mul_generator(backend, scalars)), plain[..len]);
            assert_eq!(all_bytes(&batch::mul(backend, points, scalars)), products[..len]);
            let found = batch::add_generator_vartime(backend, points, scalars);
            assert_eq!(all_bytes(&found.into_iter().flatten().collect::<Vec<_>>()), sums[..len]);
        }
    }
}

/// Each scalar times each base times G, and what `mul_shared` takes to compute that.
fn shared_case(
    scalars: &[Scalar],
    bases: &[Scalar],
) -> (Vec<Recoded>, Vec<Affine>, Vec<Option<[u8; 33]>>) {
    let products = scalars.iter().flat_map(|&k| bases.iter().map(move |&base| expected(k * base)));
    let points = bases.iter().copied().map(affine).collect();
    (scalars.iter().map(Recoded::new).collect(), points, products.collect())
}

/// One exceptional addition would spoil the products of all scalars, not only its own.
#[test]
fn every_method_for_many_scalars_takes_every_kind_of_key() {
    let scalars = extreme_scalars();
    let bases = random_scalars(17, 17);
    for (wallets, rows) in [(1, 9), (4, 0), (3, 17), (9, 5), (scalars.len(), 1)] {
        let (recoded, points, products) = shared_case(&scalars[..wallets], &bases[..rows]);
        for backend in backends() {
            for method in Method::ALL {
                let found = batch::mul_shared_by(method, backend, &points, &recoded);
                assert_eq!(
                    all_bytes(&found),
                    products,
                    "{backend} {method:?}: {wallets} by {rows}"
                );
            }
        }
    }
}

#[test]
fn the_sizes_of_the_taint_check_reach_every_method() {
    let sizes = include!("taint_sizes.in");
    // 256-bit vectors look up 32 wallets at a time.
    assert!(sizes[3].0 > 32);
    for lanes in [2, 4, 8] {
        assert_eq!(sizes.map(|(wallets, rows)| Method::best(lanes, rows, wallets)), Method::ALL);
    }
}

#[test]
fn many_scalars_keep_their_places_from_block_to_block() {
    let scalars = random_scalars(23, 130);
    let bases = random_scalars(24, 25);
    let (recoded, points, products) = shared_case(&scalars, &bases);
    for backend in backends() {
        // With this many scalars, neither method holds all these points at once.
        for (method, rows) in [
            (Method::PointsInLanes { sums: 3 }, backend.lanes() + 1),
            (Method::ScalarsInLanes, 3 * backend.lanes() + 1),
        ] {
            let found = batch::mul_shared_by(method, backend, &points[..rows], &recoded);
            let wanted = products.chunks(bases.len()).flat_map(|products| &products[..rows]);
            assert!(all_bytes(&found).iter().eq(wanted), "{backend} {method:?}");
        }
    }
}

/// The base is a spend key, which a client chooses: here to equal a part of the sum, or all of it.
#[test]
fn multiples_of_the_generator_as_bases_spare_their_neighbours() {
    let mut scalars = random_scalars(25, 41);
    let mut bases = random_scalars(26, 41);
    for i in 0..12 {
        let small = Scalar::from(i as u64 / 2 + 1).negate_if((i as u8 & 1).into());
        bases[2 * i] = small;
        (scalars[2 * i + 1], bases[2 * i + 1]) =
            (Scalar::from(if i < 2 { 0 } else { i as u64 / 2 + 1 }), small);
    }
    (bases[30], bases[31]) = (scalars[30], -scalars[31]);
    let sums: Vec<_> = scalars.iter().zip(&bases).map(|(&k, &base)| expected(k + base)).collect();
    assert!(sums.iter().filter(|sum| sum.is_none()).count() > 1);
    let points: Vec<_> = bases.into_iter().map(affine).collect();
    for backend in backends() {
        // Jacobian sums, affine sums, and two blocks of those.
        for len in [8 * backend.lanes(), 41 * backend.lanes(), 256 * backend.lanes() + 1] {
            let points: Vec<_> = points.iter().copied().cycle().take(len).collect();
            let scalars: Vec<_> = scalars.iter().copied().cycle().take(len).collect();
            let found = batch::add_generator_vartime(backend, &points, &scalars);
            let found = found.into_iter().map(|sum| sum.map(Affine::to_compressed));
            assert!(found.eq(sums.iter().copied().cycle().take(len)), "{backend}: {len}");
        }
    }
}

#[test]
fn the_curve_check_judges_each_lane_by_itself() {
    let mut points: Vec<_> = random_scalars(27, 19).into_iter().map(affine).collect();
    let bad = [0, 6, 7, 18];
    bad.iter().for_each(|&i| points[i].y = points[i].y + Fe::from_u64(1));
    let wanted: Vec<_> = (0..points.len()).map(|i| !bad.contains(&i)).collect();
    for backend in backends() {
        assert_eq!(batch::are_on_curve_vartime(backend, &points), wanted, "{backend}");
    }
}

#[test]
fn doublings_and_infinity_spare_their_neighbours() {
    let mut a = random_scalars(18, 21);
    let mut b = random_scalars(19, 21);
    let bases = random_scalars(20, 21);
    (b[1], b[4]) = (a[1] * bases[1], -(a[4] * bases[4]));
    (a[8], b[9], a[10], b[10]) = (Scalar::ZERO, Scalar::ZERO, Scalar::ZERO, Scalar::ZERO);
    b[20] = -(a[20] * bases[20]);
    let points: Vec<_> = bases.iter().copied().map(affine).collect();
    let sums: Vec<_> = (0..21).map(|i| expected(a[i] * bases[i] + b[i])).collect();
    for backend in backends() {
        let found = batch::mul_add_generator_vartime(backend, &points, &a, &b);
        assert_eq!(found.iter().map(|p| p.map(Affine::to_compressed)).collect::<Vec<_>>(), sums);
    }
}

#[test]
fn sums_include_equal_and_opposite_points() {
    let mut scalars = random_scalars(21, 20);
    (scalars[3], scalars[19]) = (scalars[2], -scalars[18]);
    let points: Vec<_> = scalars.iter().copied().map(affine).collect();
    let prefix = |k| expected(k).map(|key| u64::from_be_bytes(key[1..9].try_into().unwrap()));
    let prefixes: Vec<_> =
        scalars.windows(2).map(|k| [prefix(k[0] + k[1]), prefix(k[0] - k[1])]).collect();
    let pairs: Vec<_> =
        points.windows(2).map(|pair| [&pair[0], &pair[1]]).cycle().take(1030).collect();
    for backend in backends() {
        let found = batch::sum_prefixes_vartime(backend, &pairs, true);
        assert!(found.iter().eq(prefixes.iter().cycle().take(1030)), "{backend}");
        let sums = batch::add_vartime(backend, &pairs)
            .into_iter()
            .map(|sum| sum.map(Affine::to_compressed));
        assert!(
            sums.eq(scalars
                .windows(2)
                .map(|k| expected(k[0] + k[1]))
                .collect::<Vec<_>>()
                .into_iter()
                .cycle()
                .take(1030))
        );
    }
}

#[test]
fn lifting_matches_libsecp256k1() {
    let xs = samples(22, 50).into_iter().filter_map(Fe::from_limbs_vartime);
    let items: Vec<_> = xs.zip([false, true].into_iter().cycle()).collect();
    let parse = |&(x, odd): &(Fe, bool)| {
        let bytes = Affine { x, y: Fe::from_u64(odd.into()) }.to_compressed();
        secp256k1::PublicKey::from_slice(&bytes)
            .ok()
            .map(|key| key.serialize_uncompressed()[33..].to_vec())
    };
    for backend in backends() {
        for len in [0, 1, 2, 11, 12, 13, 24, 25, items.len()] {
            let found = batch::lift_x_vartime(backend, &items[..len]);
            let ys = found.iter().map(|point| point.map(|point| point.y.to_bytes().to_vec()));
            assert!(ys.eq(items[..len].iter().map(parse)), "{backend}: {len}");
        }
    }
}
