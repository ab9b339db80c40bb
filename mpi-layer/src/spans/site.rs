//! One annotation in the source: its tracing call site, and its label in the profile.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use mpiscope_core::{
    function::MpiFunction,
    label::Label,
    recorder::{LabelId, Source, Token, Writer, with_writer},
};
use tracing::{
    Level, Metadata, dispatcher,
    field::Value,
    subscriber::{Interest, NoSubscriber},
};
use tracing_core::{callsite::DefaultCallsite, field::FieldSet, identify_callsite, metadata::Kind};

use super::{
    handshake::{self, OwnSpan, field},
    operation::Payload,
    operation_fields::DeclaredBytes,
    removed,
};
use crate::ffi::comm_handle::CommHandle;

#[derive(Clone, Copy, Debug)]
pub enum Naming {
    /// After the fn. This gives the type name of an item inside it.
    AfterFn(fn() -> &'static str),
    Chosen,
    AtRunTime,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SiteKind {
    Region,
    /// `#[instrument_mpi]`
    TracesMpi,
    /// `#[instrument_mpi(Function)]`
    Operation(MpiFunction),
}

/// What an annotation's options came to, this time.
#[derive(Clone, Copy, Debug)]
pub struct OptionValues<'a> {
    pub name: Option<&'a str>,
    pub bytes_in: Option<u64>,
    pub bytes_out: Option<u64>,
}

impl OptionValues<'static> {
    pub const NONE: Self = Self { name: None, bytes_in: None, bytes_out: None };
}

impl SiteKind {
    /// Has this thread's MPI calls be spans too, or stops that, if it is that kind of region.
    pub(super) fn trace_calls(self, is_entering: bool) {
        if self == Self::TracesMpi {
            let change = if is_entering { 1 } else { -1 };
            with_writer(|writer| {
                writer
                    .map(|writer| writer.watchers.update(|open| open.saturating_add_signed(change)))
            });
        }
    }
}

/// The types that `bytes_in` and `bytes_out` take. A negative count is 0.
#[diagnostic::on_unimplemented(message = "a byte count must be an integer, not `{Self}`")]
pub trait ByteCount {
    fn to_u64(self) -> u64;
}

macro_rules! byte_counts {
    ($($integer:ty)*) => {$(
        impl ByteCount for $integer {
            #[inline]
            fn to_u64(self) -> u64 {
                self.max(0).try_into().unwrap_or(u64::MAX)
            }
        }
    )*};
}
byte_counts!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

const NO_LABEL: u32 = u32::MAX;

#[derive(Debug)]
pub struct AnnotationSite {
    callsite: DefaultCallsite,
    has_met_subscriber: AtomicBool,
    pub(super) metadata: Metadata<'static>,
    naming: Naming,
    pub(super) kind: SiteKind,
    label: AtomicU32,
    #[cfg_attr(not(feature = "mpi"), allow(dead_code))]
    barrier_label: AtomicU32,
}

impl AnnotationSite {
    /// `this` is the static that is being defined: metadata and call site refer to each other.
    pub const fn new(
        this: &'static Self,
        name: &'static str,
        naming: Naming,
        kind: SiteKind,
        has_values: bool,
        (module, file, line): (&'static str, &'static str, u32),
    ) -> Self {
        let fields: &[&str] = match kind {
            SiteKind::Operation(_) => &["mpi_id", "mpi_function", "bytes_in", "bytes_out"],
            _ if has_values => &["name", "bytes_in", "bytes_out"],
            _ => &[],
        };
        let fields = FieldSet::new(fields, identify_callsite!(&this.callsite));
        Self {
            callsite: DefaultCallsite::new(&this.metadata),
            has_met_subscriber: AtomicBool::new(false),
            metadata: Metadata::new(
                name,
                module,
                Level::INFO,
                Some(file),
                Some(line),
                Some(module),
                fields,
                Kind::SPAN,
            ),
            naming,
            kind,
            label: AtomicU32::new(NO_LABEL),
            barrier_label: AtomicU32::new(NO_LABEL),
        }
    }

    pub(super) fn payload(&self, values: &OptionValues) -> Payload {
        let function = match self.kind {
            SiteKind::Operation(function) => Some(function),
            _ => None,
        };
        Payload::new(
            function,
            DeclaredBytes { incoming: values.bytes_in, outgoing: values.bytes_out },
        )
    }

    /// While there is just one subscriber, tracing asks the first thread that reaches a site, and
    /// keeps the answer for all. A thread outside a scoped subscriber would so turn the site off
    /// inside it too.
    #[inline(always)]
    fn interest(&'static self) -> Interest {
        if self.has_met_subscriber.load(Relaxed) {
            self.callsite.interest()
        } else {
            self.first_interest()
        }
    }

    #[cold]
    fn first_interest(&'static self) -> Interest {
        if dispatcher::get_default(|current| current.is::<NoSubscriber>()) {
            return Interest::never();
        }
        let interest = self.callsite.interest();
        self.has_met_subscriber.store(true, Relaxed);
        interest
    }

    /// Makes the span of a site without fields.
    #[inline(always)]
    pub(super) fn plain_span(&'static self, into: &mut Option<OwnSpan>) {
        handshake::new_span(into, || self.interest(), &self.metadata, &[]);
    }

    pub(super) fn span(&'static self, values: &OptionValues) -> Option<OwnSpan> {
        let (bytes_in, bytes_out) = (field(&values.bytes_in), field(&values.bytes_out));
        match self.kind {
            SiteKind::Operation(function) => {
                self.span_with(&[Some(&function.id()), Some(&function.name()), bytes_in, bytes_out])
            }
            _ if self.metadata.fields().is_empty() => self.span_with(&[]),
            _ => self.span_with(&[field(&values.name), bytes_in, bytes_out]),
        }
    }

    fn span_with<const N: usize>(
        &'static self,
        fields: &[Option<&dyn Value>; N],
    ) -> Option<OwnSpan> {
        let mut span = None;
        handshake::new_span(&mut span, || self.interest(), &self.metadata, fields);
        span
    }

    /// Whether to time a call, given whether its span reached the recorder.
    #[inline(always)]
    pub(super) fn is_recorded(&'static self, accepted: Option<Token>) -> bool {
        accepted.is_some() || self.record_anyway()
    }

    /// For a span that did not arrive. `main` starts before it can call `init()`, so it is timed
    /// in case it does.
    #[inline(never)]
    fn record_anyway(&'static self) -> bool {
        !removed::note_if_expected(&self.metadata)
            && self.metadata.name() == "main"
            && matches!(self.naming, Naming::AfterFn(_))
    }

    #[inline(always)]
    pub(super) fn label(&self, writer: &Writer, values: &OptionValues) -> LabelId {
        match values.name {
            Some(name) => writer.label_named(name, source_of(&self.metadata)),
            None => self.known_label().unwrap_or_else(|| self.first_label()),
        }
    }

    /// Once a call has given it one.
    #[inline(always)]
    pub(super) fn known_label(&self) -> Option<LabelId> {
        Some(self.label.load(Relaxed)).filter(|&label| label != NO_LABEL).map(LabelId::from_bits)
    }

    #[cold]
    fn first_label(&self) -> LabelId {
        let name = self.metadata.name();
        let label = LabelId::intern(
            &|| match (self.kind, self.naming) {
                (SiteKind::Operation(function), _) => Label::Function(function),
                (_, Naming::AfterFn(item)) => {
                    Label::Region { name: name.into(), origin: origin(item(), name).into() }
                }
                _ => Label::region(name),
            },
            source_of(&self.metadata),
        );
        self.label.store(label.to_bits(), Relaxed);
        label
    }

    /// The barrier before a phase. No filter has a say in it, as the ranks' filters may differ.
    #[cfg(feature = "mpi")]
    pub(super) fn take_barrier(&self, values: &OptionValues, comm: CommHandle) {
        let label = || match (values.name, self.barrier_label.load(Relaxed)) {
            (Some(name), _) => LabelId::intern(&|| Label::PhaseBarrier(name.into()), None),
            (None, NO_LABEL) => {
                let label =
                    LabelId::intern(&|| Label::PhaseBarrier(self.metadata.name().into()), None);
                self.barrier_label.store(label.to_bits(), Relaxed);
                label
            }
            (None, label) => LabelId::from_bits(label),
        };
        let timing = || super::own_time::OwnTime::start(label());
        if let Some(comm) = crate::ffi::barrier::before_phase(comm, timing) {
            mpiscope_core::recorder::with_leased_writer(|writer| {
                crate::trace::Tracer::of(writer).map(|tracer| tracer.own_barrier(&comm))
            });
        }
    }

    #[cfg(not(feature = "mpi"))]
    pub(super) fn take_barrier(&self, _: &OptionValues, _: CommHandle) {}
}

#[inline(always)]
pub(super) fn source_of(metadata: &Metadata<'static>) -> Option<Source> {
    Some(Source { file: metadata.file()?, line: metadata.line()? })
}

/// `app::Grid` from `app::Grid::solve::{{closure}}::__MPISCOPE_SITE::here`.
fn origin<'a>(item: &'a str, function: &str) -> &'a str {
    let before_site = item.rfind("::__MPISCOPE_SITE").map_or(item, |at| &item[..at]);
    let up_to_fn = before_site.trim_end_matches("::here").trim_end_matches("::{{closure}}");
    let holder = up_to_fn.strip_suffix(function).map(|holder| holder.trim_end_matches("r#"));
    holder.and_then(|holder| holder.strip_suffix("::")).unwrap_or(up_to_fn)
}
