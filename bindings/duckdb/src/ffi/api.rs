//! The functions that we call, by their slots in the table that DuckDB hands to an extension.
//!
//! `libduckdb-sys` has these too, but it compiles an HTTP client to build, and it reads 1.4.4's
//! unstable slots from every host. tests/test_loading.py checks each line against DuckDB's header.

use std::ffi::{c_char, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};

/// Any of DuckDB's opaque handles.
pub type Handle = *mut c_void;
pub type Callback = unsafe extern "C-unwind" fn(Handle);
pub type TableCallback = unsafe extern "C-unwind" fn(Handle, Handle);
pub type ScalarCallback = unsafe extern "C-unwind" fn(Handle, Handle, Handle);

pub type State = u32;
pub const SUCCESS: State = 0;

#[repr(C)]
pub struct Blob {
    pub data: *mut c_void,
    pub size: u64,
}

/// The slots of API v1.2.0, which never change, and all of DuckDB 1.4.4's.
pub const STABLE_SLOTS: usize = 357;
pub const ALL_SLOTS: usize = 459;

static TABLE: [AtomicPtr<c_void>; ALL_SLOTS] =
    [const { AtomicPtr::new(std::ptr::null_mut()) }; ALL_SLOTS];

/// Copies DuckDB's table, which does not outlive the loading of the extension.
pub fn install(table: &[*mut c_void]) {
    for (slot, &function) in TABLE.iter().zip(table) {
        slot.store(function, Ordering::Release);
    }
}

macro_rules! functions {
    ($($slot:literal $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {$(
        /// # Safety
        /// The slot must be installed, and the arguments must be as duckdb.h requires.
        pub unsafe fn $name($($argument: $type),*) $(-> $result)? {
            type Function = unsafe extern "C-unwind" fn($($type),*) $(-> $result)?;
            let function = TABLE[$slot].load(Ordering::Acquire);
            // SAFETY: the slot holds a function of this type; the caller vouches for the rest.
            unsafe { std::mem::transmute::<*mut c_void, Function>(function)($($argument),*) }
        }
    )*};
}

functions! {
    3 connect(database: Handle, connection: *mut Handle) -> State;
    6 disconnect(connection: *mut Handle);
    25 free(memory: *mut c_void);
    92 destroy_value(value: *mut Handle);
    125 get_int64(value: Handle) -> i64;
    137 get_blob(value: Handle) -> Blob;
    142 get_varchar(value: Handle) -> *mut c_char;
    149 is_null_value(value: Handle) -> bool;
    151 get_list_size(value: Handle) -> u64;
    152 get_list_child(value: Handle, index: u64) -> Handle;
    156 create_logical_type(id: u32) -> Handle;
    159 create_list_type(element: Handle) -> Handle;
    163 create_struct_type(types: *mut Handle, names: *mut *const c_char, count: u64) -> Handle;
    166 get_type_id(logical: Handle) -> u32;
    184 destroy_logical_type(logical: *mut Handle);
    186 create_data_chunk(types: *mut Handle, count: u64) -> Handle;
    187 destroy_data_chunk(chunk: *mut Handle);
    189 data_chunk_get_column_count(chunk: Handle) -> u64;
    190 data_chunk_get_vector(chunk: Handle, column: u64) -> Handle;
    191 data_chunk_get_size(chunk: Handle) -> u64;
    192 data_chunk_set_size(chunk: Handle, size: u64);
    193 vector_get_column_type(vector: Handle) -> Handle;
    194 vector_get_data(vector: Handle) -> *mut c_void;
    195 vector_get_validity(vector: Handle) -> *mut u64;
    196 vector_ensure_validity_writable(vector: Handle);
    198 vector_assign_string_element_len(vector: Handle, row: u64, data: *const c_char, len: u64);
    199 list_vector_get_child(vector: Handle) -> Handle;
    200 list_vector_get_size(vector: Handle) -> u64;
    201 list_vector_set_size(vector: Handle, size: u64) -> State;
    202 list_vector_reserve(vector: Handle, capacity: u64) -> State;
    203 struct_vector_get_child(vector: Handle, field: u64) -> Handle;
    207 validity_set_row_invalid(validity: *mut u64, row: u64);
    209 create_scalar_function() -> Handle;
    210 destroy_scalar_function(function: *mut Handle);
    211 scalar_function_set_name(function: Handle, name: *const c_char);
    214 scalar_function_set_volatile(function: Handle);
    215 scalar_function_add_parameter(function: Handle, logical: Handle);
    216 scalar_function_set_return_type(function: Handle, logical: Handle);
    217 scalar_function_set_extra_info(function: Handle, extra: Handle, drop: Option<Callback>);
    218 scalar_function_set_function(function: Handle, run: ScalarCallback);
    220 scalar_function_get_extra_info(info: Handle) -> Handle;
    221 scalar_function_set_error(info: Handle, message: *const c_char);
    222 create_scalar_function_set(name: *const c_char) -> Handle;
    223 destroy_scalar_function_set(set: *mut Handle);
    224 add_scalar_function_to_set(set: Handle, function: Handle) -> State;
    225 register_scalar_function_set(connection: Handle, set: Handle) -> State;
    242 create_table_function() -> Handle;
    243 destroy_table_function(function: *mut Handle);
    244 table_function_set_name(function: Handle, name: *const c_char);
    245 table_function_add_parameter(function: Handle, logical: Handle);
    246 table_function_add_named_parameter(function: Handle, name: *const c_char, logical: Handle);
    247 table_function_set_extra_info(function: Handle, extra: Handle, drop: Option<Callback>);
    248 table_function_set_bind(function: Handle, bind: Callback);
    249 table_function_set_init(function: Handle, init: Callback);
    250 table_function_set_local_init(function: Handle, init: Callback);
    251 table_function_set_function(function: Handle, run: TableCallback);
    253 register_table_function(connection: Handle, function: Handle) -> State;
    254 bind_get_extra_info(info: Handle) -> Handle;
    255 bind_add_result_column(info: Handle, name: *const c_char, logical: Handle);
    257 bind_get_parameter(info: Handle, index: u64) -> Handle;
    258 bind_get_named_parameter(info: Handle, name: *const c_char) -> Handle;
    259 bind_set_bind_data(info: Handle, data: Handle, drop: Callback);
    263 init_get_bind_data(info: Handle) -> Handle;
    264 init_set_init_data(info: Handle, data: Handle, drop: Callback);
    268 init_set_error(info: Handle, message: *const c_char);
    269 function_get_extra_info(info: Handle) -> Handle;
    271 function_get_init_data(info: Handle) -> Handle;
    272 function_get_local_init_data(info: Handle) -> Handle;
    273 function_set_error(info: Handle, message: *const c_char);
    // Unstable, and so for the table functions alone.
    455 create_selection_vector(size: u64) -> Handle;
    456 destroy_selection_vector(selection: Handle);
    457 selection_vector_get_data_ptr(selection: Handle) -> *mut u32;
    458 vector_copy_sel(from: Handle, to: Handle, selection: Handle, end: u64, start: u64, at: u64);
}

/// A handle that is ours to destroy.
pub struct Owned {
    handle: Handle,
    destroy: unsafe fn(*mut Handle),
}

impl Owned {
    /// # Safety
    /// `destroy` must be the destructor of `handle`, which nothing else may own.
    pub unsafe fn new(handle: Handle, destroy: unsafe fn(*mut Handle)) -> Self {
        Self { handle, destroy }
    }

    pub fn get(&self) -> Handle {
        self.handle
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the contract of `new`.
        unsafe { (self.destroy)(&mut self.handle) }
    }
}
