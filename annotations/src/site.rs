//! One annotation in the source: its tracing call site, and the values of its options.

use std::{
    mem::offset_of,
    ptr,
    sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, Ordering::Relaxed},
};

use tracing::{
    Level, Metadata, dispatcher,
    field::Value,
    subscriber::{Interest, NoSubscriber},
};
use tracing_core::{callsite::DefaultCallsite, field::FieldSet, identify_callsite, metadata::Kind};

use crate::{
    abi::{Site, SiteKind, Text},
    handshake::{self, OwnSpan, field},
    profiler::{Uncounted, profiler},
};

/// What an annotation's options came to, this time.
pub struct OptionValues<'a> {
    pub name: Option<&'a str>,
    pub bytes_in: Option<u64>,
    pub bytes_out: Option<u64>,
}

impl OptionValues<'static> {
    pub const NONE: Self = Self { name: None, bytes_in: None, bytes_out: None };
}

/// Lets `barrier = comm` take a value or a reference, as a method call borrows only the former.
pub trait BorrowOnce {
    /// A name that no method of the user's type has.
    fn mpiscope_borrow_once(&self) -> &Self {
        self
    }
}

impl<T: ?Sized> BorrowOnce for T {}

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

#[repr(C)] // With the facts first, the two have one address.
pub struct AnnotationSite {
    pub(crate) facts: Site,
    callsite: DefaultCallsite,
    has_met_subscriber: AtomicBool,
    pub metadata: Metadata<'static>,
    /// The name of an operation's MPI function.
    function: &'static str,
}

impl AnnotationSite {
    /// `this` is the static that is being defined: metadata and call site refer to each other.
    pub const fn new(
        this: &'static Self,
        name: &'static str,
        inner_item: Option<extern "C" fn() -> Text<'static>>,
        (kind, function): (SiteKind, &'static str),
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
            facts: Site {
                name: Text::new(name.as_bytes()),
                module: Text::new(module.as_bytes()),
                file: Text::new(file.as_bytes()),
                line,
                kind,
                inner_item,
                label: AtomicU32::new(Site::NO_LABEL),
                barrier_label: AtomicU32::new(Site::NO_LABEL),
                kept_file: AtomicPtr::new(ptr::null_mut()),
            },
            callsite: DefaultCallsite::new(&this.metadata),
            function,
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
        }
    }

    /// Whether this is an annotation's metadata, which lies at a fixed distance from its call site.
    /// `identify_callsite!` expands to the hidden field, so tracing-core 0.1 has to keep it.
    pub fn owns(metadata: &Metadata) -> bool {
        let (callsite, metadata) = (ptr::from_ref(metadata.callsite().0), ptr::from_ref(metadata));
        metadata.addr().wrapping_sub(offset_of!(Self, metadata))
            == callsite.addr().wrapping_sub(offset_of!(Self, callsite))
    }

    /// While there is just one subscriber, tracing asks the first thread that reaches a site, and
    /// keeps the answer for all. A thread outside a scoped subscriber would so turn the site off
    /// inside it too.
    #[inline]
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
    pub(crate) fn new_plain_span(&'static self, into: &mut Option<OwnSpan>) {
        handshake::new_span(into, || self.interest(), &self.metadata, &[]);
    }

    pub(crate) fn new_span(&'static self, into: &mut Option<OwnSpan>, values: &OptionValues) {
        let mut with = |fields: &[Option<&dyn Value>]| {
            handshake::new_span(into, || self.interest(), &self.metadata, fields);
        };
        let (bytes_in, bytes_out) = (field(&values.bytes_in), field(&values.bytes_out));
        match self.facts.kind {
            SiteKind::Operation(id) => {
                with(&[Some(&id), Some(&self.function), bytes_in, bytes_out])
            }
            _ if self.metadata.fields().is_empty() => with(&[]),
            _ => with(&[field(&values.name), bytes_in, bytes_out]),
        }
    }

    /// Takes the barrier before a phase, and passes on the values for the phase itself.
    pub fn after_barrier<'a>(&self, values: OptionValues<'a>, comm: usize) -> OptionValues<'a> {
        let _uncounted = Uncounted::start();
        let name = values.name.map(|name| Text::new(name.as_bytes()));
        if let Some(profiler) = profiler() {
            // SAFETY: generated code takes the bits from a communicator that outlives this call.
            unsafe { (profiler.barrier)(&self.facts, name.as_ref(), comm) };
        }
        values
    }
}
