//! The user's key-value pairs.

use mpiscope_core::profile::Notes;

use crate::state::{phase::is_forked_child, session};

/// Attaches a key-value pair to the run: to its report, its saved profile and every later flush.
///
/// It never communicates. A later value replaces an earlier one, and where ranks differ, the lowest
/// rank's holds. A run keeps up to 4,096 keys.
///
/// ```
/// mpiscope::set_key("mesh", "wing.msh");
/// mpiscope::set_key("cells", 1 << 20);
/// ```
pub fn set_key(key: impl Into<String>, value: impl ToString) {
    if cfg!(feature = "off") || is_forked_child() {
        return;
    }
    let (key, value) = (key.into(), value.to_string());
    let mut session = session::lock();
    let (rank, keys) = (session.rank, &session.notes.keys);
    if keys.len() < Notes::MAX_KEYS || keys.contains_key(&key) {
        session.notes.set_key(rank, &key, &value);
    } else {
        session.warn(&format!("keys beyond the first {} are lost", Notes::MAX_KEYS));
    }
}
