//! Sources of tweak rows.

mod plan;

pub(crate) use plan::{Columns, Plan, Read, Reader, Request, Unit};
