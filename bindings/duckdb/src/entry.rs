//! The entry points that DuckDB calls on `LOAD`.

use crate::ffi::api::{self, Handle};
use crate::ffi::{Access, load};
use crate::{scan, secp256k1, ufsecp, verify};

#[unsafe(no_mangle)]
unsafe extern "C" fn koblitz_init_c_api(info: Handle, access: &Access) -> bool {
    let families = [secp256k1::FUNCTIONS, scan::FUNCTIONS, verify::FUNCTIONS];
    // SAFETY: DuckDB's arguments are passed on, and every version has the stable slots.
    unsafe {
        load(info, access, c"v1.2.0", api::STABLE_SLOTS, |connection| {
            families.into_iter().flatten().try_for_each(|function| function.register(connection))
        })
    }
}

/// Called by `ufsecp_init_c_api`, which is in C++ so that Cargo needs no C++ compiler.
#[unsafe(no_mangle)]
unsafe extern "C" fn koblitz_load_ufsecp(
    info: Handle,
    access: &Access,
    take_table: api::Callback,
) -> bool {
    // SAFETY: DuckDB's arguments are passed on. The file's footer makes all but 1.4.4 refuse it.
    unsafe {
        load(info, access, c"v1.4.4", api::ALL_SLOTS, |connection| {
            ufsecp::FUNCTIONS.iter().try_for_each(|function| function.register(connection))?;
            ufsecp::SCANS.iter().try_for_each(|function| function.register(connection, take_table))
        })
    }
}
