//! Ranks that wait by design, such as a master that hands out tasks, or a rank that writes the others' output.

use super::{groups::has_own_code, places::functions_in};
use crate::{
    breakdown::{Accounts, Activity},
    code::grouped,
    job::greatest,
    tuning::LEAST_SHARE,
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
    let shared_ns = work_shared_with(accounts, busiest);
    servers.retain(|&at| {
        shared_ns[at] < LEAST_SHARE * job.run_ns
            && serves(accounts, at)
            && has_own_code(job, &|it| it == at, &|it| it == busiest)
    });
    servers
}

/// Each bin's time in the regions and functions in which this one works too.
fn work_shared_with(accounts: &Accounts, busiest: usize) -> Vec<f64> {
    let (job, mut shared) = (&accounts.job, vec![0.0; accounts.job.bins()]);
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
        for times in places {
            shared
                .iter_mut()
                .zip(&times)
                .for_each(|(ns, own_ns)| *ns += own_ns.min(times[busiest]));
        }
    }
    shared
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
