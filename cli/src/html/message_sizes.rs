//! The job's messages by size, each counted once.
//!
//! A point-to-point message is in the sizes of two paths, its sender's and its receiver's. Leaving
//! out the receives would not do, as `MPI_Sendrecv` and `MPI_Start` hold both ends in one count.

use mpiscope_core::{
    function::FunctionClass,
    profile::{Link, Profile, SizeClass},
};
use serde::Serialize;

/// Each list has a count for each [`SizeClass`].
#[derive(Serialize)]
pub struct MessageSizes {
    point_to_point: Vec<u128>,
    collective: Vec<u128>,
    other: Vec<u128>,
}

/// The ends of the point-to-point messages of one class.
#[derive(Clone, Copy, Default)]
struct Ends {
    sends: u128,
    receives: u128,
    either: u128,
}

impl Ends {
    fn of_function(&mut self, name: &str) -> &mut u128 {
        let name = name.to_lowercase();
        match (name.contains("send"), name.contains("recv")) {
            (true, false) => &mut self.sends,
            (false, true) => &mut self.receives,
            _ => &mut self.either,
        }
    }

    fn all(self) -> u128 {
        self.sends + self.receives + self.either
    }

    /// Exact if both ends of each message were recorded.
    fn fewest_messages(self) -> u128 {
        self.all().div_ceil(2).max(self.sends).max(self.receives)
    }
}

impl MessageSizes {
    pub fn of(profile: &Profile) -> Self {
        let mut ends = [Ends::default(); SizeClass::COUNT];
        let (mut collective, mut other) = (vec![0; SizeClass::COUNT], vec![0; SizeClass::COUNT]);
        for node in &profile.nodes {
            let Some(function) = node.label.any_function() else { continue };
            for row in &node.sizes {
                let class = usize::from(row.class.0);
                let count = match function.class() {
                    FunctionClass::PointToPoint => ends[class].of_function(function.name()),
                    FunctionClass::Collective => &mut collective[class],
                    _ => &mut other[class],
                };
                *count += u128::from(row.messages);
            }
        }
        Self { point_to_point: messages(&ends, &profile.links), collective, other }
    }
}

/// Where only one end was recorded, as when a rank is missing, a message may have counted as a half.
/// The traffic tells how many did but not their sizes, so the classes that can hold them share them.
fn messages(ends: &[Ends], links: &[Link]) -> Vec<u128> {
    let of_links = |count: fn(&Link) -> u64| links.iter().map(count).map(u128::from).sum::<u128>();
    let with_one_end = of_links(|link| link.sent.count.abs_diff(link.received.count));
    let counted: u128 = ends.iter().map(|ends| ends.fewest_messages()).sum();
    let mut lacking =
        of_links(|link| link.flow().count).saturating_sub(counted).min(with_one_end.div_ceil(2));
    let mut room = ends.iter().map(|ends| ends.all()).sum::<u128>() - counted;
    let of_class = |ends: &Ends| {
        let own_room = ends.all() - ends.fewest_messages();
        let added = (lacking.saturating_mul(own_room) / room.max(1)).min(own_room);
        (lacking, room) = (lacking - added, room - own_room);
        ends.fewest_messages() + added
    };
    ends.iter().map(of_class).collect()
}
