//! What a rank's own file adds for someone who watches the job: where its main thread is, and its
//! answer to a [request](crate::request). The thread that writes the file fills these in.

use super::{
    measurement::Measurement,
    samples::{Frame, StackTree},
};
use crate::{
    profile::{Checker, Part, PreviousCall, Profile, Rank, Verdict, merge_sorted, require},
    recorder::Hooks,
    section::{
        MALFORMED, Saved, Section, SectionReader, SectionWriter, field_order, section_of_parts,
        variant_codes,
    },
};

/// What a main thread has lately been doing outside a blocking MPI call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Motion {
    #[default]
    Unseen,
    Running,
    Polling,
    /// In a system call.
    Blocked,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Whereabouts {
    pub rank: Rank,
    pub motion: Motion,
    /// Outermost first. Empty if no sample shows where it is now.
    pub stack: Vec<Frame>,
    /// The MPI call that is open, or else the last one.
    pub call: Option<PreviousCall>,
    /// How long ago it was last seen to end an MPI call other than a poll.
    pub without_mpi_ns: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    /// Those of the request.
    pub asked_unix_ms: u64,
    /// When the stretch ended, counted from the start of the run.
    pub to_ns: u64,
    /// A whole profile file of that stretch alone. Empty if none was asked for or could be made.
    pub stretch: Vec<u8>,
}

field_order!(Whereabouts { rank motion stack call without_mpi_ns });

variant_codes!(Motion { Unseen = 0, Running = 1, Polling = 2, Blocked = 3 });

impl Saved for Answer {
    fn write(&self, out: &mut SectionWriter) {
        out.put(&(self.asked_unix_ms, self.to_ns));
        out.bytes(&self.stretch);
    }

    fn read(input: &mut SectionReader) -> Self {
        let ((asked_unix_ms, to_ns), length): (_, u64) = input.take();
        let (stretch, rest) =
            input.rest.split_at_checked(length as usize).unwrap_or_else(|| input.fail(MALFORMED));
        input.rest = rest;
        Self { asked_unix_ms, to_ns, stretch: stretch.into() }
    }
}

impl Part for Vec<Whereabouts> {
    fn merge(&mut self, other: Self) {
        merge_sorted(self, other, |a, b| a.rank.cmp(&b.rank), |_, _| ());
    }
}

/// It is one rank's, and doesn't outlast a merge with another one.
impl Part for Option<Answer> {
    fn merge(&mut self, other: Self) {
        *self = self.take().xor(other);
    }
}

#[derive(Debug, Default)]
pub struct Live;

impl Hooks for Live {}

impl Measurement for Live {
    type Reading = ();
    type Options = ();

    const SECTION: Option<Section> =
        section_of_parts!(b"HERE", Run: Vec<Whereabouts>, Run: Option<Answer>);

    fn merged(profile: &mut Profile) {
        profile.take_answer();
    }

    fn check(checker: &mut Checker) -> Verdict {
        let all = checker.profile.whereabouts();
        let fits = |it: &Whereabouts| {
            checker.profile.ranks.contains(it.rank) && it.stack.len() <= StackTree::DEEPEST
        };
        require(
            all.is_sorted_by(|a, b| a.rank < b.rank) && all.iter().all(fits),
            "its ranks' stacks are malformed",
        )?;
        all.iter().flat_map(|it| &it.stack).try_for_each(|frame| checker.spell_place(&frame.place))
    }
}

impl Profile {
    /// Of the ranks that have saved files of their own while they ran, ascending.
    pub fn whereabouts(&self) -> &[Whereabouts] {
        self.parts.list()
    }

    pub fn set_whereabouts(&mut self, all: Vec<Whereabouts>) {
        *self.parts.entry() = all;
    }

    pub fn set_answer(&mut self, answer: Answer) {
        *self.parts.entry() = Some(answer);
    }

    pub fn take_answer(&mut self) -> Option<Answer> {
        self.parts.get_mut::<Option<Answer>>()?.take()
    }
}
