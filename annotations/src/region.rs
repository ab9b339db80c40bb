//! The guard of a synchronous region.

use std::{fmt, marker::PhantomData, mem::ManuallyDrop};

use crate::{
    abi::{Profiler, Text, Token},
    call::{Call, CallKind},
    handshake::{self, OwnSpan},
    profiler::{Uncounted, profiler},
    site::{AnnotationSite, OptionValues},
};

/// A region that ends when this drops. `scope!` makes one.
///
/// It belongs to its thread. In async code, annotate a fn instead of holding it across `.await`.
#[must_use = "the region ends when this drops; bind it, as in `let _step = scope!(...)`"]
pub struct Region {
    /// `close` drops it, which keeps the code at each annotation to one test and one call.
    state: ManuallyDrop<RegionState>,
    _stays_on_its_thread: PhantomData<*const ()>,
}

#[repr(usize)] // A plain tag is quicker to test than a niche.
#[allow(clippy::large_enum_variant, reason = "a box would allocate on each call")]
enum RegionState {
    Off,
    /// Under `init()`, with no option but a name.
    Direct(&'static Profiler, Token),
    /// It has a token if it is being timed.
    Plain(Option<OwnSpan>, Option<Token>),
    WithOptions(Call),
}

impl Region {
    #[inline(always)]
    fn of(state: RegionState) -> Self {
        Self { state: ManuallyDrop::new(state), _stays_on_its_thread: PhantomData }
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn off() -> Self {
        Self::of(RegionState::Off)
    }

    /// For a region with a fixed name and no options.
    #[doc(hidden)]
    #[inline(always)]
    pub fn open_plain(site: &'static AnnotationSite) -> Self {
        if handshake::is_standalone_installed()
            && let Some(profiler) = profiler()
            && let Some(token) = (profiler.enter_direct)(&site.facts)
        {
            return Self::of(RegionState::Direct(profiler, token));
        }
        Self::open_plain_span(site)
    }

    #[inline(never)]
    fn open_plain_span(site: &'static AnnotationSite) -> Self {
        let _uncounted = Uncounted::start();
        let mut span = None;
        site.new_plain_span(&mut span);
        let accepted = span.as_ref().and_then(|span| {
            span.enter();
            span.accepted
        });
        let token = profiler()
            .filter(|profiler| accepted.is_some() || (profiler.times_without_span)(&site.facts))
            .and_then(|profiler| (profiler.enter_span)(&site.facts, accepted));
        Self::of(RegionState::Plain(span, token))
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn open(site: &'static AnnotationSite, values: &OptionValues) -> Self {
        if let OptionValues { name: Some(name), bytes_in: None, bytes_out: None } = values
            && handshake::is_standalone_installed()
            && let Some(profiler) = profiler()
            && let Some(token) = (profiler.enter_named)(&site.facts, Text::new(name.as_bytes()))
        {
            return Self::of(RegionState::Direct(profiler, token));
        }
        Self::open_with_options(site, values)
    }

    #[inline(never)]
    fn open_with_options(site: &'static AnnotationSite, values: &OptionValues) -> Self {
        let _uncounted = Uncounted::start();
        let is_direct = handshake::is_standalone_installed() && handshake::is_standalone_current();
        let kind = if is_direct { CallKind::Direct } else { CallKind::Synchronous };
        Self::of(RegionState::WithOptions(Call::begin(site, values, kind)))
    }
}

impl Drop for Region {
    #[inline(always)]
    fn drop(&mut self) {
        match &mut *self.state {
            RegionState::Off => {}
            RegionState::Direct(profiler, token) => (profiler.exit)(*token),
            state => state.close(),
        }
    }
}

impl RegionState {
    #[inline(never)]
    fn close(&mut self) {
        let _uncounted = Uncounted::start();
        match self {
            Self::Off | Self::Direct(..) => {}
            Self::Plain(span, token) => {
                if let (Some(profiler), Some(token)) = (profiler(), *token) {
                    (profiler.exit_span)(token);
                }
                if let Some(span) = span {
                    span.exit();
                }
                *span = None;
            }
            Self::WithOptions(call) => {
                call.suspend();
                call.close_span();
            }
        }
    }
}

impl fmt::Debug for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Region").finish_non_exhaustive()
    }
}
