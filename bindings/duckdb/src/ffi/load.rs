//! Taking DuckDB's API, and connecting to register functions.

use std::ffi::{CStr, c_char, c_void};
use std::{ptr, slice};

use super::api::{self, Handle, Owned};
use super::guard;
use crate::Result;

/// `duckdb_extension_access`.
#[repr(C)]
pub struct Access {
    set_error: unsafe extern "C" fn(Handle, *const c_char),
    get_database: unsafe extern "C" fn(Handle) -> *mut Handle,
    get_api: unsafe extern "C" fn(Handle, *const c_char) -> *const *mut c_void,
}

/// # Safety
/// `info` and `access` must be DuckDB's, and its API of this `version` must have as many `slots`.
pub unsafe fn load(
    info: Handle,
    access: &Access,
    version: &CStr,
    slots: usize,
    register: impl FnOnce(Handle) -> Result<()>,
) -> bool {
    // SAFETY: the caller's. DuckDB has recorded an error of its own when it returns null.
    unsafe {
        let table = (access.get_api)(info, version.as_ptr());
        let database = (access.get_database)(info);
        if table.is_null() || database.is_null() {
            return false;
        }
        let loaded = guard(|| {
            api::install(slice::from_raw_parts(table, slots));
            let mut connection = ptr::null_mut();
            if api::connect(*database, &mut connection) != api::SUCCESS {
                return Err("cannot connect to the database".into());
            }
            register(Owned::new(connection, api::disconnect).get())
        });
        loaded.map_err(|message| (access.set_error)(info, message.as_ptr())).is_ok()
    }
}

pub fn check_registered(name: &CStr, registered: bool) -> Result<()> {
    let name = name.to_string_lossy();
    let error = || format!("cannot register {name}: another extension may already provide it");
    registered.then_some(()).ok_or_else(error)
}
