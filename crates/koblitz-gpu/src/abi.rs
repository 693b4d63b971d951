//! What the hosts and the kernels must agree on. The kernels' side is generated from this file.

use std::fmt::Write;

use koblitz::kernel_data::DIGIT_WORDS;

/// The arguments that every kernel starts with: the items of the launch, the threads that it starts,
/// where the columns begin, and how many items each has room for.
const COMMON_FIELDS: [&str; 4] = ["count", "threads", "columns", "stride"];

/// The arguments that are one kernel's own.
pub trait Arguments {
    const KERNEL: Kernel;

    fn words(&self) -> Vec<u32>;
}

macro_rules! kernels {
    ($($variant:ident = $name:literal { $($(#[$doc:meta])* $field:ident),* $(,)? })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kernel { $($variant),* }

        impl Kernel {
            /// In the order of the variants.
            pub const NAMES: &[&str] = &[$($name),*];
            const FIELDS: &[&[&str]] = &[$(&[$(stringify!($field)),*]),*];
        }

        $(
            pub struct $variant { $($(#[$doc])* pub $field: u32),* }

            impl Arguments for $variant {
                const KERNEL: Kernel = Kernel::$variant;

                fn words(&self) -> Vec<u32> {
                    vec![$(self.$field),*]
                }
            }
        )*
    };
}

// A field without a comment is a position, in words from the start of the batch's memory. The
// exception is `rows`, which counts them.
kernels! {
    Invert = "invert" {
        /// One of the `COLUMN_` values.
        column,
        /// 1 to invert modulo n, and 0 for p.
        scalars,
    }
    AddGenerator = "add_generator" {}
    MultiplyGenerator = "multiply_generator" {}
    ScanDecode = "scan_decode" {
        tweaks,
        status,
        /// 1 for compressed tweaks, and 0 for raw ones.
        compressed,
    }
    ScanMultiply = "scan_multiply" { wallets, rows }
    ScanHash = "scan_hash" {}
    ScanOutput = "scan_output" { wallets, rows }
    ScanMatch = "scan_match" {
        wallets, rows, offsets, prefixes, status,
        /// 0 for the plain address, and then one for each group of labels.
        pass,
    }
    ScanLift = "scan_lift" { rows, offsets, keys }
    ScanLookUp = "scan_look_up" {
        rows, offsets, status, slots,
        /// The number of slots less one.
        slot_mask,
    }
    VerifyLoad = "verify_load" { records }
    VerifyPrepare = "verify_prepare" {
        records,
        /// 1 for ECDSA and 0 for BIP-340, here and below.
        ecdsa,
    }
    VerifyMultiply = "verify_multiply" {}
    VerifyCheck = "verify_check" { records, status, ecdsa }
    SignNonce = "sign_nonce" { records, ecdsa }
    SignFinish = "sign_finish" { records, status, results, ecdsa }
    Probe = "probe" { pairs, status, results }
}

macro_rules! constants {
    ($($(#[$doc:meta])* $name:ident: $type:ty = $value:expr;)*) => {
        $($(#[$doc])* pub const $name: $type = $value;)*

        const CONSTANTS: &[(&str, usize)] = &[$((stringify!($name), $name as usize)),*];
    };
}

constants! {
    /// Threads in a block or work-group.
    GROUP_SIZE: u32 = 128;
    /// Labels that share one inversion.
    LABEL_GROUP: usize = 16;
    /// A row with more outputs than this has them sorted, and is bisected.
    NARROW_ROW: usize = 16;
    /// The most slots that a search of the labels' hash table tries.
    MAX_PROBES: usize = 64;

    /// A status of zero means that the item never ran.
    STATUS_NO: u32 = 1;
    STATUS_YES: u32 = 2;
    /// A label's fingerprint matched, which need not be a payment.
    STATUS_CANDIDATE: u32 = 3;
    /// An addition met equal or opposite points, so the CPU must decide.
    STATUS_EXCEPTIONAL: u32 = 4;
    STATUS_INVALID: u32 = 5;

    COLUMN_X: u32 = 0;
    COLUMN_Y: u32 = 1;
    COLUMN_Z: u32 = 2;
    COLUMN_K: u32 = 3;
    COLUMN_PRODUCTS: u32 = 4;
    COLUMN_PX: u32 = 5;
    COLUMN_PY: u32 = 6;
    /// The last column, which is `DIGIT_WORDS` wide rather than eight.
    COLUMN_DIGITS: u32 = 7;

    /// A wallet is its scan key's digits, its spend key, and the place and count of its labels.
    WALLET_SPEND: usize = DIGIT_WORDS;
    WALLET_LABELS: usize = WALLET_SPEND + 16;
    WALLET_WORDS: usize = WALLET_LABELS + 2;
    VERIFY_WORDS: usize = 40;
    SIGN_WORDS: usize = 26;
    PROBE_RESULTS: usize = 7;
}

/// The words that all columns together hold for one item.
pub const COLUMN_WORDS: usize = 8 * COLUMN_DIGITS as usize + DIGIT_WORDS;

/// This file, in C.
pub fn header() -> String {
    let mut text = String::new();
    for (name, fields) in Kernel::NAMES.iter().zip(Kernel::FIELDS) {
        let fields = [&COMMON_FIELDS, *fields].concat().join(", ");
        let _ = writeln!(text, "typedef struct {{ u32 {fields}; }} {name}_args;");
    }
    let _ = writeln!(text, "#define EACH_KERNEL(DO) DO({})", Kernel::NAMES.join(") DO("));
    for (name, value) in CONSTANTS {
        let _ = writeln!(text, "#define {name} {value}u");
    }
    text
}
