//! Format version 1, which is only read. It has no sections, and names no functions. Its values
//! are laid out as those of version 2, but for one field of a rank's state.

use crate::{
    function::MpiFunction,
    profile::{Profile, RankState},
    section::{MALFORMED, SectionReader},
};

#[inline]
pub fn read(payload: &[u8]) -> Result<Profile, &'static str> {
    let functions = MpiFunction::ALL.iter().map(|&function| function.into()).collect();
    let input = &mut SectionReader { rest: payload, functions, ..SectionReader::default() };
    let profile = Profile {
        run: input.take(),
        world_size: input.take(),
        expected_ranks: input.take(),
        ranks: input.take(),
        ended_normally: input.take(),
        idle_method: input.take(),
        notes: input.take(),
        wall: input.take(),
        measured: input.take(),
        compute: input.take(),
        bins: input.take(),
        nodes: input.take(),
        flat: input.take(),
        links: input.take(),
        states: (0..input.take::<u64>()).map_while(|_| state(input)).collect(),
        ..Profile::default()
    };
    match input.fault {
        None if input.rest.is_empty() => Ok(profile),
        fault => Err(fault.unwrap_or(MALFORMED)),
    }
}

#[inline]
fn state(input: &mut SectionReader) -> Option<RankState> {
    input.fault.is_none().then(|| RankState {
        rank: input.take(),
        ending: input.take(),
        detail: input.take(),
        process_id: input.take(),
        saved_unix_ms: input.take(),
        checkpoint_ms: input.take(),
        stall_check_ms: None,
        quiet_ns: input.take(),
        threads: input.take(),
        communicators: input.take(),
    })
}
