//! Notices work that a benchmark has other processes do, which callgrind doesn't count.

use std::{collections::BTreeMap, fs, path::Path};

/// What this process's children have done so far.
#[derive(Debug)]
pub struct ChildWork {
    /// Those that have been waited for: their CPU time in µs and their page faults, added up.
    ended: f64,
    /// The others: the name and the CPU time in ns of each process.
    living: BTreeMap<u32, (String, u64)>,
}

impl ChildWork {
    pub fn read() -> Self {
        // SAFETY: all zeros is a valid `rusage`, and the call only writes it.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
            usage
        };
        let microseconds = |time: libc::timeval| time.tv_sec as f64 * 1e6 + time.tv_usec as f64;
        let ended =
            microseconds(usage.ru_utime) + microseconds(usage.ru_stime) + usage.ru_minflt as f64;
        let lists = of_each_thread("self", "children").join(" ");
        let describe = |id: &str| {
            let name = fs::read_to_string(format!("/proc/{id}/comm")).ok()?;
            let threads = of_each_thread(id, "schedstat");
            let ns = threads.iter().filter_map(|line| line.split(' ').next()?.parse::<u64>().ok());
            Some((id.parse().ok()?, (name.trim_end().into(), ns.sum())))
        };
        Self { ended, living: lists.split_whitespace().filter_map(describe).collect() }
    }

    /// In words, a child that has run since this was read.
    pub fn child_at_work(&self) -> Option<String> {
        let now = Self::read();
        let busy = now.living.iter().find(|(id, work)| self.living.get(id) != Some(work));
        let named = busy.map(|(_, (name, _))| format!("the child process `{name}`"));
        named.or_else(|| (now.ended != self.ended).then(|| "a child process".into()))
    }
}

fn of_each_thread(process: &str, file: &str) -> Vec<String> {
    let threads = fs::read_dir(Path::new("/proc").join(process).join("task"));
    let threads = threads.into_iter().flatten().flatten();
    threads.filter_map(|thread| fs::read_to_string(thread.path().join(file)).ok()).collect()
}
