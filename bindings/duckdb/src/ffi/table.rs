//! Functions from a table to a table. They need `table_argument.cpp`, and DuckDB 1.4.4.

use std::ffi::{CStr, CString};
use std::sync::Arc;

use super::api::{self, Handle, Owned};
use super::types::type_of;
use super::values::all_fit;
use super::{DataChunk, Parameters, Type, Values, guard};
use crate::Result;

/// The rows that fit into an output chunk.
const CHUNK_ROWS: usize = 2048;

pub struct TableFunction {
    pub name: &'static CStr,
    /// Those after the table.
    pub parameters: &'static [Type],
    pub named_parameters: &'static [(&'static CStr, Type)],
    /// How many of the table's columns are read.
    pub input_columns: u64,
    pub result: &'static [(&'static CStr, Type)],
    pub bind: fn(&Parameters) -> Result<Arc<dyn BoundQuery>>,
}

/// A bound call. A prepared statement may run it many times.
pub trait BoundQuery: Send + Sync {
    fn start(self: Arc<Self>) -> Arc<dyn Run>;
}

/// What the threads of one execution share.
pub trait Run: Send + Sync {
    fn worker(self: Arc<Self>) -> Box<dyn Worker>;
}

/// One thread's part of an execution.
pub trait Worker: Send {
    /// Takes rows in. It may put off their work until [`flush`](Self::flush).
    fn push(&mut self, rows: &DataChunk) -> Result<()>;
    fn flush(&mut self) -> Result<()>;
    /// The number of result rows that are waiting.
    fn ready(&self) -> usize;
    /// The columns of the first `rows` of them.
    fn pop(&mut self, rows: usize) -> Vec<Values>;
}

/// What the C++ passes where the C API has the output chunk.
#[repr(C)]
struct Step {
    /// Null once the table is exhausted. Its vectors need not be flat.
    input: Handle,
    output: Handle,
    /// Whether results may come out later than their input.
    may_defer: bool,
    /// Set to have the step repeated with the same input.
    has_more: bool,
}

type Bound = std::result::Result<Arc<dyn BoundQuery>, CString>;

#[derive(Default)]
struct Local {
    worker: Option<Box<dyn Worker>>,
    repeating: bool,
}

impl TableFunction {
    /// # Safety
    /// `connection` must be open in DuckDB 1.4.4, and `take_table` must be the C++ function.
    pub unsafe fn register(
        &'static self,
        connection: Handle,
        take_table: api::Callback,
    ) -> Result<()> {
        // SAFETY: DuckDB copies what it is given, apart from `self`, which is static.
        let state = unsafe {
            let owned = Owned::new(api::create_table_function(), api::destroy_table_function);
            let function = owned.get();
            api::table_function_set_name(function, self.name.as_ptr());
            for parameter in [Type::Any].iter().chain(self.parameters) {
                api::table_function_add_parameter(function, parameter.create().get());
            }
            for (name, kind) in self.named_parameters {
                api::table_function_add_named_parameter(
                    function,
                    name.as_ptr(),
                    kind.create().get(),
                );
            }
            api::table_function_set_extra_info(function, &raw const *self as Handle, None);
            api::table_function_set_bind(function, bind);
            api::table_function_set_init(function, start);
            api::table_function_set_local_init(function, start_thread);
            api::table_function_set_function(function, step);
            take_table(function);
            api::register_table_function(connection, function)
        };
        super::load::check_registered(self.name, state == api::SUCCESS)
    }

    fn describe(&self, error: String) -> String {
        format!("{}: {error}", self.name.to_string_lossy())
    }
}

fn leak<T>(value: T) -> Handle {
    Box::into_raw(Box::new(value)).cast()
}

unsafe extern "C-unwind" fn destroy<T>(data: Handle) {
    // SAFETY: DuckDB passes what `leak::<T>` gave, once.
    let data = unsafe { Box::from_raw(data.cast::<T>()) };
    // A destructor has nobody to report to.
    let _ = guard(|| {
        drop(data);
        Ok(())
    });
}

/// An error waits for `start`. DuckDB would quote the statement, with any keys in it, from here.
unsafe extern "C-unwind" fn bind(info: Handle) {
    // SAFETY: `register` set the extra info.
    unsafe {
        let function = &*api::bind_get_extra_info(info).cast::<TableFunction>();
        for (name, kind) in function.result {
            api::bind_add_result_column(info, name.as_ptr(), kind.create().get());
        }
        let parameters = Parameters::read(info, function.parameters, function.named_parameters);
        let bound: Bound = guard(|| (function.bind)(&parameters).map_err(|e| function.describe(e)));
        api::bind_set_bind_data(info, leak(bound), destroy::<Bound>);
    }
}

unsafe extern "C-unwind" fn start(info: Handle) {
    // SAFETY: `bind` set the data.
    unsafe {
        let bound = (*api::init_get_bind_data(info).cast::<Bound>()).clone();
        match bound.and_then(|plan| guard(|| Ok(plan.start()))) {
            Ok(run) => api::init_set_init_data(info, leak(run), destroy::<Arc<dyn Run>>),
            Err(message) => api::init_set_error(info, message.as_ptr()),
        }
    }
}

unsafe extern "C-unwind" fn start_thread(info: Handle) {
    // SAFETY: the destructor suits the data.
    unsafe { api::init_set_init_data(info, leak(Local::default()), destroy::<Local>) }
}

unsafe extern "C-unwind" fn step(info: Handle, step: Handle) {
    // SAFETY: the callbacks above set the three pieces of data, of which the local one is this
    // thread's alone. The output is a fresh chunk of the result types, as `advance` checks.
    unsafe {
        let function = &*api::function_get_extra_info(info).cast::<TableFunction>();
        let run = &*api::function_get_init_data(info).cast::<Arc<dyn Run>>();
        let local = &mut *api::function_get_local_init_data(info).cast::<Local>();
        let step = &mut *step.cast::<Step>();

        let fresh = !step.input.is_null() && !local.repeating;
        let copy = fresh.then(|| flatten(step.input, function.input_columns));
        let mut advance = || {
            let worker = local.worker.get_or_insert_with(|| run.clone().worker());
            if let Some(copy) = &copy {
                let copy = copy.as_ref().ok_or("the table has a column of an unsupported type")?;
                worker.push(&DataChunk::new(copy.get()))?;
            }
            if !step.may_defer {
                worker.flush()?;
            }
            let rows = worker.ready().min(CHUNK_ROWS);
            let columns = worker.pop(rows);
            assert!(all_fit(&columns, function.result, rows));
            Ok((columns, rows, worker.ready() > 0))
        };
        match guard(|| advance().map_err(|error| function.describe(error))) {
            Ok((columns, rows, has_more)) => {
                for (index, column) in (0..).zip(columns) {
                    column.write(api::data_chunk_get_vector(step.output, index));
                }
                api::data_chunk_set_size(step.output, rows as u64);
                (step.has_more, local.repeating) = (has_more, has_more);
            }
            Err(message) => api::function_set_error(info, message.as_ptr()),
        }
    }
}

/// A flat copy of the first columns of `input`. Never panics.
///
/// # Safety
/// `input` must be a live chunk, and the unstable functions must be installed.
unsafe fn flatten(input: Handle, columns: u64) -> Option<Owned> {
    // SAFETY: the copy has the same types as the input and room for a chunk's rows. The selection
    // is filled before it is used.
    unsafe {
        let rows = api::data_chunk_get_size(input);
        let columns = api::data_chunk_get_column_count(input).min(columns);
        let owned: Vec<_> =
            (0..columns).map(|index| type_of(api::data_chunk_get_vector(input, index))).collect();
        let mut types: Vec<_> = owned.iter().map(Owned::get).collect();
        let copy = api::create_data_chunk(types.as_mut_ptr(), columns);
        if copy.is_null() {
            return None;
        }
        let copy = Owned::new(copy, api::destroy_data_chunk);
        let all = api::create_selection_vector(rows);
        let all = Owned::new(all, |selection| api::destroy_selection_vector(*selection));
        let indexes = api::selection_vector_get_data_ptr(all.get());
        (0..rows).for_each(|row| indexes.add(row as usize).write(row as u32));
        for index in 0..columns {
            let [from, to] =
                [input, copy.get()].map(|chunk| api::data_chunk_get_vector(chunk, index));
            api::vector_copy_sel(from, to, all.get(), rows, 0, 0);
        }
        api::data_chunk_set_size(copy.get(), rows);
        Some(copy)
    }
}
