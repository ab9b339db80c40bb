//! Writes an archive's global definitions: its clock, hosts, ranks, threads, regions and communicators.

use std::ffi::CString;

use mpiscope_analysis::display::escape::printable;
use mpiscope_core::{
    function::{FunctionClass, MpiFunction},
    label::Label,
};
use rustc_hash::FxHashMap;

use super::library::{Handle, Library, UNDEFINED};
use crate::trace::{
    Trace,
    sweep::pattern::{CollectivePattern, DataFlow},
};

// From `OTF2_Definitions.h` and `OTF2_GeneralDefinitions.h`.
const PARADIGM_USER: u8 = 1;
const PARADIGM_MPI: u8 = 4;
const CLASS_PROCESS: u8 = 0;
const GROUP_OF_PROCESS: u8 = 1;
const CPU_THREAD: u8 = 1;
const COMM_LOCATIONS: u8 = 4;
const COMM_GROUP: u8 = 5;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum RegionRole {
    Function = 1,
    Barrier = 15,
    OneToAll = 23,
    AllToOne = 24,
    AllToAll = 25,
    OtherCollective = 26,
    FileIo = 27,
    PointToPoint = 28,
    OneSided = 29,
}

impl RegionRole {
    fn of(label: &Label) -> Self {
        let pattern = CollectivePattern::of(label.function());
        match (label.function().map(MpiFunction::class), pattern.flow) {
            (Some(FunctionClass::Collective), _) if !pattern.has_data => Self::Barrier,
            (Some(FunctionClass::Collective), DataFlow::FromRoot) => Self::OneToAll,
            (Some(FunctionClass::Collective), DataFlow::ToRoot) => Self::AllToOne,
            (Some(FunctionClass::Collective), DataFlow::AllToAll) => Self::AllToAll,
            (Some(FunctionClass::Collective), _) => Self::OtherCollective,
            (Some(FunctionClass::PointToPoint), _) => Self::PointToPoint,
            (Some(FunctionClass::OneSided), _) => Self::OneSided,
            (Some(FunctionClass::Io), _) => Self::FileIo,
            _ if matches!(label, Label::PhaseBarrier(_)) => Self::Barrier,
            _ => Self::Function,
        }
    }
}

/// The paths of one name share a region.
pub struct Regions {
    /// The reference of each path's.
    pub of_paths: Vec<u32>,
    /// Each with whether it is MPI's.
    all: Vec<(String, RegionRole, bool)>,
}

impl Regions {
    pub fn of(Trace { paths, .. }: &Trace) -> Self {
        let (mut references, mut all) = (FxHashMap::default(), Vec::new());
        let of_paths = paths.all().map(|path| {
            let region = (
                paths.display_name(path),
                RegionRole::of(paths.label(path)),
                paths.label(path).is_mpi(),
            );
            *references.entry(region).or_insert_with_key(|region| {
                all.push(region.clone());
                all.len() as u32 - 1
            })
        });
        Self { of_paths: of_paths.collect(), all }
    }
}

pub struct Definitions<'a> {
    pub trace: &'a Trace,
    pub regions: &'a Regions,
    /// By thread.
    pub event_counts: &'a [u64],
    /// The world ranks of each communicator.
    pub members: &'a [Vec<u64>],
}

struct DefinitionWriter<'a> {
    library: &'a Library,
    writer: Handle,
    strings: FxHashMap<String, u32>,
}

/// Calls a definition's function of the library, with the writer.
macro_rules! define {
    ($out:expr, $function:ident $(, $argument:expr)*) => {
        // SAFETY: the writer is open, and any pointer is to as much as the call is told.
        $out.library.check(unsafe { ($out.library.$function)($out.writer $(, $argument)*) })
    };
}

impl DefinitionWriter<'_> {
    fn string(&mut self, text: &str) -> anyhow::Result<u32> {
        if let Some(&reference) = self.strings.get(text) {
            return Ok(reference);
        }
        let (reference, bytes) = (self.strings.len() as u32, CString::new(&*printable(text))?);
        define!(self, GlobalDefWriter_WriteString, reference, bytes.as_ptr())?;
        self.strings.insert(text.into(), reference);
        Ok(reference)
    }

    fn group(&mut self, reference: u32, kind: u8, members: &[u64]) -> anyhow::Result<()> {
        let (name, count) = (self.string("")?, members.len() as u32);
        define!(
            self,
            GlobalDefWriter_WriteGroup,
            reference,
            name,
            kind,
            PARADIGM_MPI,
            0,
            count,
            members.as_ptr()
        )
    }

    fn system(&mut self, trace: &Trace, event_counts: &[u64]) -> anyhow::Result<()> {
        let [job, machine, node] =
            [self.string(&trace.run_id)?, self.string("machine")?, self.string("node")?];
        define!(self, GlobalDefWriter_WriteSystemTreeNode, 0, job, machine, UNDEFINED)?;
        let mut hosts = FxHashMap::default();
        for rank in &trace.ranks {
            let (host, next) = (self.string(&rank.file.header.host)?, hosts.len() as u32 + 1);
            let parent = *hosts.entry(host).or_insert(next);
            if parent == next {
                define!(self, GlobalDefWriter_WriteSystemTreeNode, parent, host, node, 0)?;
            }
            let name = self.string(&format!("MPI Rank {}", rank.rank))?;
            define!(
                self,
                GlobalDefWriter_WriteLocationGroup,
                rank.rank.0,
                name,
                GROUP_OF_PROCESS,
                parent,
                UNDEFINED
            )?;
        }
        for (index, (thread, &events)) in trace.threads.iter().zip(event_counts).enumerate() {
            let name = self.string(trace.thread_name(index))?;
            define!(
                self,
                GlobalDefWriter_WriteLocation,
                location_of(trace, index),
                name,
                CPU_THREAD,
                events,
                thread.rank.0
            )?;
        }
        Ok(())
    }
}

/// A main thread's is its rank, as in Score-P.
pub fn location_of(trace: &Trace, thread: usize) -> u64 {
    let index_in_rank = thread - trace.rank_of(thread).threads.start;
    (index_in_rank as u64) << 32 | u64::from(trace.threads[thread].rank.0)
}

impl Definitions<'_> {
    /// # Safety
    /// `writer` is an open writer of global definitions.
    pub unsafe fn write(self, library: &Library, writer: Handle) -> anyhow::Result<()> {
        const TICKS_PER_S: u64 = 1_000_000_000;
        const NO_TIME_OF_DAY: u64 = u64::MAX;
        let (trace, mut out) =
            (self.trace, DefinitionWriter { library, writer, strings: FxHashMap::default() });
        let length_ns =
            trace.recorded_ends().into_iter().max().unwrap_or(0).abs_diff(trace.start_ns());
        define!(
            out,
            GlobalDefWriter_WriteClockProperties,
            TICKS_PER_S,
            0,
            length_ns + 1,
            NO_TIME_OF_DAY
        )?;
        let [empty, mpi] = [out.string("")?, out.string("MPI")?];
        define!(out, GlobalDefWriter_WriteParadigm, PARADIGM_MPI, mpi, CLASS_PROCESS)?;
        out.system(trace, self.event_counts)?;
        for (reference, (name, role, is_mpi)) in (0..).zip(&self.regions.all) {
            let (name, role) = (out.string(name)?, *role as u8);
            let (paradigm, file) =
                if *is_mpi { (PARADIGM_MPI, mpi) } else { (PARADIGM_USER, empty) };
            define!(
                out,
                GlobalDefWriter_WriteRegion,
                reference,
                name,
                name,
                empty,
                role,
                paradigm,
                0,
                file,
                0,
                0
            )?;
        }
        out.group(
            0,
            COMM_LOCATIONS,
            &Vec::from_iter(trace.main_threads().map(|it| location_of(trace, it))),
        )?;
        for (reference, members) in (0..).zip(self.members) {
            out.group(reference + 1, COMM_GROUP, members)?;
            let name = out.string(&if reference == 0 {
                "MPI_COMM_WORLD".into()
            } else {
                format!("communicator {reference}")
            })?;
            define!(out, GlobalDefWriter_WriteComm, reference, name, reference + 1, UNDEFINED, 0)?;
        }
        Ok(())
    }
}
