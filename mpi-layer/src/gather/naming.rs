//! Names the addresses of a merged profile, on the rank that holds it.
//!
//! Ranks merge by module and offset, and rows that get the same name are then added up. That is why
//! a row keeps each bin's sums, and no extremes.

use std::{mem, sync::Mutex};

use mpiscope_analysis::symbols::Names;
use mpiscope_core::{
    limits::{PATH_BYTES, PLACE_BYTES},
    memory,
    profile::Profile,
};

use crate::sys::{
    locked,
    thread::{DISK_PATIENCE, set_aside_memory, within},
};

/// A program may ask for a profile at every step, and its addresses stay the same.
static KNOWN: Mutex<Option<Names>> = Mutex::new(None);

pub fn name_code(profile: &mut Profile) {
    let mut names = mem::take(&mut *locked(&KNOWN)).unwrap_or_default();
    let wanted = names.missing_from(profile);
    if !wanted.is_empty() {
        if !leaves_room_for_report(profile) {
            return profile.warn("there was no memory to read the program's symbols; `mpiscope report` looks them up again".into());
        }
        let Some(found) = within(DISK_PATIENCE, move || {
            names.look_up(wanted);
            names
        }) else {
            return profile.warn(format!(
                "the program's symbols were not read within {} s; `mpiscope report` looks them up again",
                DISK_PATIENCE.as_secs()
            ));
        };
        names = found;
    }
    names.apply(profile);
    *locked(&KNOWN) = Some(names);
}

fn leaves_room_for_report(profile: &Profile) -> bool {
    let _for_thread = set_aside_memory();
    let places: usize = profile.code().map(|code| code.sites.len() + code.samples.len()).sum();
    memory::is_available(profile.nodes.len() * PATH_BYTES + places * PLACE_BYTES)
}
