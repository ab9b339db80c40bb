//! The events of a thread, and the 64-bit words that they are kept in.

use crate::profile::{CommunicatorId, Rank};

/// An index into the header's paths.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct PathNumber(pub u32);

impl PathNumber {
    /// Outside all regions and calls.
    pub const ROOT: Self = Self(0);
}

/// Counts a rank's sends, receives and collectives in the order in which they were posted, from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PostNumber(pub u64);

/// The messages between this rank and a peer that MPI keeps in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Channel {
    pub communicator: CommunicatorId,
    pub peer: Rank,
    pub tag: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Message {
    pub post: PostNumber,
    /// False if a request stands for it, and so one call posts it and another completes it.
    pub is_blocking: bool,
    pub channel: Channel,
    /// From 1, in each channel and direction; 0 once the rank has too many channels. Sends count as
    /// they are posted. Receives count as they complete, which may not be the order that they matched in.
    pub sequence: u32,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Collective {
    pub post: PostNumber,
    pub is_blocking: bool,
    pub communicator: CommunicatorId,
    /// From 1, and equal on all members.
    pub sequence: u64,
    /// Of both groups, if there are two.
    pub members: u32,
    /// This rank's place in its group.
    pub own_rank: u32,
    pub is_root: bool,
    /// The larger of what this rank gave and got.
    pub bytes: u64,
}

/// Times are on the rank's own clock. An event without one follows a `Leave`, and tells what the
/// call that has just ended did. A run of the same poll with next to no time between is one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// A region or an MPI call begins. A worker may go straight into a path that is nested.
    Enter {
        path: PathNumber,
        ns: u64,
    },
    /// An MPI call begins that has no path of its own: it is left out, or is a step of an operation.
    EnterUntimed {
        function: u16,
        ns: u64,
    },
    /// Something ends, and the thread goes on in this path.
    Leave {
        to: PathNumber,
        ns: u64,
    },
    Send(Message),
    ReceivePosted(PostNumber),
    /// A receive has completed, or a matched probe has taken its message.
    Received(Message),
    /// A probe has seen the message that the channel's next receive will get.
    Probed(Message),
    Collective(Collective),
    /// The request of a send or a collective has completed.
    Completed(PostNumber),
}

/// An event's first word has its kind in the lowest byte, then a byte of flags, and then a number.
mod kind {
    pub const ENTER: u64 = 1;
    pub const ENTER_UNTIMED: u64 = 2;
    pub const LEAVE: u64 = 3;
    pub const SEND: u64 = 4;
    pub const RECEIVE_POSTED: u64 = 5;
    pub const RECEIVED: u64 = 6;
    pub const PROBED: u64 = 7;
    pub const COLLECTIVE: u64 = 8;
    pub const COMPLETED: u64 = 9;
}
const BLOCKING: u64 = 1 << 8;
const ROOT: u64 = 1 << 9;
const NUMBER_SHIFT: u32 = 16;

/// One encoded event.
#[derive(Clone, Copy, Debug)]
pub struct Words {
    all: [u64; 5],
    used: usize,
}

impl std::ops::Deref for Words {
    type Target = [u64];

    #[inline(always)]
    fn deref(&self) -> &[u64] {
        &self.all[..self.used]
    }
}

impl Event {
    #[inline(always)]
    pub fn encode(self) -> Words {
        let first = |kind: u64, number: u64| kind | number << NUMBER_SHIFT;
        let flag = |flag: u64, is_set: bool| if is_set { flag } else { 0 };
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let short =
            |kind, number, ns, used| Words { all: [first(kind, number), ns, 0, 0, 0], used };
        let message = |kind, Message { post, is_blocking, channel, sequence, bytes }| {
            let (first, ends) = (first(kind, post.0), pair(channel.peer.0, channel.tag as u32));
            let first = first | flag(BLOCKING, is_blocking);
            Words { all: [first, channel.communicator.0, ends, sequence.into(), bytes], used: 5 }
        };
        match self {
            Self::Enter { path, ns } => short(kind::ENTER, path.0.into(), ns, 2),
            Self::EnterUntimed { function, ns } => {
                short(kind::ENTER_UNTIMED, function.into(), ns, 2)
            }
            Self::Leave { to, ns } => short(kind::LEAVE, to.0.into(), ns, 2),
            Self::ReceivePosted(post) => short(kind::RECEIVE_POSTED, post.0, 0, 1),
            Self::Completed(post) => short(kind::COMPLETED, post.0, 0, 1),
            Self::Send(sent) => message(kind::SEND, sent),
            Self::Received(received) => message(kind::RECEIVED, received),
            Self::Probed(probed) => message(kind::PROBED, probed),
            Self::Collective(it) => {
                let flags = flag(BLOCKING, it.is_blocking) | flag(ROOT, it.is_root);
                let (first, place) =
                    (first(kind::COLLECTIVE, it.post.0), pair(it.own_rank, it.members));
                Words {
                    all: [first | flags, it.communicator.0, place, it.sequence, it.bytes],
                    used: 5,
                }
            }
        }
    }

    /// The event that these words start with, and the words after it. `None` if it is cut or of no known kind.
    #[inline]
    pub fn decode(words: &[u64]) -> Option<(Self, &[u64])> {
        let (&first, rest) = words.split_first()?;
        let (kind, number, is_blocking) =
            (first & 0xff, first >> NUMBER_SHIFT, first & BLOCKING != 0);
        let (post, path) = (PostNumber(number), PathNumber(number as u32));
        let timed =
            |event: &dyn Fn(u64) -> Self| rest.split_first().map(|(&ns, rest)| (event(ns), rest));
        match kind {
            kind::ENTER => return timed(&|ns| Self::Enter { path, ns }),
            kind::ENTER_UNTIMED => {
                return timed(&|ns| Self::EnterUntimed { function: number as u16, ns });
            }
            kind::LEAVE => return timed(&|ns| Self::Leave { to: path, ns }),
            kind::RECEIVE_POSTED => return Some((Self::ReceivePosted(post), rest)),
            kind::COMPLETED => return Some((Self::Completed(post), rest)),
            _ => {}
        }
        let (&[communicator, pair, sequence, bytes], rest) = rest.split_first_chunk()?;
        let (communicator, low, high) =
            (CommunicatorId(communicator), pair as u32, (pair >> 32) as u32);
        let channel = Channel { communicator, peer: Rank(low), tag: high as i32 };
        let message = Message { post, is_blocking, channel, sequence: sequence as u32, bytes };
        let event = match kind {
            kind::SEND => Self::Send(message),
            kind::RECEIVED => Self::Received(message),
            kind::PROBED => Self::Probed(message),
            kind::COLLECTIVE => Self::Collective(Collective {
                post,
                is_blocking,
                communicator,
                sequence,
                members: high,
                own_rank: low,
                is_root: first & ROOT != 0,
                bytes,
            }),
            _ => return None,
        };
        Some((event, rest))
    }

    #[inline]
    pub fn ns(&self) -> Option<u64> {
        match *self {
            Self::Enter { ns, .. } | Self::EnterUntimed { ns, .. } | Self::Leave { ns, .. } => {
                Some(ns)
            }
            _ => None,
        }
    }
}
