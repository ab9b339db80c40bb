//! Notices rank and step numbers in the names of regions, which make a row of every call.

use litemap::LiteMap;
use mpiscope_core::{label::Label, profile::Profile};

/// More than any program has levels or stages.
const MANY_STEPS: usize = 1000;
/// Fewer names may well be roles, such as those of ranks 0 and 1.
const SOME_RANKS: usize = 8;

#[derive(Clone, Copy, Default)]
struct NameFamily {
    names: usize,
    on_one_rank: usize,
}

/// For the largest family of names that differ only in their digits.
pub(super) fn warning(profile: &Profile) -> Option<String> {
    const MOST_FAMILIES: usize = 1024;
    let mut families = LiteMap::<String, NameFamily>::new();
    for (label, spread) in &profile.flat {
        let Label::Region { name, .. } = label else { continue };
        let pattern = without_digits(name);
        if *pattern != **name && (families.len() < MOST_FAMILIES || families.contains_key(&pattern))
        {
            let family = families.entry(pattern).or_default();
            family.names += 1;
            family.on_one_rank += usize::from(spread.ranks == 1);
        }
    }
    let ranks = profile.ranks.count() as usize;
    let is_by_rank = |family: &NameFamily| ranks > 1 && family.on_one_rank >= ranks.max(SOME_RANKS);
    let numbered =
        families.iter().filter(|(_, family)| family.names >= MANY_STEPS || is_by_rank(family));
    let (pattern, family) = numbered.max_by_key(|(_, family)| family.names)?;
    Some(format!(
        "{} regions are named {pattern:?} with different numbers; leave rank and step numbers out of \
         names, so that their calls add up and ranks can be compared",
        family.names
    ))
}

fn without_digits(name: &str) -> String {
    let mut pattern = String::new();
    for character in name.chars() {
        match character.is_ascii_digit() {
            true if pattern.ends_with('#') => {}
            true => pattern.push('#'),
            false => pattern.push(character),
        }
    }
    pattern
}
