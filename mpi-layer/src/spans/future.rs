//! An async region: timed on each poll, and counted once.

use std::{
    pin::Pin,
    task::{Context, Poll},
};

use mpiscope_core::recorder::{PiecewiseCall, Token, with_writer};

use super::{
    handshake::OwnSpan,
    operation::Payload,
    site::{AnnotationSite, OptionValues},
};
use crate::ffi::comm_handle::CommHandle;

/// The region of a future that has not started yet.
#[derive(Debug)]
pub struct AsyncRegion(Option<StartedRegion>);

#[derive(Debug)]
struct StartedRegion {
    site: &'static AnnotationSite,
    span: Option<OwnSpan>,
    /// If it is being timed.
    call: Option<PiecewiseCall>,
    payload: Payload,
}

impl AsyncRegion {
    #[inline(always)]
    pub fn off() -> Self {
        Self(None)
    }

    pub fn open_plain(site: &'static AnnotationSite) -> Self {
        Self::open(site, &OptionValues::NONE)
    }

    pub fn open(site: &'static AnnotationSite, values: &OptionValues) -> Self {
        let (span, payload) = (site.span(values), site.payload(values));
        let call = with_writer(|writer| {
            let writer = writer.filter(|writer| {
                site.is_recorded(span.as_ref().and_then(|span| span.accepted))
                    && payload.counts_on(writer)
            })?;
            Some(PiecewiseCall::new(site.label(writer, values)))
        });
        Self(Some(StartedRegion { site, span, call, payload }))
    }

    pub fn open_phase(
        site: &'static AnnotationSite,
        values: OptionValues,
        comm: CommHandle,
    ) -> Self {
        site.take_barrier(&values, comm);
        Self::open(site, &values)
    }

    pub fn around<F: Future>(self, future: F) -> TimedFuture<F> {
        TimedFuture { future, region: self.0 }
    }
}

pin_project_lite::pin_project! {
    #[derive(Debug)]
    pub struct TimedFuture<F> {
        #[pin]
        future: F,
        region: Option<StartedRegion>,
    }
}

impl<F: Future> Future for TimedFuture<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        let entered = this.region.as_mut().map(PollGuard::new);
        let poll = this.future.poll(context);
        drop(entered);
        if poll.is_ready() {
            *this.region = None;
        }
        poll
    }
}

/// One poll. A guard, since the poll may unwind.
struct PollGuard<'a> {
    region: &'a mut StartedRegion,
    token: Option<Token>,
}

impl<'a> PollGuard<'a> {
    fn new(region: &'a mut StartedRegion) -> Self {
        if let Some(span) = &region.span {
            span.enter();
        }
        region.site.kind.trace_calls(true);
        let token = with_writer(|writer| {
            let (writer, call) =
                (writer.filter(|writer| region.payload.counts_on(writer))?, region.call.as_ref()?);
            let token = region.span.as_ref().map_or_else(|| writer.fresh_token(), OwnSpan::token);
            call.enter(writer, token);
            region.payload.watch(writer, token);
            Some(token)
        });
        Self { region, token }
    }
}

impl Drop for PollGuard<'_> {
    fn drop(&mut self) {
        let StartedRegion { site, span, call, payload } = self.region;
        if let (Some(call), Some(token)) = (call, self.token) {
            with_writer(|writer| writer.map(|writer| call.exit(writer, token)));
            payload.stop_watching(token);
        }
        site.kind.trace_calls(false);
        if let Some(span) = &span {
            span.exit();
        }
    }
}

impl Drop for StartedRegion {
    fn drop(&mut self) {
        with_writer(|writer| {
            let ended = self.call.as_ref()?.end(writer?)?;
            self.payload.book(ended.counters, ended.ns);
            Some(())
        });
    }
}
