//! Which ranks write checkpoints, and when.

use std::time::{Duration, Instant};

use mpiscope_core::profile::Rank;

use crate::state::settings::Checkpoints;

/// By default, no more ranks than this ever write a file of their own.
pub const MOST_WRITERS: u32 = 1024;
const FILES_A_SECOND: u32 = 10;
/// A job that ends sooner writes only its profile.
const FIRST_TURN: Duration = Duration::from_secs(10);
const SHORTEST_ROUND: Duration = Duration::from_secs(5);
/// The part of a run that a kill may lose, as a divisor.
const LOSS: u32 = 10;

/// A rank's number among those that write, and how many those are. They are evenly spread.
pub fn place_among_writers(
    checkpoints: Checkpoints,
    Rank(rank): Rank,
    world_size: u32,
) -> Option<(u32, u32)> {
    let writers =
        if checkpoints == Checkpoints::Auto { world_size.min(MOST_WRITERS) } else { world_size };
    let [rank, ranks, all] = [rank, world_size, writers].map(u64::from);
    let number = (rank * all).div_ceil(ranks);
    (number * ranks / all == rank).then_some((number as u32, writers))
}

/// A rank has one turn in each round. Under `auto` it lets more and more of them pass.
#[derive(Clone, Copy)]
pub struct Timetable {
    pub checkpoints: Checkpoints,
    since: Instant,
    round: Duration,
    /// This and the next count from `since`.
    next_turn: Duration,
    last_save: Duration,
    /// How long the rank had been quiet at the last save, and at most at any.
    saved_quiet: Duration,
    longest_saved_quiet: Duration,
}

/// What a file says of when the next is due.
#[derive(Clone, Copy, Default)]
pub struct Cadence {
    pub interval: Option<Duration>,
    pub stall_check: Option<Duration>,
}

impl Timetable {
    /// `None` for a rank that writes no checkpoints.
    pub fn from_now(checkpoints: Checkpoints, rank: Rank, world_size: u32) -> Option<Self> {
        let (number, writers) = place_among_writers(checkpoints, rank, world_size)?;
        let (round, first_turn) = match checkpoints {
            Checkpoints::Never => return None,
            Checkpoints::Every(round) => {
                (round, round.mul_f64(f64::from(number + 1) / f64::from(writers)))
            }
            Checkpoints::Auto => {
                let round =
                    SHORTEST_ROUND.max(Duration::from_secs(writers.into()) / FILES_A_SECOND);
                (round, FIRST_TURN + round * number / writers)
            }
        };
        let zero = Duration::ZERO;
        let since = Instant::now();
        Some(Self {
            checkpoints,
            since,
            round,
            next_turn: first_turn,
            last_save: zero,
            saved_quiet: zero,
            longest_saved_quiet: zero,
        })
    }

    pub fn age(&self) -> Duration {
        self.since.elapsed()
    }

    /// Whether to save at this age, given for how long no call has ended. Turns that a slow disk has
    /// cost are skipped, not made up for.
    pub fn take_turn(&mut self, age: Duration, quiet: Duration) -> bool {
        let Some(late) = age.checked_sub(self.next_turn) else { return false };
        self.next_turn = age + self.round
            - Duration::from_nanos((late.as_nanos() % self.round.as_nanos()) as u64);
        let unsaved = age - self.last_save;
        // A program with long steps is often quiet, so only a new record counts as a stall.
        let has_stalled = quiet >= self.round.max(2 * self.longest_saved_quiet);
        let has_recovered = self.saved_quiet >= self.round && quiet < unsaved;
        let is_due = self.checkpoints != Checkpoints::Auto
            || unsaved + self.round > age / LOSS
            || has_stalled
            || has_recovered;
        if is_due {
            (self.last_save, self.saved_quiet) = (age, quiet);
            self.longest_saved_quiet = self.longest_saved_quiet.max(quiet);
        }
        is_due
    }

    pub fn cadence(&self) -> Cadence {
        match self.checkpoints {
            Checkpoints::Auto => Cadence {
                interval: Some(self.round.max(self.age() / LOSS)),
                stall_check: Some(self.round),
            },
            _ => Cadence { interval: Some(self.round), stall_check: None },
        }
    }

    /// Until the next turn, or the next look at the program.
    pub fn rest(&self) -> Duration {
        const LONGEST: Duration = Duration::from_secs(1);
        let age = self.age();
        // A handler that is set unseen is most likely set early.
        let look = if self.checkpoints == Checkpoints::Auto { LONGEST } else { age / 8 };
        self.next_turn.saturating_sub(age).min(look.clamp(Duration::from_millis(5), LONGEST))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    /// The seconds at which a rank saves, given how long it has been quiet at each.
    fn saves(rank: u32, ranks: u32, seconds: u32, quiet: impl Fn(u32) -> u32) -> Vec<u32> {
        let Some(mut timetable) = Timetable::from_now(Checkpoints::Auto, Rank(rank), ranks) else {
            return Vec::new();
        };
        (0..seconds)
            .filter(|&second| timetable.take_turn(second * SECOND, quiet(second) * SECOND))
            .collect()
    }

    #[test]
    fn at_most_1024_ranks_write_and_they_are_evenly_spread() {
        for ranks in [1, 3, 1024, 1025, 5000, 1 << 20] {
            let is_writer =
                |&rank: &u32| place_among_writers(Checkpoints::Auto, Rank(rank), ranks).is_some();
            let writers: Vec<_> = (0..ranks).filter(is_writer).collect();
            assert_eq!((writers[0], writers.len() as u32), (0, ranks.min(1024)));
            assert!(
                writers.is_sorted_by(|a, b| (ranks / 1024..=ranks / 1024 + 1).contains(&(b - a)))
            );
        }
        assert_eq!(
            place_among_writers(Checkpoints::Every(SECOND), Rank(4999), 5000),
            Some((4999, 5000))
        );
    }

    #[test]
    fn a_job_writes_about_ten_files_a_second_at_most() {
        for ranks in [2, 50, 700, 20_000] {
            let mut files = [0; 600];
            (0..ranks)
                .flat_map(|rank| saves(rank, ranks, 600, |_| 0))
                .for_each(|second| files[second as usize] += 1);
            assert_eq!(files.iter().position(|&count| count > 0), Some(10));
            assert!(files.iter().all(|&count| count <= 11), "{files:?}");
        }
    }

    #[test]
    fn a_kill_loses_at_most_a_tenth_of_a_day_for_a_hundred_files() {
        let saves = saves(0, 4, 86_400, |_| 0);
        assert!(saves.is_sorted_by(|a, b| b - a <= (b / 10).max(5)), "{saves:?}");
        assert!((60..100).contains(&saves.len()), "{}", saves.len());
    }

    #[test]
    fn a_stall_is_saved_when_it_begins_and_when_it_ends() {
        let quiet = |second| if (50_000..50_100).contains(&second) { second - 50_000 } else { 0 };
        let mut saves = saves(0, 4, 50_200, quiet);
        saves.retain(|&second| second >= 50_000);
        assert_eq!(saves, [50_005, 50_010, 50_020, 50_040, 50_080, 50_100]);
    }
}
