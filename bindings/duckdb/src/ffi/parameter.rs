//! The constant arguments of a table function.

use std::ffi::CStr;
use std::slice;

use zeroize::{Zeroize, Zeroizing};

use super::Type;
use super::api::{self, Handle, Owned};

/// A copy of an argument.
pub enum Parameter {
    Null,
    Integer(i64),
    Text(String),
    Blob(Zeroizing<Vec<u8>>),
    List(Vec<Parameter>),
}

pub struct Parameters {
    /// Those after the table.
    pub positional: Vec<Parameter>,
    named: Vec<(&'static CStr, Parameter)>,
}

impl Parameters {
    /// # Safety
    /// `info` must be that of a call which is being bound, of a function with these parameters.
    pub(super) unsafe fn read(
        info: Handle,
        positional: &[Type],
        named: &[(&'static CStr, Type)],
    ) -> Self {
        // SAFETY: DuckDB has cast each argument to its declared type, and returns copies.
        unsafe {
            let positional = (1..).zip(positional);
            let positional =
                positional.map(|(i, &kind)| take(api::bind_get_parameter(info, i), kind));
            let named = named.iter().map(|&(name, kind)| {
                (name, take(api::bind_get_named_parameter(info, name.as_ptr()), kind))
            });
            Self { positional: positional.collect(), named: named.collect() }
        }
    }

    /// A named argument. One that is left out is NULL.
    pub fn named(&self, name: &CStr) -> &Parameter {
        self.named.iter().find(|named| named.0 == name).map_or(&Parameter::Null, |named| &named.1)
    }
}

/// # Safety
/// `value` must be null, or a value of type `kind` that is ours to destroy.
unsafe fn take(value: Handle, kind: Type) -> Parameter {
    // SAFETY: each getter suits the type, and what it allocates is freed once.
    unsafe {
        let _owned = Owned::new(value, api::destroy_value);
        if value.is_null() || api::is_null_value(value) {
            return Parameter::Null;
        }
        match kind {
            Type::Integer | Type::BigInt => Parameter::Integer(api::get_int64(value)),
            Type::Varchar => {
                let copy = api::get_varchar(value);
                let text = CStr::from_ptr(copy).to_string_lossy().into_owned();
                api::free(copy.cast());
                Parameter::Text(text)
            }
            Type::Blob => {
                let copy = api::get_blob(value);
                let bytes = match copy.data.is_null() {
                    true => &mut [],
                    false => slice::from_raw_parts_mut(copy.data.cast::<u8>(), copy.size as usize),
                };
                let blob = Zeroizing::new(bytes.to_vec());
                bytes.zeroize();
                api::free(copy.data);
                Parameter::Blob(blob)
            }
            Type::List(&element) => {
                let child = |index| take(api::get_list_child(value, index), element);
                Parameter::List((0..api::get_list_size(value)).map(child).collect())
            }
            _ => Parameter::Null,
        }
    }
}
