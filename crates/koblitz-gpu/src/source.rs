//! The kernels' text for each platform, and the tables that they read.

use std::fmt::Write;

use koblitz::kernel_data;

use crate::abi;
use crate::device::Api;

macro_rules! kernel_files {
    ($($name:literal),*) => {
        concat!($("#line 1 \"", $name, "\"\n", include_str!(concat!("../kernels/", $name))),*)
    };
}

/// Each file uses only those before it.
const KERNELS: &str = kernel_files!(
    "carry.h",
    "integer.h",
    "field.h",
    "scalar.h",
    "memory.h",
    "curve.h",
    "sha256.h",
    "invert.h",
    "ladder.h",
    "recode.h",
    "generator.h",
    "scan.h",
    "verify.h",
    "sign.h",
    "probe.h"
);

/// The platform's prelude, the generated constants, and the kernels.
pub fn source(api: Api) -> String {
    let mut text = String::from(match api {
        Api::Cuda => kernel_files!("prelude/cuda.h"),
        Api::Metal => kernel_files!("prelude/metal.h"),
        Api::OpenCl => kernel_files!("prelude/opencl.h"),
    });
    text += &abi::header();
    let public_table = ("PUBLIC_TABLE", kernel_data::generator_tables()[0].len() / 4);
    for (name, value) in kernel_data::values().into_iter().chain([public_table]) {
        let _ = writeln!(text, "#define {name} {value}");
    }
    for (name, words) in kernel_data::lists() {
        let words: Vec<_> = words.iter().map(|word| format!("{word:#x}u")).collect();
        let _ = writeln!(text, "#define {name} {{{}}}", words.join(", "));
    }
    text + KERNELS
}

/// The generator's table for secret scalars, and then that for public ones.
pub(crate) fn tables() -> Vec<u32> {
    let words = kernel_data::generator_tables().into_iter().flat_map(|table| table.as_chunks().0);
    words.map(|&bytes| u32::from_le_bytes(bytes)).collect()
}
