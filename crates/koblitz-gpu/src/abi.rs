//! What the hosts and the kernels must agree on. The kernels' side is generated from this file.

use std::fmt::Write;

use koblitz::internals::kernel_data::DIGIT_WORDS;

macro_rules! kernels {
    ($($variant:ident = $name:literal),* $(,)?) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kernel { $($variant),* }

        impl Kernel {
            /// In the order of the variants.
            pub const NAMES: &[&str] = &[$($name),*];
        }
    };
}

kernels! {
    Invert = "invert",
    Multiply = "multiply",
    AddGenerator = "add_generator",
    MultiplyGenerator = "multiply_generator",
    ScanDecode = "scan_decode",
    ScanHash = "scan_hash",
    ScanMatch = "scan_match",
    ScanLift = "scan_lift",
    ScanLookUp = "scan_look_up",
    VerifyLoad = "verify_load",
    VerifyPrepare = "verify_prepare",
    VerifyCheck = "verify_check",
    SignNonce = "sign_nonce",
    SignFinish = "sign_finish",
    Probe = "probe",
}

macro_rules! arguments {
    ($($(#[$doc:meta])* $field:ident),* $(,)?) => {
        /// Every kernel's arguments. Positions count words from the start of the batch's memory.
        #[derive(Clone, Copy, Debug, Default)]
        #[repr(C)]
        pub struct Args { $($(#[$doc])* pub $field: u32),* }

        const FIELDS: &[&str] = &[$(stringify!($field)),*];
    };
}

arguments! {
    /// The items of this launch, and the threads that it starts.
    count, threads,
    /// Where the columns start, and how many items each has room for.
    columns, stride,
    status, results,
    /// One of the `MODE_` values.
    mode,
    /// The column to invert.
    column,
    /// Where the records or tweaks are.
    items,
    /// How many points there are to multiply, and whether their tweaks are compressed.
    rows, compressed,
    wallets, offsets, prefixes, keys,
    /// The labels' hash table, and its length less one.
    slots, slot_mask,
    pass,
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

    MODE_SCAN: u32 = 0;
    MODE_ECDSA: u32 = 1;
    MODE_SCHNORR: u32 = 2;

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
    let mut text = format!("typedef struct {{ u32 {}; }} Args;\n", FIELDS.join(", "));
    for (name, value) in CONSTANTS {
        let _ = writeln!(text, "#define {name} {value}u");
    }
    text
}
