//! Scalar functions.

use std::ffi::CStr;

use super::api::{self, Handle, Owned};
use super::{DataChunk, Type, Values, guard};
use crate::Result;

pub struct ScalarFunction {
    name: &'static CStr,
    /// The parameters of each overload. One `run` serves them all.
    overloads: &'static [&'static [Type]],
    result: Type,
    volatile: bool,
    run: fn(&DataChunk) -> Result<Values>,
}

impl ScalarFunction {
    pub const fn new(
        name: &'static CStr,
        overloads: &'static [&'static [Type]],
        result: Type,
        run: fn(&DataChunk) -> Result<Values>,
    ) -> Self {
        Self { name, overloads, result, volatile: false, run }
    }

    /// Keeps DuckDB from reusing a result.
    pub const fn volatile(self) -> Self {
        Self { volatile: true, ..self }
    }

    /// # Safety
    /// `connection` must be open.
    pub unsafe fn register(&'static self, connection: Handle) -> Result<()> {
        let name = self.name.as_ptr();
        // SAFETY: DuckDB copies what it is given, apart from `self`, which is static.
        let registered = unsafe {
            let set = api::create_scalar_function_set(name);
            let set = Owned::new(set, api::destroy_scalar_function_set);
            let add = |parameters: &&[Type]| {
                let owned = Owned::new(api::create_scalar_function(), api::destroy_scalar_function);
                let function = owned.get();
                api::scalar_function_set_name(function, name);
                for parameter in *parameters {
                    api::scalar_function_add_parameter(function, parameter.create().get());
                }
                api::scalar_function_set_return_type(function, self.result.create().get());
                if self.volatile {
                    api::scalar_function_set_volatile(function);
                }
                api::scalar_function_set_extra_info(function, &raw const *self as Handle, None);
                api::scalar_function_set_function(function, call);
                api::add_scalar_function_to_set(set.get(), function) == api::SUCCESS
            };
            self.overloads.iter().all(add)
                && api::register_scalar_function_set(connection, set.get()) == api::SUCCESS
        };
        super::load::check_registered(self.name, registered)
    }

    fn evaluate(&self, chunk: &DataChunk) -> Result<Values> {
        let values = (self.run)(chunk);
        let values = values.map_err(|error| format!("{}: {error}", self.name.to_string_lossy()))?;
        assert!(values.fits(self.result, chunk.len()));
        Ok(values)
    }
}

unsafe extern "C-unwind" fn call(info: Handle, input: Handle, output: Handle) {
    // SAFETY: `register` set the extra info. DuckDB passes flat arguments, and a fresh vector of
    // the result type with room for as many rows, which `evaluate` checks the values against.
    unsafe {
        let function = &*api::scalar_function_get_extra_info(info).cast::<ScalarFunction>();
        match guard(|| function.evaluate(&DataChunk::new(input))) {
            Ok(values) => values.write(output),
            Err(message) => api::scalar_function_set_error(info, message.as_ptr()),
        }
    }
}
