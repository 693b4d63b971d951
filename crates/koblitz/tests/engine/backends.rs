// The back ends that a test loops over. The unit tests include this file too.

use std::vec::Vec;

use koblitz::Backend;

/// All that this CPU has, or those named in `KOBLITZ_TEST_BACKENDS`, which it must then have.
pub fn backends() -> Vec<Backend> {
    // WebAssembly prints nothing, so this is how `.ci/wasm/test.mjs` knows that tests ran.
    #[cfg(target_feature = "simd128")]
    {
        #[allow(unsafe_code)]
        #[link(wasm_import_module = "host")]
        unsafe extern "C" {
            safe fn count_simd128_test();
        }
        count_simd128_test();
    }
    match std::env::var("KOBLITZ_TEST_BACKENDS") {
        Ok(names) => names.split(',').map(|name| name.parse().expect(name)).collect(),
        Err(_) => Backend::available().collect(),
    }
}
