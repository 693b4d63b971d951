//! [`Point`]'s sums of public multiples, each by the method that suits its length.

use super::point::prefetched;
use super::{Point, Scalar, multi};

impl Point {
    /// k·self for a public k and a public point.
    #[must_use]
    pub fn mul_vartime(&self, k: &Scalar) -> Self {
        multi::mul_vartime(self, k)
    }

    /// a·self + b·G, for public values only.
    #[must_use]
    pub fn mul_add_generator_vartime(&self, a: &Scalar, b: &Scalar) -> Self {
        let digits = prefetched(b);
        self.mul_vartime(a).add_generator_terms_vartime(&digits)
    }

    /// The sum of each scalar times its point, for public values only.
    ///
    /// With the `alloc` feature, 20 terms or more are copied to the heap and summed on the best back
    /// end. Otherwise it allocates nothing, and goes through the terms several times.
    pub fn multi_mul_vartime<I>(terms: I) -> Self
    where
        I: IntoIterator<Item = (Scalar, Self), IntoIter: Clone>,
    {
        let terms = terms.into_iter();
        #[cfg(feature = "alloc")]
        if terms.clone().nth(super::batch::LANES_FROM - 1).is_some() {
            let terms: alloc::vec::Vec<_> = terms.collect();
            return super::batch::multi_mul_vartime(crate::Backend::best(), &terms);
        }
        multi::sum_on_stack(terms)
    }
}
