//! The words for the losses that all ranks share.

use super::names::{self, Words, in_call, in_path, in_place, moment, percent};
use crate::{
    blame::{Blame, Loss, Role},
    breakdown::Activity,
    display::units::{bytes, count, duration},
    findings::shape::Shape,
    job::quantile_ns,
    tuning::{MOST, TINY_BYTES},
};

pub fn words(role: &Role, row: &Blame, shape: &Shape) -> Words {
    use Activity::*;
    let (job, who) = (role.job, names::who(role, shape.rank));
    let top = row.places.iter().find(|place| place.path == shape.path);
    let is_nameless = names::is_nameless(shape.path, top);
    let place = match (top, row.site) {
        (_, Some(site)) if is_nameless => {
            names::before(job, site, job.profile.bins[role.positions[0]].index)
        }
        (Some(place), _) => in_place(job, place),
        (None, _) => in_path(job, shape.path),
    };
    let node = shape.path.map(|node| job.node(node));
    let site = row.site.filter(|site| Some(site.call) == shape.path);
    let within = match shape.path.filter(|_| job.is_in_mpi(shape.path)) {
        Some(call) => in_call(job, call, site),
        None if top.is_some_and(|it| it.function.is_some()) && shape.path.is_some() => {
            format!("there, {}", in_path(job, shape.path))
        }
        None => "there".into(),
    };
    let spent = top.map(|top| {
        let rest = if top.part < MOST {
            format!(", which is {} of all such time", percent(top.part))
        } else {
            String::new()
        };
        format!("That takes a mean of {} {within}{rest}.", duration(top.mean_ns))
    });
    let (calls, sent) = node.map_or((0, 0), |node| (node.sums.calls, node.sums.bytes_out));
    let waited = format!("They wait a mean of {}, most of all {within}.", duration(row.cost_ns));
    let (headline, evidence, advice) = match row.loss {
        Loss::Pipeline => (
            format!("the ranks take turns {place}, although their work is even."),
            vec![
                waited,
                "Nearly every one of those calls waits, and the work comes after it.".into(),
            ],
            "Pass the data on in many smaller pieces, so that the next rank can start sooner.",
        ),
        Loss::Jitter(_) if job.is_in_mpi(shape.path) => (
            format!("a different rank is late each time for the call {place}."),
            vec![waited, "Regions around the work before that call would show where.".into()],
            "Find what makes some steps slow, and even that out or meet less often.",
        ),
        Loss::Jitter(_) => {
            let [usual, longest] =
                [0.5, 1.0].map(|part| duration(node.map_or(0.0, |it| quantile_ns(it, part))));
            let region = in_path(job, shape.path);
            (
                format!("some steps are slow {place}, on a different rank each time."),
                vec![format!("The usual call {region} takes {usual}, and the longest {longest}.")],
                "Find what slows those calls, such as I/O, allocation or another program.",
            )
        }
        Loss::Halt => {
            let when = shape
                .moment_ns
                .as_ref()
                .map(|it| moment(job, it.start, it.end))
                .unwrap_or_default();
            (
                format!("the whole job stalls {place}."),
                vec![format!("All ranks are {within} {when}, so none of them is late.")],
                "See whether the network has halted, or a rank was stopped then.",
            )
        }
        Loss::Spent(FileIo) => (
            match shape.rank.filter(|_| job.ranks > 1.0) {
                Some(_) => {
                    format!("{who} moves most of the data of a collective read or write {place}.")
                }
                None => format!("{who} reads or writes for long {place}."),
            },
            spent.into_iter().chain(file_evidence(role, row, None)).collect(),
            match shape.rank.filter(|_| job.ranks > 1.0) {
                Some(_) => "Spread that data evenly over the ranks.",
                None => file_advice(role, row, None),
            },
        ),
        Loss::Spent(TinyMessages) => {
            let each = bytes(sent as f64 / calls.max(1) as f64);
            let all = format!("All such messages take a mean of {}.", duration(row.cost_ns));
            (
                format!("{who} sends very many tiny messages {place}."),
                vec![format!("{} calls {within} send {each} each.", count(calls)), all],
                "Gather these into fewer and larger messages.",
            )
        }
        Loss::Spent(Polling) => (
            format!("{who} polls very often {place}, and not for a late rank."),
            spent.into_iter().chain([format!("There are {} calls.", count(calls))]).collect(),
            "Poll less often, or wait with a blocking call.",
        ),
        Loss::Spent(Packing) => (
            format!("MPI is slow to pack a datatype with gaps {place}."),
            Vec::from_iter(spent),
            "Pack the data by hand, or keep it in one piece.",
        ),
        Loss::Spent(Unoverlapped) => (
            format!("a nonblocking exchange {place} overlaps with no work."),
            spent.into_iter().chain(["The data moves only during that wait.".into()]).collect(),
            match job.profile.bins.iter().all(|bin| bin.host == job.profile.bins[0].host) {
                true => {
                    "Send less or share the memory, as the ranks of one host do the copying themselves."
                }
                false => {
                    "Post it earlier, and work before the wait with an `MPI_Test` now and then."
                }
            },
        ),
        Loss::Spent(SelfCopy) => (
            format!("a collective {place} mostly sends each rank its own data."),
            spent
                .into_iter()
                .chain([format!(
                    "{} of all blocks' bytes stay on their rank.",
                    percent(role.accounts.to_self)
                )])
                .collect(),
            "Leave each rank's own block where it is, and exchange only the rest.",
        ),
        Loss::Spent(_) => (
            format!("{who} is blocked {place}."),
            Vec::from_iter(spent),
            "Find what it waits for there, such as a sleep, a lock or a device, and avoid or overlap that.",
        ),
    };
    Words { headline, evidence, advice: advice.into() }
}

/// The calls and bytes of a row's reads, and of its writes: by an MPI call's own count, or else the whole rank's.
fn file_counts(role: &Role, row: &Blame, late: Option<usize>) -> [[f64; 2]; 2] {
    let job = role.job;
    let of = |of_bins: Vec<f64>| {
        let counts = role.pick(&of_bins);
        late.map_or_else(|| role.mean(|member| counts[member]), |member| counts[member])
    };
    if let Some(node) =
        row.path().map(|it| job.node(it)).filter(|it| it.sums.bytes_in + it.sums.bytes_out > 0)
    {
        let calls = of(job.of_node(node, |sums| sums.calls));
        return [of(job.of_node(node, |it| it.bytes_in)), of(job.of_node(node, |it| it.bytes_out))]
            .map(|it| [calls, it]);
    }
    let counted =
        |at: usize| job.profile.bins[at].activity().filter(|it| !it.counts_sockets)?.files;
    let figure = |number: usize| {
        let of_bin = |at: usize| {
            let files = counted(at).unwrap_or_default();
            [files.reads, files.bytes_read, files.writes, files.bytes_written][number] as f64
                / job.ranks_at(at)
        };
        of((0..job.bins()).map(of_bin).collect())
    };
    [[figure(0), figure(1)], [figure(2), figure(3)]]
}

/// Whether it is about writing, and the calls and bytes of that.
fn main_direction(role: &Role, row: &Blame, late: Option<usize>) -> (bool, [f64; 2]) {
    let [reads, writes] = file_counts(role, row, late);
    let weight =
        |[calls, bytes]: [f64; 2]| bytes + calls * TINY_BYTES as f64 * f64::from(bytes > 0.0);
    if weight(writes) >= weight(reads) { (true, writes) } else { (false, reads) }
}

pub fn file_evidence(role: &Role, row: &Blame, late: Option<usize>) -> Option<String> {
    let (is_writing, [calls, moved]) = main_direction(role, row, late);
    let (who, verb) = (
        if late.is_some() { "It" } else { "The mean rank" },
        if is_writing { "writes" } else { "reads" },
    );
    let each = bytes(moved / calls.max(1.0));
    (moved > 0.0).then(|| {
        format!("{who} {verb} {} in {} calls, of {each} each.", bytes(moved), count(calls as u128))
    })
}

pub fn file_advice(role: &Role, row: &Blame, late: Option<usize>) -> &'static str {
    let (is_writing, [calls, moved]) = main_direction(role, row, late);
    match (is_writing, moved < calls * TINY_BYTES as f64, late) {
        _ if moved == 0.0 => "Read or write less often, and in larger pieces.",
        (true, true, _) => "Gather small writes in a buffer, and don't flush each one.",
        (false, true, _) => "Read through a buffer, in larger pieces.",
        (true, _, None) => "Write less or less often, and in a binary format.",
        (false, _, None) => "Read each part on one rank only, and in a binary format.",
        (_, _, Some(_)) => "Move less of it or less often, or spread it over more ranks.",
    }
}
