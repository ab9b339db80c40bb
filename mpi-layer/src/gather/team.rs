//! The ranks that merge their measurements, and the steps that they take together.
//!
//! Every rank takes every step, whatever has failed on it.

use std::marker::PhantomData;

use mpiscope_analysis::idle::TransferBaseline;

#[cfg(feature = "mpi")]
use crate::ffi::channel::PrivateChannel;
use crate::ffi::error::MpiError;

#[derive(Clone, Copy)]
pub struct Team<'a> {
    /// `None` for a rank on its own.
    #[cfg(feature = "mpi")]
    channel: Option<&'a PrivateChannel>,
    borrowed: PhantomData<&'a ()>,
}

/// A value that ranks merge on its way up a tree. An error is its cause, in words.
#[cfg_attr(not(feature = "mpi"), allow(dead_code))]
pub trait Mergeable {
    /// Such as `profiles`, for messages.
    fn what(&self) -> &'static str;

    /// No bytes stand for a rank that has nothing. The value is not needed afterwards.
    fn encode(&mut self) -> Result<Vec<u8>, String>;

    /// Adds the value of the next higher ranks.
    fn absorb(&mut self, bytes: Vec<u8>) -> Result<(), String>;
}

impl Team<'_> {
    pub const ALONE: Self = Self {
        #[cfg(feature = "mpi")]
        channel: None,
        borrowed: PhantomData,
    };

    pub fn is_first(self) -> bool {
        self.rank_and_size().0 == 0
    }
}

#[cfg(feature = "mpi")]
impl<'a> Team<'a> {
    pub fn over(channel: &'a PrivateChannel) -> Self {
        Self { channel: Some(channel), borrowed: PhantomData }
    }

    pub fn rank_and_size(self) -> (u32, u32) {
        self.channel.map_or((0, 1), |channel| (channel.rank as u32, channel.size as u32))
    }

    /// Gives every rank the first one's bytes.
    pub fn broadcast(self, bytes: Vec<u8>) -> Result<Vec<u8>, MpiError> {
        match self.channel {
            Some(channel) => channel.broadcast(bytes),
            None => Ok(bytes),
        }
    }

    /// The lowest rank on which it `holds`. No rank returns before all have called it.
    pub fn first_rank_where(self, holds: bool) -> Result<Option<u32>, MpiError> {
        let own = if holds { u64::from(!self.rank_and_size().0) } else { 0 };
        let all = self.channel.map(|channel| channel.all_max([own; 3], &mut |_| {})).transpose()?;
        Ok(Some(all.map_or(own, |all| all[0])).filter(|&all| all > 0).map(|all| !(all as u32)))
    }

    /// Merges the ranks' values, in rank order, into the first one's. That rank also gets a
    /// sentence for each value that was lost on the way.
    pub fn fold(self, value: &mut dyn Mergeable) -> Result<Vec<String>, MpiError> {
        const MOST_LOSSES: usize = 8;
        let Some(channel) = self.channel else { return Ok(Vec::new()) };
        let (what, rank, mut losses) = (value.what(), channel.rank, Vec::new());

        for child in channel.children() {
            let bytes = channel.receive(child)?;
            let earlier: Vec<String> =
                postcard::from_bytes(&channel.receive(child)?).unwrap_or_default();
            losses.extend(earlier);
            if !bytes.is_empty()
                && let Err(cause) = absorb(value, bytes)
            {
                losses.push(format!(
                    "rank {rank} could not merge the {what} from rank {child}: {cause}"
                ));
            }
            losses.truncate(MOST_LOSSES);
        }
        if let Some(parent) = channel.parent() {
            let encoded =
                crate::sys::catch_panic(|| value.encode()).unwrap_or_else(|| Err(PANICKED.into()));
            let bytes = encoded.unwrap_or_else(|cause| {
                losses.push(format!("rank {rank} could not send its {what}: {cause}"));
                Vec::new()
            });
            channel.send(parent, &bytes)?;
            channel.send(
                parent,
                &postcard::to_stdvec(&std::mem::take(&mut losses)).unwrap_or_default(),
            )?;
        }
        Ok(losses)
    }

    /// Measures the network, for the first rank's baseline.
    pub(super) fn calibrate(self, baseline: &mut TransferBaseline) -> Result<(), MpiError> {
        let baseline = self.is_first().then_some(baseline);
        self.channel.map_or(Ok(()), |channel| super::calibration::calibrate(channel, baseline))
    }
}

#[cfg(feature = "mpi")]
const PANICKED: &str = "mpiscope panicked";

#[cfg(feature = "mpi")]
fn absorb(value: &mut dyn Mergeable, bytes: Vec<u8>) -> Result<(), String> {
    /// How much larger than its bytes a value gets while it is merged.
    const GROWTH: usize = 16;
    if !mpiscope_core::memory::has_room(GROWTH * bytes.len()) {
        return Err("it has too little memory left".into());
    }
    crate::sys::catch_panic(|| value.absorb(bytes)).unwrap_or_else(|| Err(PANICKED.into()))
}

/// Without MPI, a rank is always on its own.
#[cfg(not(feature = "mpi"))]
impl Team<'_> {
    pub fn rank_and_size(self) -> (u32, u32) {
        (0, 1)
    }

    pub fn broadcast(self, bytes: Vec<u8>) -> Result<Vec<u8>, MpiError> {
        Ok(bytes)
    }

    pub fn first_rank_where(self, holds: bool) -> Result<Option<u32>, MpiError> {
        Ok(holds.then_some(0))
    }

    pub fn fold(self, _: &mut dyn Mergeable) -> Result<Vec<String>, MpiError> {
        Ok(Vec::new())
    }

    pub(super) fn calibrate(self, _: &mut TransferBaseline) -> Result<(), MpiError> {
        Ok(())
    }
}
