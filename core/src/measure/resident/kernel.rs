//! What Linux tells of the memory of this process and its surroundings.

use std::{fs, path::Path};

use super::figures::{MemoryLimit, Room};
use crate::process::{self, Task};

/// The number after a key, in a file with one to a line.
fn entry(text: &str, key: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse().ok())
}

/// All that is resident, and the part of it that no file or other process shares.
pub fn resident_bytes() -> Option<[u64; 2]> {
    // SAFETY: it has no precondition.
    let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64;
    let text = Task::current().file("statm")?;
    let mut pages = text.split(' ').skip(1).map(|number| number.parse::<u64>().ok());
    let (resident, shared) = (pages.next()??, pages.next()??);
    Some([resident, resident.saturating_sub(shared)].map(|pages| pages * page_bytes))
}

/// Each page is divided among the processes that share it. The kernel walks all of them for this.
pub fn proportional_bytes() -> Option<u64> {
    Some(entry(&Task::current().file("smaps_rollup")?, "Pss:")? << 10)
}

/// The least that the host and the control groups around the process have left.
pub fn room() -> Option<Room> {
    let available_kib = entry(&fs::read_to_string("/proc/meminfo").ok()?, "MemAvailable:")?;
    let on_host = Room { bytes: available_kib << 10, limit: MemoryLimit::Host };
    let in_groups = process::control_groups("memory").into_iter().filter_map(|it| room_in(&it));
    let rooms = in_groups.map(|bytes| Room { bytes, limit: MemoryLimit::Container });
    rooms.chain([on_host]).min()
}

fn room_in(group: &Path) -> Option<u64> {
    let read = |name| fs::read_to_string(group.join(name)).ok();
    let number = |names: [_; 2]| entry(&names.into_iter().find_map(read)?, "");
    let limit = number(["memory.max", "memory.limit_in_bytes"])?;
    let used = number(["memory.current", "memory.usage_in_bytes"])?;
    // The kernel drops cached files before it kills anyone.
    let counts = read("memory.stat")?;
    let cached = entry(&counts, "total_inactive_file ").or(entry(&counts, "inactive_file "));
    Some(limit.saturating_sub(used.saturating_sub(cached.unwrap_or(0))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_container_has_room_for_what_is_free_or_cached() {
        let group = std::env::temp_dir().join(format!("mpiscope-group-{}", std::process::id()));
        fs::create_dir_all(&group).unwrap();
        let write = |name, text| fs::write(group.join(name), text).unwrap();
        write("memory.current", "700\n");
        write("memory.stat", "anon 500\ninactive_file 150\n");
        let rooms = ["1000\n", "max\n"].map(|limit| {
            write("memory.max", limit);
            room_in(&group)
        });
        fs::remove_dir_all(&group).unwrap();
        assert_eq!(rooms, [Some(450), None]);
    }
}
