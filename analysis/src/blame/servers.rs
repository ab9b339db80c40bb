//! Ranks that wait by design: a master that hands out tasks, a rank that writes the others' output, and
//! those at the edge of a domain.

use super::{groups::has_own_code, places::functions_in};
use crate::{
    breakdown::{Accounts, Activity},
    code::grouped,
    job::{greatest, most},
    tuning::{LEAST_SHARE, MOST},
};

/// Their bins. Such a rank mostly waits, at calls of its own, answers or stores what it gets, and takes
/// no part in the busiest rank's work.
pub fn all(accounts: &Accounts) -> Vec<usize> {
    let job = &accounts.job;
    let busy_ns = |at: usize| accounts.outside_mpi[at].busy();
    let mostly_waits = |at: usize| accounts.of_bin(at)[Activity::Waiting] > job.run_ns / 2.0;
    let Some(busiest) = greatest(0..job.bins(), |&at| busy_ns(at)) else { return Vec::new() };
    let mut servers: Vec<usize> =
        (0..job.bins()).filter(|&at| mostly_waits(at) && at != busiest).collect();
    if servers.is_empty() || job.profile.bin_width().ranks() > 1 {
        return Vec::new();
    }
    let places = places_of_work(accounts);
    servers.retain(|&at| {
        let shared_ns: f64 = places.iter().map(|times| times[at].min(times[busiest])).sum();
        shared_ns < LEAST_SHARE * job.run_ns
            && serves(accounts, at)
            && has_own_code(job, &|it| it == at, &|it| it == busiest)
    });
    servers
}

/// Their bins. Such a rank has fewer neighbours than the busiest, and has less to do only in the places
/// whose work goes by the neighbours. Those must be the lesser part, or any half-empty rank would pass.
pub fn edges(accounts: &Accounts) -> Vec<usize> {
    let (job, busy_ns) = (&accounts.job, |at: usize| accounts.outside_mpi[at].busy());
    let is_known = job.profile.traffic_width().ranks() == 1;
    let Some(inner) = greatest(0..job.bins(), |&at| busy_ns(at)).filter(|_| is_known) else {
        return Vec::new();
    };
    let mut neighbours = vec![0.0; job.bins()];
    for link in job.profile.links.iter().filter(|link| link.from != link.to) {
        job.position(link.from).into_iter().for_each(|at| neighbours[at] += 1.0);
    }
    let is_outer = |&at: &usize| (1.0..neighbours[inner]).contains(&neighbours[at]);
    let mut edges = Vec::from_iter((0..job.bins()).filter(is_outer));
    if edges.is_empty() || neighbours[inner] < most(neighbours.iter().copied()) {
        return Vec::new();
    }
    let places = places_of_work(accounts);
    edges.retain(|&at| {
        let fewer = 1.0 - neighbours[at] / neighbours[inner];
        let goes_by_neighbours = |times: &&Vec<f64>| {
            let (lack_ns, expected_ns) = (times[inner] - times[at], fewer * times[inner]);
            (MOST * expected_ns..expected_ns / MOST).contains(&lack_ns)
        };
        let halo_ns: f64 = places.iter().filter(goes_by_neighbours).map(|it| it[inner]).sum();
        let lack_ns = busy_ns(inner) - busy_ns(at);
        lack_ns >= LEAST_SHARE * job.run_ns
            && fewer * halo_ns >= MOST * lack_ns
            && halo_ns < busy_ns(inner) / 2.0
    });
    edges
}

/// Each bin's time in each region or function.
fn places_of_work(accounts: &Accounts) -> Vec<Vec<f64>> {
    let (job, mut all) = (&accounts.job, Vec::new());
    for path in job.paths().filter(|&path| !job.is_in_mpi(path)) {
        let mut places =
            Vec::from_iter(functions_in(job, path, Activity::Working).into_iter().map(|it| it.1));
        // Without stacks or a region, only the calls that end the work tell one task from another.
        if places.is_empty() && path.is_none() {
            let sites =
                job.tree.children(None).flat_map(|child| grouped(job.node(child).parts.sites()));
            places.extend(
                sites.map(|site| job.means(&site.bins(), |sums| sums.main_before_ns as f64)),
            );
        }
        if places.is_empty() {
            places.push(accounts.of_path(path).iter().map(|times| times.busy()).collect());
        }
        all.extend(places);
    }
    all
}

fn serves(accounts: &Accounts, at: usize) -> bool {
    let (profile, bin) = (accounts.job.profile, &accounts.job.profile.bins[at]);
    let (mut sent, mut received) = ([0.0; 2], [0.0; 2]);
    for link in profile.links.iter().filter(|link| link.from != link.to) {
        let flow = [link.flow().count as f64, link.flow().bytes as f64];
        for (end, sums) in [(link.from, &mut sent), (link.to, &mut received)] {
            *sums = if end == bin.index { [sums[0] + flow[0], sums[1] + flow[1]] } else { *sums };
        }
    }
    let ([sent, sent_bytes], [received, received_bytes]) = (sent, received);
    let files = bin.activity().and_then(|it| it.files.filter(|_| !it.counts_sockets));
    let file_bytes =
        files.map_or(0.0, |files| files.bytes_read as f64 + files.bytes_written as f64);
    let answers = sent.min(received) > sent.max(received) / 2.0;
    let stores = file_bytes > (sent_bytes + received_bytes) / 2.0
        || accounts.of_bin(at)[Activity::FileIo] > 0.0;
    answers || stores && sent + received > 0.0
}
