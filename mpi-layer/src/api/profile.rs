//! A profile in the user's hands.

use std::{io, path::Path};

use mpiscope_analysis::{
    query::{Query, QueryError, Rows},
    report::{self, Format, Length},
    runs,
    summary::{Summary, summarise},
};
use mpiscope_core::{function::MpiFunction, histogram::Histogram, store};

/// The measurements of some ranks, merged.
///
/// ```no_run
/// let profile = mpiscope::Profile::open("mpiscope-out")?;
/// println!("{} ns", profile.summary().wall_ns);
/// profile.write(mpiscope::Format::Csv, std::io::stdout())?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Profile(pub(crate) mpiscope_core::profile::Profile);

/// Why a saved profile can't be read. The message names the file and the cause.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct OpenError(store::ReadError);

impl Profile {
    /// Reads a saved profile, or the newest run in a folder.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, OpenError> {
        #[allow(unused_mut)]
        let mut profile = runs::open(path.as_ref()).map_err(OpenError)?;
        #[cfg(feature = "symbols")]
        mpiscope_analysis::symbols::name_code(&mut profile);
        Ok(Self(profile))
    }

    /// Saves it atomically, for the `mpiscope` command to read. What only a newer mpiscope could
    /// read in its file is left out; the summary has a warning if there was any.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        store::write(path.as_ref(), &self.0)
    }

    /// Its figures, efficiency and findings.
    pub fn summary(&self) -> Summary {
        summarise(&self.0)
    }

    /// The durations of a path's single calls in ns, over all ranks and threads.
    ///
    /// The path is spelt as in the summary. The histogram has two significant digits, so its
    /// extremes may lie up to 0.8% beyond the exact ones of the summary.
    ///
    /// ```standalone_crate
    /// let _profile = mpiscope::builder().no_directory().init();
    /// (0..100).for_each(|_| drop(mpiscope::scope!("step")));
    /// let profile = mpiscope::aggregate(&mpiscope::Comm::world())?.expect("this is rank 0");
    /// let durations = profile.path_durations(&["step"]).expect("it has run");
    /// assert_eq!(durations.len(), 100);
    /// println!("nine of ten steps took at most {} ns", durations.value_at_quantile(0.9));
    /// # Ok::<(), mpiscope::FlushError>(())
    /// ```
    pub fn path_durations(&self, path: &[&str]) -> Option<hdrhistogram::Histogram<u64>> {
        Some(self.0.nodes[self.0.tree().find(path)?].durations.to_hdr())
    }

    /// The durations of an MPI function's single calls in ns, wherever they were made.
    ///
    /// ```no_run
    /// let profile = mpiscope::Profile::open("mpiscope-out")?;
    /// if let Some(durations) = profile.function_durations(mpiscope::MpiFunction::Allreduce) {
    ///     println!("{} took over 1 ms", durations.count_between(1_000_000, u64::MAX));
    /// }
    /// # Ok::<(), mpiscope::OpenError>(())
    /// ```
    pub fn function_durations(
        &self,
        function: MpiFunction,
    ) -> Option<hdrhistogram::Histogram<u64>> {
        let paths = self.0.nodes.iter().filter(|node| node.label.function() == Some(function));
        let parts: Vec<&Histogram> = paths.map(|node| &node.durations).collect();
        (!parts.is_empty()).then(|| Histogram::sum(&parts).to_hdr())
    }

    /// Answers a query, unless it needs detail that a merged profile doesn't keep.
    #[inline] // So that only a program that calls it compiles the queries.
    pub fn query(&self, query: &Query) -> Result<Rows, QueryError> {
        query.run(&self.0)
    }

    /// Writes its report. Text has the costliest rows, as on a terminal; JSON and CSV have all.
    pub fn write(&self, format: Format, mut out: impl io::Write) -> io::Result<()> {
        report::write(&self.summary(), format, Length::Screen, &mut out)
    }
}
