//! The guard of an async region: timed while it runs, and counted once.

use std::panic::AssertUnwindSafe;

use mpiscope_core::recorder::{PiecewiseCall, Token, with_writer};

use super::{
    handshake::OwnSpan,
    operation::Payload,
    site::{AnnotationSite, OptionValues},
    uncounted::Uncounted,
};
use crate::ffi::comm_handle::CommHandle;

/// It opens suspended, and ends when it drops.
///
/// It has every auto trait, so a future that holds one loses none. The program can't reach it, so
/// it can't see it in a broken state after a panic either.
#[derive(Debug, Default)]
pub struct AsyncRegion(AssertUnwindSafe<Option<StartedRegion>>);

#[derive(Debug)]
struct StartedRegion {
    site: &'static AnnotationSite,
    span: Option<OwnSpan>,
    /// If it is being timed.
    call: Option<PiecewiseCall>,
    payload: Payload,
    progress: Progress,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Progress {
    NotBegun,
    /// With a token, if this piece is being timed.
    Running(Option<Token>),
    Suspended,
}

impl AsyncRegion {
    #[inline(always)]
    pub fn off() -> Self {
        Self(AssertUnwindSafe(None))
    }

    pub fn open_plain(site: &'static AnnotationSite) -> Self {
        Self::open(site, &OptionValues::NONE)
    }

    pub fn open(site: &'static AnnotationSite, values: &OptionValues) -> Self {
        let _uncounted = Uncounted::recording();
        let (span, payload) = (site.span(values), site.payload(values));
        let call = with_writer(|writer| {
            let writer = writer.filter(|writer| {
                site.is_recorded(span.as_ref().and_then(|span| span.accepted))
                    && payload.counts_on(writer)
            })?;
            Some(PiecewiseCall::new(site.label(writer, values)))
        });
        let progress = Progress::NotBegun;
        Self(AssertUnwindSafe(Some(StartedRegion { site, span, call, payload, progress })))
    }

    pub fn open_phase(
        site: &'static AnnotationSite,
        values: OptionValues,
        comm: CommHandle,
    ) -> Self {
        site.take_barrier(&values, comm);
        Self::open(site, &values)
    }

    #[inline]
    pub(super) fn is_off(&self) -> bool {
        self.0.is_none()
    }

    /// Runs it on this thread, unless it is running. It must be suspended before it can move.
    #[inline]
    pub fn resume(&mut self) {
        if let Some(region) = self.0.as_mut().filter(|region| !region.is_running()) {
            region.enter();
        }
    }

    #[inline]
    pub fn suspend(&mut self) {
        if let Some(region) = &mut *self.0 {
            region.exit();
        }
    }

    /// So that dropping what a cancelled call holds is part of it. One that never ran is no call.
    pub(super) fn resume_if_begun(&mut self) {
        if self.0.as_ref().is_some_and(|region| region.progress != Progress::NotBegun) {
            self.resume();
        }
    }
}

impl StartedRegion {
    #[inline]
    fn is_running(&self) -> bool {
        matches!(self.progress, Progress::Running(_))
    }

    fn enter(&mut self) {
        let _uncounted = Uncounted::recording();
        if let Some(span) = &self.span {
            span.enter();
        }
        self.site.kind.trace_calls(true);
        self.progress = Progress::Running(with_writer(|writer| {
            let (writer, call) =
                (writer.filter(|writer| self.payload.counts_on(writer))?, self.call.as_ref()?);
            let token = self.span.as_ref().map_or_else(|| writer.fresh_token(), OwnSpan::token);
            call.enter(writer, token);
            self.payload.watch(writer, token);
            Some(token)
        }));
    }

    fn exit(&mut self) {
        let _uncounted = Uncounted::recording();
        let Progress::Running(token) = self.progress else { return };
        self.progress = Progress::Suspended;
        if let (Some(call), Some(token)) = (&self.call, token) {
            with_writer(|writer| writer.map(|writer| call.exit(writer, token)));
            self.payload.stop_watching(token);
        }
        self.site.kind.trace_calls(false);
        if let Some(span) = &self.span {
            span.exit();
        }
    }
}

impl Drop for StartedRegion {
    fn drop(&mut self) {
        let _uncounted = Uncounted::recording();
        self.exit();
        with_writer(|writer| {
            let ended = self.call.as_ref()?.end(writer?)?;
            self.payload.book(ended.counters, ended.ns);
            Some(())
        });
    }
}
