//! Patterns for call paths and benchmarks' names.

use std::{collections::BTreeSet, fmt};

use mpiscope_core::profile::Tree;
use serde::Deserialize;
use wildmatch::WildMatch;

/// Steps between slashes. Within a step `*` is any text and `?` any character; the step `**` is
/// any number of steps.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "String")]
pub struct PathPattern {
    text: String,
    /// `None` for `**`.
    steps: Vec<Option<WildMatch>>,
}

impl From<String> for PathPattern {
    fn from(text: String) -> Self {
        let steps = text.split('/').map(|step| (step != "**").then(|| WildMatch::new(step)));
        Self { steps: steps.collect(), text }
    }
}

impl PathPattern {
    pub fn matches(&self, path: &str) -> bool {
        let names: Vec<&str> = path.split('/').collect();
        // Whether the steps so far can cover the first n names.
        let mut matches_first: Vec<bool> = (0..=names.len()).map(|n| n == 0).collect();
        for step in &self.steps {
            let next = |n: usize| match step {
                None => matches_first[..=n].contains(&true),
                Some(step) => n > 0 && matches_first[n - 1] && step.matches(names[n - 1]),
            };
            matches_first = (0..=names.len()).map(next).collect();
        }
        matches_first[names.len()]
    }

    /// The pattern for the parent, unless any will do, and the last step.
    pub fn split_last(&self) -> (Option<Self>, &str) {
        let (parent, last) = self.text.rsplit_once('/').unwrap_or(("**", &self.text));
        ((parent != "**").then(|| parent.to_owned().into()), last)
    }

    /// If no candidate matches, a message that says so and offers the nearest.
    pub fn miss(&self, kind: &str, candidates: impl Iterator<Item = String>) -> Option<String> {
        let mut seen = BTreeSet::new();
        for candidate in candidates {
            if self.matches(&candidate) {
                return None;
            }
            seen.insert(candidate);
        }
        let wanted = self.text.trim_start_matches("**/");
        let distance = |candidate: &&String| {
            let tails = candidate.match_indices('/').map(|(at, _)| &candidate[at + 1..]);
            tails.chain([candidate.as_str()]).map(|tail| strsim::levenshtein(tail, wanted)).min()
        };
        let nearest = seen.iter().min_by_key(distance);
        let hint =
            nearest.map(|nearest| format!("; the nearest is {nearest:?}")).unwrap_or_default();
        Some(format!("the {kind} {:?} matches nothing{hint}", self.text))
    }
}

impl fmt::Display for PathPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

pub(super) fn joined_paths(tree: &Tree) -> Vec<String> {
    (0..tree.nodes.len()).map(|index| tree.path(index).join("/")).collect()
}
