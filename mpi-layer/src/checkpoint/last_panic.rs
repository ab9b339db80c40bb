//! What a panic said. Whether it is fatal shows only later: at `MPI_Finalize`, exit or abort.

use std::{panic::PanicHookInfo, sync::Mutex};

use crate::sys::panic_text;

/// Nobody waits for its lock, as the holder may be the thread that is dying.
pub struct LastPanic(Mutex<String>);

/// A static, as the panic hook is the process's.
pub static LAST_PANIC: LastPanic = LastPanic(Mutex::new(String::new()));

impl LastPanic {
    pub fn note(&self, panic: &PanicHookInfo) {
        const MOST_CHARACTERS: usize = 400;
        let text = panic_text(panic.payload());
        // The runtime's own second panic, which says only that the first can't unwind.
        let is_sequel = text.starts_with("panic in a ");
        if let Ok(mut latest) = self.0.try_lock()
            && (latest.is_empty() || !is_sequel)
        {
            *latest = format!("{text:.MOST_CHARACTERS$}");
            if let Some(place) = panic.location() {
                *latest += &format!(", at {}:{}", place.file(), place.line());
            }
        }
    }

    pub fn has_happened(&self) -> bool {
        self.0.try_lock().is_ok_and(|latest| !latest.is_empty())
    }

    /// Empty if the program's hook has replaced ours.
    pub fn text(&self) -> String {
        self.0.try_lock().map(|latest| latest.clone()).unwrap_or_default()
    }
}
