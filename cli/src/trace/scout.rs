//! Reads ahead in a rank's events, to tell how a request will end when it is posted.
//!
//! MPI matches receives in the order of their posting, but only a receive's completion names its
//! sender. The scout looks at most [`REACH`] posts ahead. The few requests that last longer are noted
//! when the trace is opened.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap},
};

use mpiscope_core::measure::trace::{Channel, Event, Message, PostNumber};
use rustc_hash::FxHashMap;

use super::files::{Events, RankFile};

const REACH: u64 = 4096;

/// The events of some of a rank's threads, in the order of time, each with its thread's place.
pub struct RankEvents<'a> {
    threads: Vec<(usize, Events<'a>)>,
    current: Option<usize>,
    /// The other threads, each with the time of its last event.
    waiting: BinaryHeap<Reverse<(u64, usize)>>,
}

impl<'a> RankEvents<'a> {
    pub fn new(file: &'a RankFile, places: impl Iterator<Item = usize>) -> Self {
        let threads = Vec::from_iter(places.map(|place| (place, file.events_of_run(place))));
        let waiting = (0..threads.len()).map(|at| Reverse((0, at))).collect();
        Self { threads, current: None, waiting }
    }
}

impl Iterator for RankEvents<'_> {
    type Item = (usize, Event);

    #[inline(always)]
    fn next(&mut self) -> Option<(usize, Event)> {
        loop {
            let at = self.current.or_else(|| Some(self.waiting.pop()?.0.1))?;
            let (place, events) = &mut self.threads[at];
            let event = events.next();
            self.current = event.map(|_| at);
            let Some(event) = event else { continue };
            if let Some((ns, Reverse(first))) = event.ns().zip(self.waiting.peek())
                && *first < (ns, at)
            {
                self.current = None;
                self.waiting.push(Reverse((ns, at)));
            }
            return Some((*place, event));
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum RequestEnd {
    Completed,
    Received { channel: Channel, sequence: u32, is_freed: bool },
}

/// What an event says of a request.
enum News {
    Posted(PostNumber),
    Ended(PostNumber, RequestEnd),
    /// A receive that one call both posts and ends.
    Taken(PostNumber, RequestEnd),
    /// Any other blocking call, which only counts for the distance.
    Passed(PostNumber),
}

impl News {
    #[inline]
    fn of(event: &Event) -> Option<Self> {
        let received = |&Message { channel, sequence, .. }, is_freed| RequestEnd::Received {
            channel,
            sequence,
            is_freed,
        };
        let begun =
            |post, is_blocking| if is_blocking { Self::Passed(post) } else { Self::Posted(post) };
        Some(match event {
            Event::Send(it) => begun(it.post, it.is_blocking),
            Event::Collective(it) => begun(it.post, it.is_blocking),
            &Event::ReceivePosted(post) => Self::Posted(post),
            &Event::Completed(post) => Self::Ended(post, RequestEnd::Completed),
            Event::Received(it) | Event::Claimed(it) if it.is_blocking => {
                Self::Taken(it.post, received(it, false))
            }
            Event::Received(it) => Self::Ended(it.post, received(it, false)),
            Event::Freed(it) => Self::Ended(it.post, received(it, true)),
            _ => return None,
        })
    }
}

/// The requests that the scout can't follow from their posting to their end.
#[derive(Default)]
pub struct LastingRequests {
    /// Of those that last beyond its reach.
    ends: FxHashMap<PostNumber, RequestEnd>,
    /// The receives that were posted before the first event that is left.
    early: BTreeMap<PostNumber, Channel>,
    /// The first and the highest post so far.
    posts: Option<[PostNumber; 2]>,
}

impl LastingRequests {
    /// Takes all of [`RankEvents`].
    #[inline]
    pub fn note(&mut self, event: &Event) {
        match (News::of(event), self.posts) {
            (Some(News::Ended(post, end)), Some([first, highest])) if first <= post => {
                self.ends.extend((highest.0 > post.0 + REACH).then_some((post, end)));
            }
            (Some(News::Ended(post, RequestEnd::Received { channel, .. })), _) => {
                self.early.insert(post, channel);
            }
            (Some(News::Posted(post) | News::Taken(post, _) | News::Passed(post)), posts) => {
                self.posts =
                    Some(posts.map_or([post; 2], |[first, highest]| {
                        [first.min(post), highest.max(post)]
                    }));
            }
            _ => {}
        }
    }
}

/// The receives of one channel that the scout has seen end, or that have been asked about, but not both.
struct Numbering {
    /// That of the next to be asked about.
    next: Option<u32>,
    /// The former less the latter.
    ahead: i32,
}

pub struct Scout<'a> {
    events: RankEvents<'a>,
    lasting: &'a LastingRequests,
    highest: PostNumber,
    /// Those that it has seen posted, and has not been asked about.
    seen: FxHashMap<PostNumber, Option<RequestEnd>>,
    /// Receives were numbered as they ended, but MPI matches them as they were posted. So they are
    /// given the same numbers again, in that order. `None` if numbers are not needed.
    numberings: Option<FxHashMap<Channel, Numbering>>,
    /// For each channel of an early receive, the number of its first receive to end.
    first_numbers: FxHashMap<Channel, Option<u32>>,
}

impl<'a> Scout<'a> {
    /// For the threads at these places of the file.
    pub fn new(
        file: &'a RankFile,
        places: impl Iterator<Item = usize>,
        lasting: &'a LastingRequests,
        needs_numbers: bool,
    ) -> Self {
        let events = RankEvents::new(file, places);
        let numberings = needs_numbers.then(FxHashMap::default);
        let first_numbers = lasting.early.values().map(|&channel| (channel, None)).collect();
        let mut scout = Self {
            events,
            lasting,
            highest: PostNumber(0),
            seen: FxHashMap::default(),
            numberings,
            first_numbers,
        };
        lasting.early.values().for_each(|&channel| _ = scout.renumber(channel, None));
        scout
    }

    /// `None` if it never ends. To be asked once about each request, in the order of posting.
    pub fn end_of(&mut self, post: PostNumber) -> Option<RequestEnd> {
        let lasting = self.lasting.ends.get(&post).copied();
        let is_known = |seen: Option<&Option<_>>| seen.is_some_and(|end| end.or(lasting).is_some());
        let mut is_found = is_known(self.seen.get(&post));
        while !is_found && self.highest.0 <= post.0 + REACH {
            let Some((_, event)) = self.events.next() else { break };
            is_found = News::of(&event)
                .is_some_and(|news| self.note(news) == post && is_known(self.seen.get(&post)));
        }
        let mut end = self.seen.remove(&post).flatten().or(lasting)?;
        if let RequestEnd::Received { channel, sequence, .. } = &mut end {
            *sequence = self.renumber(*channel, None);
        }
        Some(end)
    }

    /// The number in its channel of a receive that hasn't been asked about: a blocking or an early one.
    pub fn sequence_of(
        &mut self,
        &Message { post, channel, sequence, is_blocking, .. }: &Message,
    ) -> u32 {
        if self.lasting.early.get(&post) == Some(&channel) {
            while self.first_numbers[&channel].is_none()
                && let Some((_, event)) = self.events.next()
            {
                News::of(&event).map(|news| self.note(news));
            }
            let before =
                self.lasting.early.range(..post).filter(|(_, other)| **other == channel).count();
            let first = self.first_numbers[&channel].filter(|&first| first > 0);
            return first.map_or(0, |first| first.wrapping_add(before as u32));
        }
        match (is_blocking && self.numberings.is_some()).then(|| self.end_of(post)).flatten() {
            Some(RequestEnd::Received { sequence, .. }) => sequence,
            _ => sequence,
        }
    }

    fn note(&mut self, news: News) -> PostNumber {
        let (post, end) = match news {
            News::Posted(post) => {
                self.seen.insert(post, None);
                (post, None)
            }
            News::Taken(post, end) if self.numberings.is_some() => {
                self.seen.insert(post, Some(end));
                (post, Some(end))
            }
            News::Taken(post, _) | News::Passed(post) => (post, None),
            News::Ended(post, end) => {
                let is_seen = self.seen.get_mut(&post).map(|seen| *seen = Some(end)).is_some();
                let LastingRequests { ends, early, .. } = self.lasting;
                (
                    post,
                    Some(end).filter(|_| {
                        is_seen || ends.contains_key(&post) || early.contains_key(&post)
                    }),
                )
            }
        };
        self.highest = self.highest.max(post);
        if let Some(RequestEnd::Received { channel, sequence, .. }) = end {
            self.renumber(channel, Some(sequence));
            if let Some(first) = self.first_numbers.get_mut(&channel) {
                first.get_or_insert(sequence);
            }
        }
        post
    }

    /// Counts a receive that has been `seen` to end with this number, or else gives the next number, or 0.
    fn renumber(&mut self, channel: Channel, seen: Option<u32>) -> u32 {
        let Some(numberings) = &mut self.numberings else { return 0 };
        let Numbering { next, ahead } =
            numberings.entry(channel).or_insert(Numbering { next: None, ahead: 0 });
        let number = next.unwrap_or(0);
        match seen {
            Some(seen) => {
                *next = next.or((seen > 0).then(|| seen.wrapping_add_signed(-*ahead)));
                *ahead += 1;
            }
            None => (*next, *ahead) = (next.map(|next| next.wrapping_add(1)), *ahead - 1),
        }
        if *ahead == 0 {
            numberings.remove(&channel);
        }
        number
    }
}
