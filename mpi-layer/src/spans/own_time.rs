//! Time that mpiscope itself adds to a run, in a barrier or a flush.

use mpiscope_core::{
    recorder::{LabelId, Token},
    run::with_writer,
};

use super::uncounted::Uncounted;

/// It is booked when this drops. That of a barrier is idle time.
pub struct OwnTime {
    token: Option<Token>,
    _uncounted: Uncounted,
}

impl OwnTime {
    pub fn start(label: LabelId) -> Self {
        let _uncounted = Uncounted::recording();
        let token = with_writer(|writer| {
            let writer = writer.filter(|writer| !writer.path().within_mpi)?;
            let token = writer.fresh_token();
            writer.enter(label, token);
            Some(token)
        });
        Self { token, _uncounted }
    }
}

impl Drop for OwnTime {
    fn drop(&mut self) {
        let ended =
            self.token.and_then(|token| with_writer(|writer| writer?.exit_out_of_line(token)));
        if let Some(ended) = ended.filter(|ended| ended.counters.path.label.is_mpi()) {
            ended.counters.add_measured_idle(ended.ns, false);
        }
    }
}
