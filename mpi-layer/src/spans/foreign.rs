//! Spans that no annotation of ours made. Each is a region or, with an `mpi_id`, an MPI call.

use std::sync::{Mutex, MutexGuard};

use mpiscope_core::{
    function::MpiFunction,
    label::Label,
    recorder::{LabelId, Overhead, PiecewiseCall, Source, Token},
    run::{Writer, with_leased_writer, with_writer},
};
use tracing::{
    Id,
    span::{Attributes, Record},
};

use super::{
    operation::{self, Payload},
    operation_fields::OperationFields,
};
use crate::{state::switches, sys::locked};

/// It may be entered any number of times, on any thread.
pub struct ForeignSpan {
    region: PiecewiseCall,
    /// For a span that has the field `mpi_id`.
    operation: Option<Box<Mutex<SpanOperation>>>,
}

struct SpanOperation {
    /// The latest known ID that was recorded.
    named: Option<MpiFunction>,
    /// Until there is one, the span is a region.
    call: Option<PiecewiseCall>,
    payload: Payload,
    /// Its entries that have not ended, on all threads.
    entries: u32,
}

impl SpanOperation {
    /// Makes it a call of the named function from now on. It must not be open as a region.
    fn become_call(&mut self) {
        if let (Some(function), None) = (self.named, &self.call) {
            self.call = Some(PiecewiseCall::new(LabelId::of(function)));
            self.payload.function = Some(function);
        }
    }
}

impl ForeignSpan {
    pub fn new(attributes: &Attributes) -> Option<Self> {
        if switches::level() == 0 {
            return None;
        }
        let metadata = attributes.metadata();
        let label = || Label::Region {
            name: metadata.name().trim_start_matches("r#").into(),
            origin: metadata.module_path().unwrap_or_default().into(),
        };
        let address = std::ptr::from_ref(metadata).addr();
        let source = metadata.file().zip(metadata.line()).map(|(file, line)| Source { file, line });
        let label = with_writer(|writer| Some(writer?.label_at(address, &label, source)))?;
        let operation = OperationFields::are_in(metadata).then(|| {
            let fields = OperationFields::of(|visitor| attributes.record(visitor));
            let (named, payload) = (fields.function, Payload::new(None, fields.bytes));
            Box::new(Mutex::new(SpanOperation { named, call: None, payload, entries: 0 }))
        });
        Some(Self { region: PiecewiseCall::new(label), operation })
    }

    fn operation(&self) -> Option<MutexGuard<'_, SpanOperation>> {
        self.operation.as_deref().map(locked)
    }

    fn enter(&self, writer: &Writer, token: Token) {
        let Some(mut operation) = self.operation() else { return self.region.enter(writer, token) };
        if operation.entries == 0 {
            operation.become_call();
        }
        operation.entries += 1;
        match &operation.call {
            None => self.region.enter(writer, token),
            Some(_) if !operation.payload.counts_on(writer) => writer.push_repeat(token),
            Some(call) => {
                call.enter(writer, token);
                operation.payload.watch(writer, token);
            }
        }
    }

    fn exit(&self, writer: &Writer, token: Token) {
        let Some(mut operation) = self.operation() else { return self.region.exit(writer, token) };
        operation.entries = operation.entries.saturating_sub(1);
        operation.call.as_ref().unwrap_or(&self.region).exit(writer, token);
        if !writer.is_open(token) {
            operation.payload.stop_watching(token);
        }
    }

    fn record(&self, fields: OperationFields, token: Token) {
        let Some(mut operation) = self.operation() else { return };
        operation.payload.declared.update(fields.bytes);
        operation.named = fields.function.or(operation.named);
        let (is_first_name, entries) =
            (fields.function.is_some() && operation.call.is_none(), operation.entries);
        drop(operation);
        // The time so far stays a region's, with any MPI calls that it holds. It becomes a call
        // on entering again, if no other entry is left on any thread.
        with_writer(|writer| {
            let Some(writer) = writer.filter(|_| is_first_name) else { return };
            let mut left = 0;
            while left < entries && writer.innermost_token() == Some(token) {
                self.exit(writer, token);
                left += 1;
            }
            (0..left).for_each(|_| self.enter(writer, token));
        });
    }
}

fn token_of(span: &Id) -> Token {
    Token(span.into_non_zero_u64())
}

/// Enters the span as a worker's context, if the main thread is in it. It needs no look-up.
#[inline]
pub fn enter_as_callers(id: &Id) -> bool {
    switches::level() > 0
        && with_leased_writer(|writer| writer.enter_as_callers(token_of(id))) == Some(true)
}

/// `overhead` is for what the subscriber itself has done.
#[inline]
pub fn exit_as_callers(id: &Id, overhead: Option<Overhead>) -> bool {
    with_leased_writer(|writer| writer.exit_as_callers(token_of(id), overhead)) == Some(true)
}

/// `span` is `None` for one of our own that the program enters, having got it from `Span::current()`.
pub fn enter(span: Option<&ForeignSpan>, id: &Id) {
    if switches::level() > 0 {
        with_writer(|writer| match (writer, span) {
            // The thread has only just got its writer.
            (Some(writer), _) if writer.enter_as_callers(token_of(id)) => {}
            (Some(writer), Some(span)) => span.enter(writer, token_of(id)),
            (Some(writer), None) => writer.enter_context(token_of(id)),
            (None, _) => {}
        });
    }
}

pub fn exit(span: Option<&ForeignSpan>, id: &Id) {
    with_writer(|writer| match (writer, span) {
        (Some(writer), Some(span)) => span.exit(writer, token_of(id)),
        (Some(writer), None) => _ = writer.exit_out_of_line(token_of(id)),
        (None, _) => {}
    });
}

/// Ends any entries that this thread still has.
pub fn exit_wholly(span: &ForeignSpan, id: &Id) {
    with_writer(|writer| {
        while let Some(writer) = writer.filter(|writer| writer.is_open(token_of(id))) {
            span.exit(writer, token_of(id));
        }
    });
}

/// `fields` is read by the caller, outside any lock, as that may run the user's `Debug`.
pub fn record(span: Option<&ForeignSpan>, id: &Id, fields: OperationFields) {
    span.into_iter().for_each(|span| span.record(fields, token_of(id)));
    operation::record_bytes(token_of(id), fields.bytes);
}

/// `None` if these values say nothing of an operation.
pub fn fields_in(values: &Record) -> Option<OperationFields> {
    let fields = OperationFields::of(|visitor| values.record(visitor));
    (fields.function.is_some() || fields.bytes != Default::default()).then_some(fields)
}

impl Drop for ForeignSpan {
    fn drop(&mut self) {
        with_writer(|writer| {
            self.region.end(writer?);
            let operation = self.operation()?;
            let ended = operation.call.as_ref()?.end(writer?)?;
            operation.payload.book(ended.counters, ended.ns);
            Some(())
        });
    }
}
