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

use super::{allocation::allocating, budget::Purpose, cache::make_room, counters::Counters};
use crate::{limits::RECORDED_PLACES, profile::Stack};

/// Beyond these, a new layout is unwound at each call. Each depth of a recursion is one.
const MOST_LAYOUTS: usize = 2 * RECORDED_PLACES;

const USUAL_WORDS: usize = 7;

#[derive(Clone, Copy, Debug)]
pub struct StackWord {
    pub address: usize,
    pub value: usize,
}

pub struct UnwoundStack {
    pub stack: Stack,
    /// Innermost first. `None` if they could not all be found.
    pub words: Option<Vec<StackWord>>,
}

/// The stack of a call that is being made.
pub trait LiveStack: Copy {
    /// An address in the frame of the call's wrapper.
    fn anchor(self) -> usize;

    /// Asked only about a word of a stack that had this anchor, and only if all the words before
    /// it still match. Its frame is then on this stack too.
    fn value_of(self, word: &StackWord) -> usize;

    fn unwind(self) -> Option<UnwoundStack>;
}

#[derive(Debug)]
#[repr(C)] // Keeps what every call touches together.
struct Layout {
    anchor: usize,
    /// Tells its path: see [`ChildKeys`](super::paths::ChildKeys).
    path_key: u64,
    counters: &'static Counters,
    /// The one that came next last time. Programs make their calls in the same order again.
    successor: Cell<Option<&'static Layout>>,
    /// Comparing a fixed number takes no loop. A layout with fewer repeats its last.
    first_words: [StackWord; USUAL_WORDS],
    more_words: Box<[StackWord]>,
}

impl Layout {
    /// The first word that this stack has another value in, and that value.
    fn first_difference(&self, live: impl LiveStack) -> Option<(&StackWord, usize)> {
        self.first_words
            .iter()
            .chain(&self.more_words)
            .map(|word| (word, live.value_of(word)))
            .find(|(word, found)| word.value != *found)
    }

    /// The same as having no difference, in fewer instructions.
    #[inline(always)]
    fn matches(&self, live: impl LiveStack) -> bool {
        let is_same = |word: &StackWord| live.value_of(word) == word.value;
        self.first_words.iter().all(is_same)
            && (self.more_words.is_empty() || self.more_words.iter().all(is_same))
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
}

impl StackLayouts {
    #[inline(always)]
    pub fn predicted(&self, path_key: u64, live: impl LiveStack) -> Option<&'static Counters> {
        let layout = self.expected.get()?;
        let is_match =
            layout.anchor == live.anchor() && layout.path_key == path_key && layout.matches(live);
        is_match.then(|| {
            self.last.set(Some(layout));
            self.expected.set(layout.successor.get());
            layout.counters
        })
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
                Some((word, found)) => branch = (ptr::from_ref(word).addr(), found),
                None => return Ok(self.follow(layout)),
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
            let mut branches = self.branches.try_borrow_mut().ok()?;
            (branches.len() < MOST_LAYOUTS && make_room(&mut branches, size_of_val(&*words)))
                .then_some(())?;
            let last = *words.last()?;
            let first_words = std::array::from_fn(|at| *words.get(at).unwrap_or(&last));
            let more_words = words.get(USUAL_WORDS..).unwrap_or_default().into();
            let layout = Purpose::Region.leak(Layout {
                anchor,
                path_key,
                counters,
                first_words,
                more_words,
                successor: Cell::new(None),
            })?;
            branches.insert(branch, layout);
            Some(self.follow(layout))
        });
    }

    fn follow(&self, layout: &'static Layout) -> &'static Counters {
        self.last.replace(Some(layout)).inspect(|last| last.successor.set(Some(layout)));
        self.expected.set(layout.successor.get());
        layout.counters
    }
}
