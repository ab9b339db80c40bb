//! A call with options, or an async one: its span, and the state that the profiler keeps for it.

use crate::{
    abi::{CallState, Opening, Profiler, Text},
    handshake::OwnSpan,
    profiler::profiler,
    site::{AnnotationSite, OptionValues},
};

/// A synchronous one runs until it is suspended. An async one is resumed and suspended in turn, and
/// then ended.
pub(crate) struct Call {
    span: Option<OwnSpan>,
    /// The one that has filled in `state`.
    profiler: Option<&'static Profiler>,
    state: CallState,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CallKind {
    /// Synchronous and under `init()`, where it needs no span.
    Direct,
    Synchronous,
    Async,
}

impl Call {
    #[inline(always)]
    pub fn begin(site: &'static AnnotationSite, values: &OptionValues, kind: CallKind) -> Self {
        let mut span = None;
        if kind != CallKind::Direct {
            site.new_span(&mut span, values);
        }
        if let (Some(span), CallKind::Synchronous) = (&span, kind) {
            span.enter();
        }
        let Some(profiler) = profiler() else {
            return Self { span, profiler: None, state: CallState::uninit() };
        };
        let accepted = span.as_ref().and_then(|span| span.accepted);
        let name = values.name.map(|name| Text::new(name.as_bytes()));
        let opening = Opening {
            name: name.as_ref(),
            bytes_in: values.bytes_in.as_ref(),
            bytes_out: values.bytes_out.as_ref(),
            accepted,
            is_timed: kind == CallKind::Direct
                || accepted.is_some()
                || (profiler.times_without_span)(&site.facts),
            is_async: kind == CallKind::Async,
        };
        // SAFETY: the name is that of a `str`.
        let state = unsafe { (profiler.begin)(&site.facts, &opening) };
        Self { span, profiler: Some(profiler), state }
    }

    #[inline]
    pub fn resume(&mut self) {
        if let Some(span) = &self.span {
            span.enter();
        }
        if let Some(profiler) = self.profiler {
            // SAFETY: it has filled in the state.
            unsafe { (profiler.resume)(&mut self.state) };
        }
    }

    #[inline]
    pub fn suspend(&mut self) {
        if let Some(profiler) = self.profiler {
            // SAFETY: it has filled in the state.
            unsafe { (profiler.suspend)(&mut self.state) };
        }
        if let Some(span) = &self.span {
            span.exit();
        }
    }

    #[inline]
    pub fn end_async(&mut self) {
        if let Some(profiler) = self.profiler.take() {
            // SAFETY: it has filled in the state, which nothing uses after this.
            unsafe { (profiler.end)(&mut self.state) };
        }
        self.close_span();
    }

    #[inline]
    pub fn close_span(&mut self) {
        self.span = None;
    }
}
