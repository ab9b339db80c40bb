//! Spans that no annotation of ours made. Each is a region or, with an `mpi_id`, an MPI call.

use std::sync::{Mutex, MutexGuard};

use mpiscope_annotations::__profiler::handshake;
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
    selection,
    uncounted::Uncounted,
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
        let metadata = attributes.metadata();
        // It is made all the same if another layer wants it.
        if !selection::is_wanted(metadata) {
            return None;
        }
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

/// What a subscriber calls with the span that it has stored under an ID. That is `None` for one of
/// our own, which the program has got from `Span::current()`.
pub type Visit<'a> = &'a dyn Fn(Option<&ForeignSpan>, &Id);

#[inline]
pub fn on_enter(id: &Id, look_up: impl FnOnce(Visit)) {
    let _uncounted = Uncounted::recording();
    // A worker needs no look-up for a span that the main thread is in.
    if !handshake::is_handled(id)
        && switches::level() > 0
        && with_leased_writer(|writer| writer.enter_as_callers(token_of(id))) != Some(true)
    {
        look_up(&enter);
    }
}

fn enter(span: Option<&ForeignSpan>, id: &Id) {
    with_writer(|writer| match (writer, span) {
        // The thread has only just got its writer.
        (Some(writer), _) if writer.enter_as_callers(token_of(id)) => {}
        (Some(writer), Some(span)) => span.enter(writer, token_of(id)),
        (Some(writer), None) => writer.enter_context(token_of(id)),
        (None, _) => {}
    });
}

/// `overhead` is for what the subscriber itself has done.
#[inline]
pub fn on_exit(id: &Id, overhead: Option<Overhead>, look_up: impl FnOnce(Visit)) {
    let _uncounted = Uncounted::recording();
    if !handshake::is_handled(id)
        && with_leased_writer(|writer| writer.exit_as_callers(token_of(id), overhead)) != Some(true)
    {
        look_up(&exit);
    }
}

fn exit(span: Option<&ForeignSpan>, id: &Id) {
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

pub fn on_record(id: &Id, values: &Record, look_up: impl FnOnce(Visit)) {
    if handshake::is_handled(id) {
        return;
    }
    // Before the look-up takes a lock, as this may run the user's `Debug`.
    let fields = OperationFields::of(|visitor| values.record(visitor));
    if fields.function.is_some() || fields.bytes != Default::default() {
        look_up(&|span, id| {
            span.into_iter().for_each(|span| span.record(fields, token_of(id)));
            operation::record_bytes(token_of(id), fields.bytes);
        });
    }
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
