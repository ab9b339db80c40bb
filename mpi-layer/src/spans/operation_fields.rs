//! The fields with which a span says that it is an MPI operation.

use std::fmt;

use mpiscope_core::function::MpiFunction;
use tracing::{
    Metadata,
    field::{Field, Visit},
};

use crate::sys::catch_panic;

const ID: &str = "mpi_id";
const BYTES_IN: &str = "bytes_in";
const BYTES_OUT: &str = "bytes_out";

/// The bytes that a span states. `None` says nothing about that direction.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct DeclaredBytes {
    pub incoming: Option<u64>,
    pub outgoing: Option<u64>,
}

impl DeclaredBytes {
    /// As in tracing, a value that is recorded again replaces the earlier one.
    pub fn update(&mut self, later: Self) {
        self.incoming = later.incoming.or(self.incoming);
        self.outgoing = later.outgoing.or(self.outgoing);
    }
}

/// What some of a span's values say.
#[derive(Clone, Copy, Default)]
pub struct OperationFields {
    /// `None` also for an ID that is no function's.
    pub function: Option<MpiFunction>,
    pub bytes: DeclaredBytes,
}

impl OperationFields {
    pub fn are_in(metadata: &Metadata) -> bool {
        metadata.fields().field(ID).is_some()
    }

    /// `record` gives the values to a visitor.
    pub fn of(record: impl FnOnce(&mut dyn Visit)) -> Self {
        let mut fields = Self::default();
        record(&mut fields);
        fields
    }
}

impl Visit for OperationFields {
    fn record_i128(&mut self, field: &Field, value: i128) {
        let bytes = Some(value.max(0).try_into().unwrap_or(u64::MAX));
        match field.name() {
            ID => self.function = value.try_into().ok().and_then(MpiFunction::from_id),
            BYTES_IN => self.bytes.incoming = bytes,
            BYTES_OUT => self.bytes.outgoing = bytes,
            _ => {}
        }
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.record_i128(field, value.into());
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.record_i128(field, value.into());
    }

    /// For an integer that was given as text, or with `%` or `?`.
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        if matches!(field.name(), ID | BYTES_IN | BYTES_OUT)
            && let Some(text) = catch_panic(|| format!("{value:?}"))
            && let Ok(number) = text.trim_matches('"').parse()
        {
            self.record_i128(field, number);
        }
    }
}
