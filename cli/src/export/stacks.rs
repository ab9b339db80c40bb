//! Folded stacks, and the flame graph drawn from them.

use std::io::{self, Write};

use inferno::flamegraph::{self, Options};
use mpiscope_analysis::{
    display::{escape::printable, units},
    report::OUTSIDE_REGIONS,
};
use mpiscope_core::profile::{CodeSums, Profile};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::leaves::{self, Leaf};

/// Thread time goes below a frame of its own, so that the main threads' stacks add up to wall time.
const WORKERS: &str = "(worker threads)";

pub fn write_folded(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    out.write_all(folded(profile, 1).as_bytes())
}

/// One line for each path's self time on all ranks, in units of `unit_ns`.
fn folded(profile: &Profile, unit_ns: u128) -> String {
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
    let mut stacks = Vec::new();
    push_with_leaves(
        &mut stacks,
        OUTSIDE_REGIONS,
        &leaves::of(&profile.outside, false),
        profile.measured.sum.saturating_sub(in_regions_ns),
        0,
    );
    let (mut frames, in_mpi) = (Vec::new(), profile.paths_in_mpi());
    for (index, node) in profile.nodes.iter().enumerate() {
        frames.truncate(node.depth.into());
        frames.push(frame(tree.name(index)));
        let children = tree.children(Some(index)).map(|child| tree.nodes[child].sums.worker_ns());
        let worker_ns = children.fold(node.sums.worker_ns(), u128::saturating_sub);
        let leaves = leaves::of(&node.parts, in_mpi[index + 1]);
        push_with_leaves(&mut stacks, &frames.join(";"), &leaves, node.own.sum, worker_ns);
    }
    stacks
}

/// Workers in no region have samples, and no self time for those to fit into.
fn push_with_leaves(
    stacks: &mut Vec<(String, u128)>,
    stack: &str,
    leaves: &[Leaf],
    main_ns: u128,
    worker_ns: u128,
) {
    let times = |time: fn(&CodeSums) -> u64| -> Vec<u128> {
        leaves
            .iter()
            .map(|leaf| leaf.bins.iter().map(|(_, sums)| u128::from(time(sums))).sum())
            .collect()
    };
    let (mut on_main, on_workers) =
        (times(|sums| sums.main_ns), times(|sums| sums.ns.saturating_sub(sums.main_ns)));
    let main_left_ns = leaves::fit_into(main_ns, &mut on_main);
    let workers_left_ns = worker_ns.saturating_sub(on_workers.iter().sum());
    for (stack, left_ns, parts) in [
        (stack.into(), main_left_ns, on_main),
        (format!("{WORKERS};{stack}"), workers_left_ns, on_workers),
    ] {
        for (leaf, ns) in leaves.iter().zip(parts).filter(|&(_, ns)| ns > 0) {
            let outwards = std::iter::successors(Some(leaf), |leaf| Some(&leaves[leaf.parent?]));
            let mut frames: Vec<String> = outwards.map(|leaf| frame(&leaf.name)).collect();
            frames.reverse();
            stacks.push((format!("{stack};{}", frames.join(";")), ns));
        }
        stacks.push((stack, left_ns));
    }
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
            true => frame.extend(utf8_percent_encode(&character.to_string(), NON_ALPHANUMERIC)),
            false => frame.push(character),
        }
    }
    frame
}

pub fn write_flame_graph(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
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
    options.name_type = "Frame:".into();
    options.deterministic = true;
    options.text_truncate_direction = flamegraph::TextTruncateDirection::Right;
    flamegraph::from_lines(&mut options, folded(profile, unit_ns).lines(), out)
}
