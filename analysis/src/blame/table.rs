//! The table of blame.

use std::ops::Range;

use mpiscope_core::profile::{Rank, RankSet};

use super::{role::Role, sites::Site};
use crate::{breakdown::Activity, code::Place, job::Path};

/// Of the ranks of one role.
pub struct Table<'a> {
    pub role: Role<'a>,
    pub rows: Vec<Blame<'a>>,
    pub repeats: Vec<Repeat>,
}

/// What one rank runs alone by design, though all ranks have the same code. It is no loss to cure.
pub struct Repeat {
    pub rank: Rank,
    pub routine: Place,
    pub cost_ns: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// Of work, only what a rank has beyond the others is a loss.
    Spent(Activity),
    /// Ranks with equal work take turns.
    Pipeline,
    /// A different rank is late each time, and mostly for this reason.
    Jitter(Activity),
    /// All ranks wait in one call, and none is late.
    Halt,
}

/// All that one cure would save.
pub struct Blame<'a> {
    pub loss: Loss,
    /// `None` if the ranks share the loss.
    pub late: Option<Late>,
    pub cost_ns: f64,
    /// The costliest first.
    pub places: Vec<Share>,
    /// The call that ends the late work, or that has the loss itself.
    pub site: Option<Site<'a>>,
    /// What the late rank has beyond the mean of the others, or else the loss itself. It may be empty.
    pub by_slot: Vec<f64>,
    /// In the order of time, if the late rank changes.
    pub turns: Vec<Turn>,
    /// Whether the late rank does most of that work alone and only once.
    pub is_solo: bool,
}

pub struct Late {
    pub rank: Rank,
    /// Its place in the role.
    pub member: usize,
    /// With the ranks that are about as late.
    pub alike: RankSet,
}

/// One place's part of a loss.
pub struct Share {
    pub path: Path,
    /// With its hottest line.
    pub function: Option<Place>,
    /// The time there of the late rank or else of the mean one, and of the mean one.
    pub own_ns: f64,
    pub mean_ns: f64,
    /// The parts of a row add up to 1.
    pub part: f64,
}

/// A stretch of the run in which one rank is late.
#[derive(Clone)]
pub struct Turn {
    pub rank: Rank,
    pub slots: Range<usize>,
    pub excess_ns: f64,
}

impl Blame<'_> {
    pub(super) fn new(loss: Loss, cost_ns: f64) -> Self {
        let (late, places, site, by_slot, turns, is_solo) = Default::default();
        Self { loss, late, cost_ns, places, site, by_slot, turns, is_solo }
    }

    /// That of the costliest place.
    pub fn path(&self) -> Path {
        self.places.first()?.path
    }
}
