//! Draws a thread's sampled stacks as a flame chart, on a track beside its calls.

use mpiscope_analysis::{stacks::name_of, symbols::Namer};
use rustc_hash::FxHashMap;

use super::{
    excerpt::Excerpt,
    packets::{PacketWriter, Track},
};
use crate::trace::{Ns, samples};

pub fn write(
    excerpt: &Excerpt,
    writer: &mut PacketWriter,
    namer: &mut Namer,
) -> anyhow::Result<()> {
    let (trace, stretch) = (excerpt.trace, excerpt.stretch);
    for rank in trace.ranks.iter().filter(|rank| excerpt.has(rank.threads.start)) {
        let (code, mut names) = (rank.file.code()?, FxHashMap::default());
        for thread in rank.threads.clone() {
            let mut chart: Option<FlameChart> = None;
            for sample in samples::of_thread(trace, thread, &code) {
                // A sample stands for the time before it.
                let [from_ns, to_ns] = [sample.ns.into(), 0].map(|ns| {
                    rank.ns(sample.at_ns.saturating_sub(ns)).clamp(stretch.from, stretch.to)
                });
                if from_ns < to_ns {
                    let named = || {
                        Vec::from_iter(
                            samples::named_stack(&code, sample.stack, namer).iter().map(name_of),
                        )
                    };
                    let chart = chart
                        .get_or_insert_with(|| FlameChart::new(writer, Track::Samples(thread)));
                    chart.add(
                        writer,
                        [from_ns, to_ns],
                        names.entry(sample.stack).or_insert_with(named),
                    );
                }
            }
            chart.iter_mut().for_each(|chart| chart.close(writer, 0));
        }
    }
    Ok(())
}

/// Samples that follow each other share the slices of their common callers.
struct FlameChart {
    track: Track,
    /// Outermost first.
    open: Vec<String>,
    now_ns: Ns,
}

impl FlameChart {
    fn new(writer: &mut PacketWriter, track: Track) -> Self {
        writer.describe(track);
        Self { track, open: Vec::new(), now_ns: Ns::MIN / 2 }
    }

    fn add(&mut self, writer: &mut PacketWriter, [from_ns, to_ns]: [Ns; 2], stack: &[String]) {
        let follows = from_ns - self.now_ns <= (to_ns - from_ns) / 2;
        let common =
            self.open.iter().zip(stack).take_while(|(open, new)| follows && open == new).count();
        self.close(writer, common);
        for name in &stack[common..] {
            writer.begin(self.track, if follows { self.now_ns } else { from_ns }, name, "sample");
            self.open.push(name.clone());
        }
        self.now_ns = to_ns;
    }

    fn close(&mut self, writer: &mut PacketWriter, kept: usize) {
        self.open.drain(kept..).for_each(|_| writer.end(self.track, self.now_ns));
    }
}
