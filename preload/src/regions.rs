//! Matches the begins and ends of regions by name, as C has no guards.

use std::{
    cell::RefCell,
    ops::Range,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use mpiscope::__private::preload::{Profiler, Text, Token};

/// Far beyond what the recorder tells apart. It bounds the memory of begins that never end.
const MOST_OPEN: usize = 4096;

struct OpenRegion {
    /// Where its name starts among the stack's.
    name_at: usize,
    /// A region ends in the copy of mpiscope in which it began.
    profiler: &'static Profiler,
    token: Option<Token>,
}

#[derive(Default)]
struct RegionStack {
    /// Outermost first.
    open: Vec<OpenRegion>,
    /// Theirs, one after another.
    names: Vec<u8>,
}

impl RegionStack {
    fn name_range(&self, position: usize) -> Range<usize> {
        let end = self.open.get(position + 1).map_or(self.names.len(), |inner| inner.name_at);
        self.open[position].name_at..end
    }

    fn name(&self, position: usize) -> &[u8] {
        &self.names[self.name_range(position)]
    }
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
        let name_at = stack.names.len();
        stack.names.extend_from_slice(name);
        stack.open.push(OpenRegion { name_at, profiler, token: (profiler.enter)(Text::new(name)) });
    });
}

pub fn end(profiler: &Profiler, name: &[u8]) {
    with_stack(|stack| match stack.open.pop_if(|open| stack.names[open.name_at..] == *name) {
        Some(ended) => {
            ended.exit();
            stack.names.truncate(ended.name_at);
        }
        None => end_out_of_order(stack, profiler, name),
    });
}

#[cold]
fn end_out_of_order(stack: &mut RegionStack, profiler: &Profiler, name: &[u8]) {
    let Some(position) = (0..stack.open.len()).rfind(|&at| stack.name(at) == name) else {
        return warn_once(profiler, name, "was ended, but was not open on that thread");
    };
    stack.names.drain(stack.name_range(position));
    stack.open.remove(position).exit();
    stack.open[position..].iter_mut().for_each(|inner| inner.name_at -= name.len());
    warn_once(profiler, name, "was ended before a region inside it");
}

/// Hands over the regions that this thread opened before `MPI_Init`.
pub fn move_to(profiler: &'static Profiler) {
    with_stack(|stack| {
        for at in 0..stack.open.len() {
            if !std::ptr::eq(stack.open[at].profiler, profiler) {
                stack.open[at].exit();
                let token = (profiler.enter)(Text::new(stack.name(at)));
                stack.open[at] = OpenRegion { profiler, token, ..stack.open[at] };
            }
        }
    });
}

#[cold]
fn warn_once(profiler: &Profiler, name: &[u8], fault: &str) {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    if !HAS_WARNED.swap(true, Relaxed) {
        let name = String::from_utf8_lossy(name);
        let warning = format!("mismatched regions: {name:?} {fault}; only the first is reported");
        (profiler.warn)(Text::new(warning.as_bytes()));
    }
}
