//! An annotation's call that has options, or is async. Its guard holds this state.

use mpiscope_annotations::__profiler::{Opening, Site, SiteKind};
use mpiscope_core::{
    recorder::{Overhead, PiecewiseCall, Token},
    run::with_writer,
};

use super::{labels, operation::Payload, operation_fields::DeclaredBytes};

#[derive(Default)]
pub struct AnnotatedCall {
    /// For an async call that is being timed.
    pieces: Option<PiecewiseCall>,
    payload: Payload,
    /// Whether the MPI calls in it are to be spans too.
    traces_mpi: bool,
    /// The ID of its span, if that reached the recorder.
    accepted: Option<Token>,
    /// While it runs and is being timed.
    running: Option<Token>,
}

impl AnnotatedCall {
    /// `name` is there if it was made at run time.
    #[inline]
    pub fn begin(site: &Site, name: Option<&str>, opening: &Opening) -> Self {
        let (incoming, outgoing) = (opening.bytes_in.copied(), opening.bytes_out.copied());
        let payload = Payload::new(labels::function_of(site), DeclaredBytes { incoming, outgoing });
        let traces_mpi = matches!(site.kind, SiteKind::TracesMpi);
        let (accepted, mut pieces, mut running) = (opening.accepted.map(Token), None, None);
        if traces_mpi && !opening.is_async {
            count_watcher(1);
        }
        if opening.is_timed {
            with_writer(|writer| {
                let Some(writer) = writer.filter(|writer| payload.counts_on(writer)) else {
                    return;
                };
                let label = match name {
                    Some(name) => writer.label_named(name, labels::source_of(site)),
                    None => labels::of_site(site),
                };
                if opening.is_async {
                    pieces = Some(PiecewiseCall::new(label));
                } else {
                    let token = *running.insert(accepted.unwrap_or_else(|| writer.fresh_token()));
                    writer.enter(label, token);
                    payload.watch(writer, token);
                }
            });
        }
        Self { pieces, payload, traces_mpi, accepted, running }
    }

    #[inline]
    pub fn resume(&mut self) {
        if self.traces_mpi {
            count_watcher(1);
        }
        let Some(pieces) = &self.pieces else { return };
        self.running = with_writer(|writer| {
            let writer = writer.filter(|writer| self.payload.counts_on(writer))?;
            let token = self.accepted.unwrap_or_else(|| writer.fresh_token());
            pieces.enter(writer, token);
            self.payload.watch(writer, token);
            Some(token)
        });
    }

    #[inline]
    pub fn suspend(&mut self) {
        match (self.running.take(), &self.pieces) {
            (Some(token), Some(pieces)) => {
                with_writer(|writer| writer.map(|writer| pieces.exit(writer, token)));
                self.payload.stop_watching(token);
            }
            (Some(token), None) => self.end_whole(token),
            (None, _) => {}
        }
        if self.traces_mpi {
            count_watcher(-1);
        }
    }

    #[inline]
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

    #[inline]
    pub fn end(&mut self) {
        if let Some(pieces) = &self.pieces
            && let Some(ended) = with_writer(|writer| pieces.end(writer?))
        {
            self.payload.book(ended.counters, ended.ns);
        }
    }
}

/// The wrappers make spans while a thread has a watcher open.
fn count_watcher(change: i32) {
    with_writer(|writer| {
        writer.map(|writer| writer.watchers.update(|open| open.saturating_add_signed(change)))
    });
}
