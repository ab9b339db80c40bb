//! Saves this rank's trace.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::PathBuf,
    time::Duration,
};

use mpiscope_core::{
    clock::Clock,
    limits,
    measure::trace::{self, TraceCode, TraceHeader, TraceReading, is_tracing},
    memory,
    profile::Profile,
};

use super::{clocks, switch::END_NS};
use crate::{
    state::session,
    sys::{
        catch_panic, facts, shown,
        thread::{DISK_PATIENCE, within},
    },
};

/// What a path takes on its way into the header, and the buffer for writing.
const PATH_BYTES: usize = 512;
const BUFFER_BYTES: usize = 256 << 10;

/// The trace as far as it has come.
pub struct TraceFile {
    path: PathBuf,
    header: TraceHeader,
    code: TraceCode,
    reading: TraceReading,
}

impl TraceFile {
    /// Also tells the rank's profile of it. `None` if there is no trace.
    pub fn beside(profile: &mut Profile) -> Option<Self> {
        let reading = (is_tracing() || END_NS.get().is_some()).then(trace::read_trace)??;
        let (rank, directory) = (profile.ranks.first()?, session::lock().settings.directory()?);
        if !memory::has_room(2 * BUFFER_BYTES + PATH_BYTES * profile.nodes.len()) {
            profile.notes.warn(rank, "the process had too little memory left to save its trace");
            return None;
        }
        let header = catch_panic(|| TraceHeader {
            run_id: profile.run.id.clone(),
            rank,
            world_size: profile.world_size,
            host: facts::host(),
            start_ns: reading.start_ns,
            end_ns: END_NS.get().copied().unwrap_or_else(|| Clock::get().now_ns()),
            has_reached_finalize: END_NS.get().is_some(),
            counted_from_ns: reading.counted_from_ns,
            has_pauses: reading.has_pauses,
            clock: clocks::map(),
            paths: reading.paths(),
            threads: reading.threads(),
        })?;
        let code = catch_panic(TraceCode::recorded).unwrap_or_default();
        *profile.trace_mut() = Some(reading.extent(header.end_ns));
        if reading.has_left_out_threads {
            profile.notes.warn(rank, "the trace lacks some threads, as each needs 4 KiB of the ring; set MPISCOPE_TRACE to more");
        }
        Some(Self {
            path: trace::rank_file(&directory, &header.run_id, rank),
            header,
            code,
            reading,
        })
    }

    /// For a thread of ours. It writes in place, as even the start of a trace is of use.
    pub fn save(&self) -> io::Result<()> {
        self.path.parent().map(fs::create_dir_all).transpose()?;
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, File::create(&self.path)?);
        self.header.write(&self.code, &mut out)?;
        self.reading.write_blocks(&mut out)?;
        out.flush()
    }

    /// Reads and saves the trace, for a thread of the program's. The profile says so if that fails.
    pub fn save_beside(profile: &mut Profile) {
        const LEAST_BYTES_PER_S: u64 = 10 << 20;
        let Some(file) = Self::beside(profile) else { return };
        let bytes = profile.trace().map_or(0, |extent| extent.ring_bytes.min(extent.needed_bytes));
        let patience = DISK_PATIENCE + Duration::from_secs(bytes / LEAST_BYTES_PER_S);
        let (rank, folder) = (file.header.rank, file.path.parent().map(shown).unwrap_or_default());
        let cause =
            match within(patience, profile.nodes.len() * limits::PATH_BYTES, move || file.save()) {
                Some(Ok(())) => return,
                Some(Err(error)) => error.to_string(),
                None => "the disk has not taken it in time".into(),
            };
        *profile.trace_mut() = None;
        profile.notes.warn(rank, &format!("the trace can't be saved in {folder}: {cause}"));
    }
}
