//! Names the addresses of a merged profile, on the rank that holds it.

use std::{mem, sync::Mutex};

use mpiscope_analysis::symbols::Names;
use mpiscope_core::profile::Profile;

use crate::sys::{
    locked,
    thread::{DISK_PATIENCE, within},
};

/// A program may ask for a profile at every step, and its addresses stay the same.
static KNOWN: Mutex<Option<Names>> = Mutex::new(None);

pub fn name_code(profile: &mut Profile) {
    let mut names = mem::take(&mut *locked(&KNOWN)).unwrap_or_default();
    let wanted = names.missing_from(profile);
    if !wanted.is_empty() {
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
