//! Run-time detection of CPU features.

/// Defines `Feature` from each architecture's variants and their names.
macro_rules! features {
    ($($architecture:meta => { $($variant:ident: $name:tt),* })*) => {
        #[derive(Clone, Copy)]
        #[allow(dead_code, reason = "each architecture asks about its own")]
        pub enum Feature {
            $($($variant,)*)*
        }

        impl Feature {
            /// Those that this architecture can have.
            pub const ALL: &[Self] = &[$($(#[cfg($architecture)] Self::$variant,)*)*];

            pub fn name(self) -> &'static str {
                match self {
                    $($(Self::$variant => $name,)*)*
                }
            }

            #[inline]
            pub fn is_present(self) -> bool {
                match self {
                    $($(
                        #[cfg($architecture)]
                        Self::$variant => {
                            cpufeatures::new!(feature, $name);
                            feature::get()
                        }
                        #[cfg(not($architecture))]
                        Self::$variant => false,
                    )*)*
                }
            }
        }
    };
}

features! {
    all(target_arch = "x86_64", target_feature = "sse2") => {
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
    }
    target_arch = "aarch64" => {
        Sha2: "sha2",
        Dit: "dit"
    }
}
