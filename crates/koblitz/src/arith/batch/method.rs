//! The ways to multiply many points by many scalars, and the choice between them.

use crate::arith::eisenstein::DIGITS;

/// The costs of the parts, in products of vectors. They are counted, and the order that they give
/// has been checked by timing on `avx2` alone.
mod cost {
    pub const INVERSION: usize = 120;
    pub const TIMES_NINE: usize = 20;
    pub const TABLE: usize = 100;
    pub const JACOBIAN_ADDITION: usize = 12;
    pub const AFFINE_ADDITION: usize = 7;
    pub const MASKED_LOOKUP: usize = 2;
    pub const TRANSPOSITION: usize = 15;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// One pair of a point and a scalar a lane, which share nothing.
    Ladders,
    /// One point a lane. Each scalar has this many sums, so the points need that many times fewer
    /// tables.
    PointsInLanes { sums: usize },
    /// One scalar a lane, and one sum.
    ScalarsInLanes,
}

impl Method {
    pub const ALL: [Self; 4] = [
        Self::Ladders,
        Self::PointsInLanes { sums: 6 },
        Self::PointsInLanes { sums: 3 },
        Self::ScalarsInLanes,
    ];

    pub fn best(lanes: usize, points: usize, scalars: usize) -> Self {
        // With one lane a permute is a masked look-up, and saves nothing.
        let methods = &Self::ALL[..if lanes == 1 { 3 } else { 4 }];
        *methods.iter().min_by_key(|method| method.cost(lanes, points, scalars)).expect("not empty")
    }

    pub fn sums(self) -> usize {
        if let Self::PointsInLanes { sums } = self { sums } else { 1 }
    }

    fn cost(self, lanes: usize, points: usize, scalars: usize) -> u64 {
        use cost::*;
        let sums = self.sums();
        let links = DIGITS.div_ceil(self.sums());
        let round = TIMES_NINE + JACOBIAN_ADDITION;
        let chain = (links - 1) * sums * TIMES_NINE + links * TABLE;
        let times = |count: usize, cost: usize| count as u64 * cost as u64;
        let vectors = points.div_ceil(lanes);
        let shared = times(vectors, chain) + times(links + 8, INVERSION);
        match self {
            Self::Ladders => {
                let ladder = TABLE + (DIGITS - 1) * (round + MASKED_LOOKUP);
                times((points * scalars).div_ceil(lanes), ladder) + times(1, INVERSION)
            }
            Self::PointsInLanes { .. } => {
                let additions = (links - 1) * sums * (AFFINE_ADDITION + MASKED_LOOKUP);
                shared + times(vectors * scalars, additions + sums * round)
            }
            Self::ScalarsInLanes => {
                let additions = times(points * scalars.div_ceil(lanes), DIGITS * AFFINE_ADDITION);
                shared + times(vectors, links * TRANSPOSITION) + additions
            }
        }
    }
}
