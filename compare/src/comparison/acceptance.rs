//! Lets a deliberate regression pass. It is a flag and no line in a file, so that it ends with the
//! change that it was given for.

use wildmatch::WildMatch;

use super::result::{ComparisonReport, Outcome};

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Acceptance {
    /// Report the regressions of these benchmarks or programs, but pass. `*` stands for any text
    #[arg(long, value_name = "NAME,...", env = "MPISCOPE_ACCEPT")]
    accept: Vec<String>,
}

impl Acceptance {
    /// An exceeded budget still fails: its limit is in a file, where a change can raise it.
    pub fn apply_to(&self, mut report: ComparisonReport) -> ComparisonReport {
        // Lines of a commit message or a pull request come as they are.
        let names = self.accept.iter().flat_map(|list| list.split([',', '\n', '\r']));
        for name in names.map(|name| name.trim().trim_matches('`')).filter(|name| !name.is_empty())
        {
            let (pattern, mut is_used) = (WildMatch::new(name), false);
            for comparison in report.comparisons.iter_mut().filter(|one| pattern.matches(&one.name))
            {
                is_used = true;
                if comparison.outcome == Outcome::Regression {
                    comparison.accepted = std::mem::take(&mut comparison.regressions);
                    comparison.outcome = Outcome::Fine;
                }
            }
            if !is_used {
                report.unused_acceptances.push(name.into());
            }
        }
        report.concluded()
    }
}
