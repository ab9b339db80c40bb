//! Matches the begins and ends of regions by name, as C has no guards.

use std::{
    cell::RefCell,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use mpiscope::__private::preload::{Profiler, Text, Token};

/// Far beyond what the recorder tells apart. It bounds the memory of begins that never end.
const MOST_OPEN: usize = 4096;

struct OpenRegion {
    name: Vec<u8>,
    /// A region ends in the copy of mpiscope in which it began.
    profiler: &'static Profiler,
    token: Option<Token>,
}

#[derive(Default)]
struct RegionStack {
    /// Outermost first.
    open: Vec<OpenRegion>,
    /// The buffers of ended regions, so that a begin doesn't allocate.
    spare_names: Vec<Vec<u8>>,
}

/// Does nothing in a thread that is ending, or if an annotated allocator calls back.
fn with_stack(change: impl FnOnce(&mut RegionStack)) {
    thread_local!(static STACK: RefCell<RegionStack> = RefCell::default());
    let _ = STACK.try_with(|stack| stack.try_borrow_mut().map(|mut stack| change(&mut stack)));
}

impl OpenRegion {
    fn exit(&self) {
        if let Some(token) = self.token {
            (self.profiler.exit)(token);
        }
    }
}

pub fn begin(profiler: &'static Profiler, name: &[u8]) {
    with_stack(|stack| {
        if stack.open.len() == MOST_OPEN {
            return warn_once(profiler, name, "began with too many regions open, and was ignored");
        }
        let mut copy = stack.spare_names.pop().unwrap_or_default();
        name.clone_into(&mut copy);
        stack.open.push(OpenRegion { name: copy, profiler, token: (profiler.enter)(name.into()) });
    });
}

pub fn end(profiler: &Profiler, name: &[u8]) {
    with_stack(|stack| {
        let Some(position) = stack.open.iter().rposition(|open| open.name == name) else {
            return warn_once(profiler, name, "was ended, but was not open on that thread");
        };
        let ended = stack.open.remove(position);
        ended.exit();
        stack.spare_names.push(ended.name);
        if position < stack.open.len() {
            warn_once(profiler, name, "was ended before a region inside it");
        }
    });
}

/// Hands over the regions that this thread opened before `MPI_Init`.
pub fn move_to(profiler: &'static Profiler) {
    with_stack(|stack| {
        for open in stack.open.iter_mut().filter(|open| !std::ptr::eq(open.profiler, profiler)) {
            open.exit();
            (open.profiler, open.token) = (profiler, (profiler.enter)(open.name[..].into()));
        }
    });
}

#[cold]
fn warn_once(profiler: &Profiler, name: &[u8], fault: &str) {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    if !HAS_WARNED.swap(true, Relaxed) {
        let name = String::from_utf8_lossy(name);
        let warning = format!("mismatched regions: {name:?} {fault}; only the first is reported");
        (profiler.warn)(Text::from(warning.as_bytes()));
    }
}
