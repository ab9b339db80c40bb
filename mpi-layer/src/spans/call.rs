//! An annotation's call that has options, or is async. Its guard holds this state.

use mpiscope_annotations::__profiler::{Opening, Site, SiteKind};
use mpiscope_core::{
    recorder::{LabelId, Overhead, PiecewiseCall, Token},
    run::with_writer,
};

use super::{labels, operation::Payload, operation_fields::DeclaredBytes};

pub struct AnnotatedCall {
    timing: Timing,
    payload: Payload,
    /// Whether the MPI calls in it are to be spans too.
    traces_mpi: bool,
    /// The ID of its span, if that reached the recorder.
    accepted: Option<Token>,
    /// While it runs and is being timed.
    running: Option<Token>,
}

enum Timing {
    Untimed,
    Whole(LabelId),
    Async(PiecewiseCall),
}

impl AnnotatedCall {
    pub fn untimed(site: &Site, opening: &Opening) -> Self {
        let (incoming, outgoing) = (opening.bytes_in.copied(), opening.bytes_out.copied());
        Self {
            timing: Timing::Untimed,
            payload: Payload::new(labels::function_of(site), DeclaredBytes { incoming, outgoing }),
            traces_mpi: matches!(site.kind, SiteKind::TracesMpi),
            accepted: opening.accepted.map(Token),
            running: None,
        }
    }

    pub fn prepare_timing(&mut self, site: &Site, opening: &Opening) {
        with_writer(|writer| {
            let Some(writer) = writer.filter(|writer| self.payload.counts_on(writer)) else {
                return;
            };
            let label = match opening.name {
                Some(name) => writer.label_named(&name.read(), labels::source_of(site)),
                None => labels::of_site(site),
            };
            self.timing = match opening.is_async {
                true => Timing::Async(PiecewiseCall::new(label)),
                false => Timing::Whole(label),
            };
        });
    }

    pub fn resume(&mut self) {
        self.count_watcher(1);
        if let Timing::Untimed = self.timing {
            return;
        }
        self.running = with_writer(|writer| {
            let writer = writer.filter(|writer| self.payload.counts_on(writer))?;
            let token = self.accepted.unwrap_or_else(|| writer.fresh_token());
            match &self.timing {
                Timing::Whole(label) => writer.enter(*label, token),
                Timing::Async(call) => call.enter(writer, token),
                Timing::Untimed => {}
            }
            self.payload.watch(writer, token);
            Some(token)
        });
    }

    pub fn suspend(&mut self) {
        match (self.running.take(), &self.timing) {
            (Some(token), Timing::Async(call)) => {
                with_writer(|writer| writer.map(|writer| call.exit(writer, token)));
                self.payload.stop_watching(token);
            }
            (Some(token), _) => self.end_whole(token),
            (None, _) => {}
        }
        self.count_watcher(-1);
    }

    fn end_whole(&mut self, token: Token) {
        let ended = with_writer(|writer| writer?.exit_out_of_line(token));
        self.payload.stop_watching(token);
        if let Some(ended) = ended {
            self.payload.book(ended.counters, ended.ns);
            ended.counters.add_overhead(Overhead::Lookup);
            if self.accepted.is_some() {
                ended.counters.add_overhead(Overhead::Span);
            }
        }
    }

    pub fn end(&mut self) {
        if let Timing::Async(call) = &self.timing
            && let Some(ended) = with_writer(|writer| call.end(writer?))
        {
            self.payload.book(ended.counters, ended.ns);
        }
    }

    /// The wrappers make spans while a thread has a watcher open.
    fn count_watcher(&self, change: i32) {
        if self.traces_mpi {
            with_writer(|writer| {
                writer.map(|it| it.watchers.update(|open| open.saturating_add_signed(change)))
            });
        }
    }
}
