//! A brief ping-pong at finalize, which tells the idle estimate what a ready message costs.

use std::{
    ffi::c_int,
    time::{Duration, Instant},
};

use mpiscope_analysis::idle::{Network, TransferBaseline};

use crate::ffi::{channel::PrivateChannel, error::MpiError};

/// Below this size, a message's time says nothing about bandwidth.
const SMALLEST_LARGE: u64 = 4 << 10;
const LARGEST: u64 = 1 << 20;

/// No further trip of a size starts after this long, which matters where ranks share cores.
const PATIENCE: Duration = Duration::from_millis(1);

/// The first byte of each message says whether an answer is wanted.
const PING: u8 = 1;
const DONE: u8 = 0;

/// Called by all ranks of the channel. Rank 0 passes the pooled baseline, and that is calibrated.
pub fn calibrate(
    channel: &PrivateChannel,
    baseline: Option<&mut TransferBaseline>,
) -> Result<(), MpiError> {
    // The first rank of the reduce's last subtree is awake, and on another host if there are several.
    let Some(partner) = (channel.size - 1).checked_ilog2().map(|bit| 1 << bit) else {
        return Ok(());
    };
    match baseline {
        Some(baseline) => {
            if let Some(largest) = baseline.largest_bytes() {
                baseline.calibrate(measure(channel, partner, largest.min(LARGEST))?);
            }
            channel.send(partner, &[DONE])
        }
        None if channel.rank == partner => answer(channel),
        None => Ok(()),
    }
}

fn measure(channel: &PrivateChannel, partner: c_int, bytes: u64) -> Result<Network, MpiError> {
    let quickest_trip_ns = |bytes: u64, most_trips: u32| {
        let (message, start) = (vec![PING; bytes as usize], Instant::now());
        let mut quickest = Duration::MAX;
        // The first trip may have to connect, or to touch fresh pages.
        for _ in (0..most_trips).take_while(|&trip| trip < 2 || start.elapsed() < PATIENCE) {
            let sent = Instant::now();
            channel.send(partner, &message)?;
            channel.receive_into(partner, &mut [0])?;
            quickest = quickest.min(sent.elapsed());
        }
        Ok(quickest.as_nanos() as u64)
    };
    let latency_ns = quickest_trip_ns(1, 16)? / 2;
    let large = match bytes {
        ..SMALLEST_LARGE => None,
        _ => Some((bytes, quickest_trip_ns(bytes, 4)?.saturating_sub(latency_ns))),
    };
    Ok(Network::measured(latency_ns, large))
}

fn answer(channel: &PrivateChannel) -> Result<(), MpiError> {
    // Zeroed pages cost nothing until a large message touches them.
    let mut message = vec![0; LARGEST as usize];
    loop {
        channel.receive_into(0, &mut message)?;
        if message[0] == DONE {
            return Ok(());
        }
        channel.send(0, &[PING])?;
    }
}
