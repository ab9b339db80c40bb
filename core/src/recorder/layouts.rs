//! Tells call sites apart without unwinding the stack each time.
//!
//! A stack is unwound once. Its *layout* is then the few words that decided the result, with their
//! addresses: return addresses, and the frame pointers of frames that may vary in size. A later call
//! whose stack has the same words there is from the same site.

use std::{
    cell::{Cell, RefCell},
    ptr,
};

use rustc_hash::FxHashMap;

use super::{
    allocation::allocating, budget::Purpose, cache::make_room, counters::Counters, overflow::Limit,
};
use crate::{limits::RECORDED_PLACES, profile::Stack};

/// At this many, all are forgotten. Each depth of a recursion is one.
const MOST_LAYOUTS: usize = 2 * RECORDED_PLACES;

const USUAL_WORDS: usize = 7;

#[derive(Clone, Copy, Debug, Default)]
pub struct StackWord {
    pub address: usize,
    pub value: usize,
}

pub struct UnwoundStack {
    pub stack: Stack,
    /// Innermost first, and at least one. `None` if they could not all be found.
    pub words: Option<Vec<StackWord>>,
}

/// The stack of a call that is being made.
pub trait LiveStack: Copy {
    /// An address in the frame of the call's wrapper.
    fn anchor(self) -> usize;

    /// Asked only about a word of a stack that had this anchor, and only if all the words before
    /// it still match. Its frame is then on this stack too.
    fn value_of(self, word: StackWord) -> usize;

    fn unwind(self) -> Option<UnwoundStack>;
}

/// In cells, as it is used again once there are too many.
#[derive(Debug, Default)]
#[repr(C)] // Keeps what every call touches together.
struct Layout {
    anchor: Cell<usize>,
    /// Tells its path: see [`ChildKeys`](super::paths::ChildKeys).
    path_key: Cell<u64>,
    counters: Cell<Option<&'static Counters>>,
    /// The one that came next last time. Programs make their calls in the same order again.
    successor: Cell<Option<&'static Layout>>,
    /// Comparing a fixed number takes no loop. A layout with fewer repeats its last.
    first_words: [Cell<StackWord>; USUAL_WORDS],
    has_more_words: Cell<bool>,
    more_words: RefCell<Vec<Cell<StackWord>>>,
}

impl Layout {
    /// The first word that this stack has another value in, and that value.
    fn first_difference(&self, live: impl LiveStack) -> Option<Branch> {
        self.first_words.iter().chain(&*self.more_words.borrow()).find_map(|word| {
            let found = live.value_of(word.get());
            (found != word.get().value).then_some((word.as_ptr().addr(), found))
        })
    }

    /// The same as having no difference, in fewer instructions.
    #[inline(always)]
    fn matches(&self, live: impl LiveStack) -> bool {
        let is_same = |word: &Cell<StackWord>| live.value_of(word.get()) == word.get().value;
        self.first_words.iter().all(is_same)
            && (!self.has_more_words.get() || self.more_words.borrow().iter().all(is_same))
    }

    fn set_words(&self, words: &[StackWord]) {
        let (first, more) = words.split_at(words.len().min(USUAL_WORDS));
        let padded = first.iter().chain(first.last().into_iter().cycle());
        self.first_words.iter().zip(padded).for_each(|(place, &word)| place.set(word));
        self.has_more_words.set(!more.is_empty());
        self.more_words.replace(more.iter().copied().map(Cell::new).collect());
    }
}

/// The address of a path's counters and an anchor lead to a first layout. The address of a word
/// that differs and the value that was found lead on from there.
type Branch = (usize, usize);

/// The layouts that one thread has seen.
#[derive(Debug, Default)]
pub(super) struct StackLayouts {
    last: Cell<Option<&'static Layout>>,
    /// Its successor.
    expected: Cell<Option<&'static Layout>>,
    branches: RefCell<FxHashMap<Branch, &'static Layout>>,
    /// The first are in use, one for each branch.
    made: RefCell<Vec<&'static Layout>>,
}

impl StackLayouts {
    #[inline(always)]
    pub fn predicted(&self, path_key: u64, live: impl LiveStack) -> Option<&'static Counters> {
        let layout = self.expected.get()?;
        let is_match = layout.anchor.get() == live.anchor()
            && layout.path_key.get() == path_key
            && layout.matches(live);
        is_match.then(|| {
            self.last.set(Some(layout));
            self.expected.set(layout.successor.get());
            layout.counters.get()
        })?
    }

    pub fn search(
        &self,
        plain: &Counters,
        live: impl LiveStack,
    ) -> Result<&'static Counters, Branch> {
        let mut branch = (ptr::from_ref(plain).addr(), live.anchor());
        let branches = self.branches.try_borrow().map_err(|_| branch)?;
        // Each branch leads to a newer layout, so this ends.
        while let Some(&layout) = branches.get(&branch) {
            match layout.first_difference(live) {
                Some(next) => branch = next,
                None => return self.follow(layout).ok_or(branch),
            }
        }
        Err(branch)
    }

    /// `branch` is where the search ended.
    pub fn add(
        &self,
        branch: Branch,
        (anchor, path_key): (usize, u64),
        counters: &'static Counters,
        words: Vec<StackWord>,
    ) {
        allocating(|| {
            let (mut branches, mut made) =
                (self.branches.try_borrow_mut().ok()?, self.made.try_borrow_mut().ok()?);
            if branches.len() == MOST_LAYOUTS {
                Limit::Layouts.note_reached();
                branches.clear();
                // Its branch is gone too.
                return None;
            }
            if branches.len() == made.len() {
                (make_room(&mut branches, size_of_val(&*words)) && made.try_reserve(1).is_ok())
                    .then_some(())?;
                made.push(Purpose::Region.leak(Layout::default())?);
            }
            let layout = made[branches.len()];
            layout.set_words(&words);
            layout.anchor.set(anchor);
            layout.path_key.set(path_key);
            layout.counters.set(Some(counters));
            branches.insert(branch, layout);
            self.follow(layout)
        });
    }

    fn follow(&self, layout: &'static Layout) -> Option<&'static Counters> {
        self.last.replace(Some(layout)).inspect(|last| last.successor.set(Some(layout)));
        self.expected.set(layout.successor.get());
        layout.counters.get()
    }
}
