//! Run-time detection of CPU features.

/// Defines `Feature` from each variant and its name.
macro_rules! features {
    ($($variant:ident: $name:tt),*) => {
        #[derive(Clone, Copy)]
        #[cfg_attr(not(all(target_arch = "x86_64", target_feature = "sse2")), allow(dead_code))]
        pub enum Feature {
            $($variant),*
        }

        impl Feature {
            /// Those that this architecture can have.
            pub const ALL: &[Self] = &[$(
                #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
                Self::$variant
            ),*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name),*
                }
            }

            pub fn is_present(self) -> bool {
                #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
                match self {
                    $(Self::$variant => {
                        cpufeatures::new!(feature, $name);
                        feature::get()
                    })*
                }
                #[cfg(not(all(target_arch = "x86_64", target_feature = "sse2")))]
                false
            }
        }
    };
}

features!(
    Avx2: "avx2",
    Fma: "fma",
    F16c: "f16c",
    Bmi2: "bmi2",
    Adx: "adx",
    Sha: "sha",
    AvxIfma: "avxifma",
    Avx512F: "avx512f",
    Avx512Vl: "avx512vl",
    Avx512Ifma: "avx512ifma"
);
