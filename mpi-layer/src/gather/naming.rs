//! Names the addresses of a merged profile, on the rank that holds it.
//!
//! Ranks merge by module and offset, and rows that get the same name are then added up. That is why
//! a row keeps each bin's sums, and no extremes.

use std::{mem, sync::Mutex};

use mpiscope_analysis::symbols::{DebugDataLimit, Names};
use mpiscope_core::{memory, profile::Profile};

use super::own::bytes_to_report;
use crate::sys::{
    locked,
    thread::{DISK_PATIENCE, within},
};

/// A program may ask for a profile at every step, and its addresses stay the same.
static KNOWN: Mutex<Option<Names>> = Mutex::new(None);

pub fn name_code(profile: &mut Profile) {
    let report_bytes = bytes_to_report(profile);
    let mut names = mem::take(&mut *locked(&KNOWN)).unwrap_or_default();
    let wanted = names.missing_from(profile);
    if !wanted.is_empty() {
        if !memory::has_room(report_bytes) {
            *locked(&KNOWN) = Some(names);
            return profile.warn("there was no memory to read the program's symbols; `mpiscope report` looks them up again".into());
        }
        let Some(found) = within(DISK_PATIENCE, report_bytes, move || {
            names.look_up(wanted, DebugDataLimit::ForARank);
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
