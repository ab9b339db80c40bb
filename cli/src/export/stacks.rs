//! Folded stacks, and the flame graph drawn from them.

use std::io::{self, Write};

use inferno::flamegraph::{self, Options};
use mpiscope_analysis::display::{escape::printable, units};
use mpiscope_core::profile::Profile;

use super::percent::push_percent_encoded;
use crate::self_time::OUTSIDE_REGIONS;

/// Thread time goes below a frame of its own, so that the main threads' stacks add up to wall time.
const WORKERS: &str = "(worker threads)";

/// One line for each path's self time on all ranks, in units of `unit_ns`.
pub fn folded(profile: &Profile, unit_ns: u128) -> String {
    let mut text = String::new();
    for (stack, ns) in stacks(profile) {
        if ns >= unit_ns {
            text += &format!("{stack} {}\n", ns / unit_ns);
        }
    }
    text
}

fn stacks(profile: &Profile) -> Vec<(String, u128)> {
    let tree = profile.tree();
    let in_regions_ns: u128 = tree.children(None).map(|root| tree.nodes[root].sums.main_ns).sum();
    let mut stacks =
        vec![(OUTSIDE_REGIONS.into(), profile.measured.sum.saturating_sub(in_regions_ns))];
    let mut frames = Vec::new();
    for (index, node) in profile.nodes.iter().enumerate() {
        frames.truncate(node.depth.into());
        frames.push(frame(tree.name(index)));
        let children = tree.children(Some(index)).map(|child| tree.nodes[child].sums.worker_ns());
        let worker_ns = children.fold(node.sums.worker_ns(), u128::saturating_sub);
        stacks.push((frames.join(";"), node.own.sum));
        if worker_ns > 0 {
            stacks.push((format!("{WORKERS};{}", frames.join(";")), worker_ns));
        }
    }
    stacks
}

/// The format has no escapes of its own, so what its readers would act on is percent-encoded.
fn frame(name: &str) -> String {
    if name.is_empty() {
        return "(unnamed)".into();
    }
    let name = printable(name);
    // Readers take `step 3` for the frame `step` with a count, and `name_[k]` for kernel code.
    let count_at = name
        .rfind(' ')
        .filter(|&at| name[at + 1..].chars().all(|c| c.is_ascii_digit() || c == '.'));
    let mark_at = name.rfind("_[").filter(|at| at + "_[k]".len() == name.len());
    let mut frame = String::new();
    for (at, character) in name.char_indices() {
        let is_at_edge = at == 0 || at + character.len_utf8() == name.len();
        let is_active = match character {
            ';' | '\u{fffe}' | '\u{ffff}' => true,
            '#' => at == 0,
            _ if character.is_whitespace() && is_at_edge => true,
            _ => Some(at) == count_at || Some(at) == mark_at,
        };
        match is_active {
            true => push_percent_encoded(&mut frame, character),
            false => frame.push(character),
        }
    }
    frame
}

pub fn flame_graph(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    // The graph's script counts in doubles.
    const MOST_UNITS: u128 = 1 << 53;
    let total_ns: u128 = stacks(profile).iter().map(|(_, ns)| ns).sum();
    let units = [(1, "ns"), (1_000, "µs"), (1_000_000, "ms"), (1_000_000_000, "s")];
    let Some((unit_ns, unit)) =
        units.into_iter().find(|(ns, _)| (1..MOST_UNITS).contains(&(total_ns / ns)))
    else {
        return Err(io::Error::other("the profile holds no time that a flame graph could show"));
    };
    let mut options = Options::default();
    options.title = frame(&profile.run.program);
    options.subtitle = Some(format!(
        "time summed over {}; wall time {}",
        units::plural(profile.ranks.count(), "rank"),
        units::duration(profile.wall.max.value as f64),
    ));
    options.count_name = unit.into();
    options.name_type = "Region:".into();
    options.deterministic = true;
    options.text_truncate_direction = flamegraph::TextTruncateDirection::Right;
    flamegraph::from_lines(&mut options, folded(profile, unit_ns).lines(), out)
}
