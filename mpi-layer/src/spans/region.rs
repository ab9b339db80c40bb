//! The guard of a synchronous region.

use std::{marker::PhantomData, mem::ManuallyDrop};

use mpiscope_core::recorder::{
    EndedCall, Surcharge, Token, Writer, with_leased_writer, with_writer,
};

use super::{
    handshake::{self, OwnSpan},
    operation::Payload,
    site::{AnnotationSite, OptionValues, SiteKind, source_of},
    uncounted::Uncounted,
};
use crate::ffi::comm_handle::CommHandle;

/// A region that ends when this drops. [`scope!`](crate::scope) makes one.
///
/// It belongs to its thread. In async code, annotate a fn instead of holding it across `.await`.
#[must_use = "the region ends when this drops; bind it, as in `let _step = scope!(...)`"]
#[derive(Debug)]
pub struct Region {
    /// `close` drops it, which keeps the code at each annotation to one test and one call.
    state: ManuallyDrop<RegionState>,
    _stays_on_its_thread: PhantomData<*const ()>,
}

#[derive(Debug)]
#[repr(usize)] // A plain tag is quicker to test than a niche.
enum RegionState {
    Off,
    /// Under `init()`, with no option but a name.
    Direct(Token),
    Plain(EnteredSpan),
    WithOptions(EnteredSpan, SiteKind, Payload),
}

#[derive(Debug)]
struct EnteredSpan {
    span: Option<OwnSpan>,
    /// If it is being timed.
    token: Option<Token>,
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
        match handshake::is_standalone_installed().then(|| open_direct(site)).flatten() {
            Some(token) => Self::of(RegionState::Direct(token)),
            None => Self::open_plain_span(site),
        }
    }

    #[inline(never)]
    fn open_plain_span(site: &'static AnnotationSite) -> Self {
        let _uncounted = Uncounted::recording();
        let mut span = None;
        site.plain_span(&mut span);
        let accepted = span.as_ref().and_then(|span| {
            span.enter();
            span.accepted
        });
        let token = accepted
            .and_then(|token| try_timing(site, |_| token))
            .or_else(|| start_timing(site, &OptionValues::NONE, accepted, false, None));
        Self::of(RegionState::Plain(EnteredSpan { span, token }))
    }

    #[doc(hidden)]
    pub fn open(site: &'static AnnotationSite, values: &OptionValues) -> Self {
        let _uncounted = Uncounted::recording();
        let is_direct = handshake::is_standalone_installed() && handshake::is_standalone_current();
        if is_direct
            && site.kind == SiteKind::Region
            && let OptionValues { name: Some(name), bytes_in: None, bytes_out: None } = values
            && let Some(token) = try_timing_named(site, name)
        {
            return Self::of(RegionState::Direct(token));
        }
        Self::open_with_options(site, values, is_direct)
    }

    #[inline(never)]
    fn open_with_options(
        site: &'static AnnotationSite,
        values: &OptionValues,
        is_direct: bool,
    ) -> Self {
        let (span, payload) =
            (if is_direct { None } else { site.span(values) }, site.payload(values));
        if let Some(span) = &span {
            span.enter();
        }
        site.kind.trace_calls(true);
        let token = start_timing(
            site,
            values,
            span.as_ref().and_then(|span| span.accepted),
            is_direct,
            Some(&payload),
        );
        Self::of(RegionState::WithOptions(EnteredSpan { span, token }, site.kind, payload))
    }

    #[doc(hidden)]
    pub fn open_phase(
        site: &'static AnnotationSite,
        values: OptionValues,
        comm: CommHandle,
    ) -> Self {
        let _uncounted = Uncounted::recording();
        site.take_barrier(&values, comm);
        Self::open(site, &values)
    }
}

/// `None` under any subscriber but that of `init()`.
#[inline(never)]
fn open_direct(site: &'static AnnotationSite) -> Option<Token> {
    let _uncounted = Uncounted::recording();
    if !handshake::is_standalone_current() {
        return None;
    }
    try_timing(site, Writer::fresh_token)
        .or_else(|| start_timing(site, &OptionValues::NONE, None, true, None))
}

/// Starts timing a region that this thread has just been in.
#[inline(always)]
fn try_timing(site: &AnnotationSite, token: impl FnOnce(&Writer) -> Token) -> Option<Token> {
    with_leased_writer(|writer| writer.try_enter(site.known_label()?, token(writer)))?
}

#[inline(always)]
fn try_timing_named(site: &AnnotationSite, name: &str) -> Option<Token> {
    with_leased_writer(|writer| writer.try_enter_named(name.as_bytes(), source_of(&site.metadata)))?
}

#[inline(never)]
fn start_timing(
    site: &'static AnnotationSite,
    values: &OptionValues,
    accepted: Option<Token>,
    is_direct: bool,
    payload: Option<&Payload>,
) -> Option<Token> {
    if !is_direct && !site.is_recorded(accepted) {
        return None;
    }
    with_writer(|writer| {
        let writer =
            writer.filter(|writer| payload.is_none_or(|payload| payload.counts_on(writer)))?;
        let token = accepted.unwrap_or_else(|| writer.fresh_token());
        writer.enter(site.label(writer, values), token);
        if let Some(payload) = payload {
            payload.watch(writer, token);
        }
        Some(token)
    })
}

#[inline(never)]
fn stop_timing(token: Token) {
    let _uncounted = Uncounted::recording();
    stop_timing_here(token, None);
}

#[inline(always)]
fn stop_timing_here(token: Token, surcharge: Option<Surcharge>) {
    let stopped = with_leased_writer(
        #[inline(always)]
        |writer| {
            if let (Some(ended), Some(surcharge)) = (writer.exit(token), surcharge) {
                ended.counters.charge(surcharge)
            }
        },
    );
    if stopped.is_none() {
        stop_timing_anywhere(token);
    }
}

#[inline(never)]
fn stop_timing_anywhere(token: Token) -> Option<EndedCall> {
    with_writer(|writer| writer?.exit_out_of_line(token))
}

impl EnteredSpan {
    #[inline(always)]
    fn close_plain(&mut self) {
        if let Some(token) = self.token {
            stop_timing_here(token, Some(Surcharge::Span));
        }
        self.close_span();
    }

    #[inline(never)]
    fn close_with_options(&mut self, kind: SiteKind, payload: &mut Payload) {
        kind.trace_calls(false);
        if let Some(token) = self.token {
            let ended = stop_timing_anywhere(token);
            payload.stop_watching(token);
            if let Some(ended) = ended {
                payload.book(ended.counters, ended.ns);
                ended.counters.charge(Surcharge::Lookup);
                if self.span.is_some() {
                    ended.counters.charge(Surcharge::Span);
                }
            }
        }
        self.close_span();
    }

    #[inline(always)]
    fn close_span(&mut self) {
        if let Some(span) = &self.span {
            span.exit();
        }
        self.span = None;
    }
}

impl Drop for Region {
    #[inline(always)]
    fn drop(&mut self) {
        match &mut *self.state {
            RegionState::Off => {}
            RegionState::Direct(token) => stop_timing(*token),
            state => state.close(),
        }
    }
}

impl RegionState {
    #[inline(never)]
    fn close(&mut self) {
        let _uncounted = Uncounted::recording();
        match self {
            Self::Off | Self::Direct(_) => {}
            Self::Plain(open) => open.close_plain(),
            Self::WithOptions(open, kind, payload) => open.close_with_options(*kind, payload),
        }
    }
}
