//! Tells call sites apart without unwinding the stack each time, which takes microseconds.
//!
//! A stack is unwound once. Its *fingerprint* is then the few words that decided the result, with their
//! addresses: return addresses, and the frame pointers of frames that may vary in size. A later call
//! whose stack has the same words there is from the same site.

use std::{
    cell::{Cell, RefCell},
    ptr,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use rustc_hash::FxHashMap;

use crate::{
    profile::{CodeRow, Stack},
    recorder::{
        Counters, allocating,
        budget::{Purpose, make_room},
    },
};

/// At this many, all are forgotten. Each depth of a recursion is one.
const MOST_FINGERPRINTS: usize = 2 * CodeRow::MOST_RECORDED;
pub(super) static HAVE_BEEN_FORGOTTEN: AtomicBool = AtomicBool::new(false);

const USUAL_WORDS: usize = 7;

#[derive(Clone, Copy, Debug)]
pub struct StackWord {
    pub address: usize,
    pub value: usize,
}

/// One that any stack has.
impl Default for StackWord {
    fn default() -> Self {
        static ZERO: usize = 0;
        Self { address: ptr::from_ref(&ZERO).expose_provenance(), value: ZERO }
    }
}

pub struct UnwoundStack {
    pub stack: Stack,
    /// Innermost first, and at least one.
    pub words: Vec<StackWord>,
    /// That of the call's wrapper.
    pub return_address: StackWord,
}

/// The stack of a call that is being made.
pub trait LiveStack: Copy {
    /// An address in the frame of the call's wrapper.
    fn anchor(self) -> usize;

    /// Asked only about a word of a stack that had this anchor, and only if all the words before
    /// it still match, or it is the wrapper's return address. Its frame is then on this stack too.
    fn value_of(self, word: StackWord) -> usize;

    fn unwind(self) -> Option<UnwoundStack>;
}

/// In cells, as it is used again once there are too many.
#[derive(Debug, Default)]
#[repr(C)] // Keeps what every call touches together.
struct Fingerprint {
    anchor: Cell<usize>,
    /// Tells its path: see `ChildKeys`.
    path_key: Cell<u64>,
    counters: Cell<Option<&'static Counters>>,
    /// The one that came next last time. Programs make their calls in the same order again.
    successor: Cell<Option<&'static Fingerprint>>,
    /// Comparing a fixed number takes no loop. A fingerprint with fewer repeats its last.
    first_words: [Cell<StackWord>; USUAL_WORDS],
    has_more_words: Cell<bool>,
    more_words: RefCell<Vec<Cell<StackWord>>>,
    return_address: Cell<StackWord>,
}

impl Fingerprint {
    /// The first word that this stack has another value in, and that value.
    fn first_difference(&self, live: impl LiveStack) -> Option<Branch> {
        self.first_words.iter().chain(&*self.more_words.borrow()).find_map(|word| {
            let found = live.value_of(word.get());
            (found != word.get().value).then_some((word.as_ptr().addr(), found))
        })
    }

    /// Whether it has no difference, in fewer instructions than finding one takes.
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

/// A site that has made a call.
#[derive(Clone, Copy, Debug, Default)]
pub struct KnownSite {
    anchor: usize,
    /// `None` if it has none, as when sites are off.
    fingerprint: Option<&'static Fingerprint>,
}

impl KnownSite {
    #[inline(always)]
    pub fn is_calling(self, live: impl LiveStack) -> bool {
        match self.fingerprint {
            Some(it) => it.anchor.get() == live.anchor() && it.matches(live),
            None => self.anchor == live.anchor(),
        }
    }

    pub fn instruction(self) -> CallingInstruction {
        let return_address = self.fingerprint.map(|it| it.return_address.get()).unwrap_or_default();
        CallingInstruction { anchor: self.anchor, return_address }
    }
}

/// A site without its callers, but for the depth of their stack.
#[derive(Clone, Copy, Debug)]
pub struct CallingInstruction {
    anchor: usize,
    return_address: StackWord,
}

impl CallingInstruction {
    #[inline(always)]
    pub fn is_calling(self, live: impl LiveStack) -> bool {
        self.anchor == live.anchor()
            && live.value_of(self.return_address) == self.return_address.value
    }
}

/// The address of a path's counters and an anchor lead to a first fingerprint. The address of a word
/// that differs and the value that was found lead on from there.
type Branch = (usize, usize);

/// The fingerprints that one thread has seen.
#[derive(Debug, Default)]
pub(crate) struct Fingerprints {
    last: Cell<Option<&'static Fingerprint>>,
    /// Its successor.
    expected: Cell<Option<&'static Fingerprint>>,
    branches: RefCell<FxHashMap<Branch, &'static Fingerprint>>,
    /// The first are in use, one for each branch.
    made: RefCell<Vec<&'static Fingerprint>>,
}

impl Fingerprints {
    #[inline(always)]
    pub fn predicted(&self, path_key: u64, live: impl LiveStack) -> Option<&'static Counters> {
        let fingerprint = self.expected.get()?;
        let is_match = fingerprint.anchor.get() == live.anchor()
            && fingerprint.path_key.get() == path_key
            && fingerprint.matches(live);
        is_match.then(|| {
            self.last.set(Some(fingerprint));
            self.expected.set(fingerprint.successor.get());
            fingerprint.counters.get()
        })?
    }

    /// For a call whose counters have just been found here.
    pub fn site_of(&self, live: impl LiveStack) -> KnownSite {
        let last = KnownSite { anchor: live.anchor(), fingerprint: self.last.get() };
        if last.is_calling(live) { last } else { KnownSite { fingerprint: None, ..last } }
    }

    pub fn search(
        &self,
        plain: &Counters,
        live: impl LiveStack,
    ) -> Result<&'static Counters, Branch> {
        let mut branch = (ptr::from_ref(plain).addr(), live.anchor());
        let branches = self.branches.try_borrow().map_err(|_| branch)?;
        // Each branch leads to a newer fingerprint, so this ends.
        while let Some(&fingerprint) = branches.get(&branch) {
            match fingerprint.first_difference(live) {
                Some(next) => branch = next,
                None => return self.follow(fingerprint).ok_or(branch),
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
        (words, return_address): (Vec<StackWord>, StackWord),
    ) {
        allocating(|| {
            let (mut branches, mut made) =
                (self.branches.try_borrow_mut().ok()?, self.made.try_borrow_mut().ok()?);
            if branches.len() == MOST_FINGERPRINTS {
                HAVE_BEEN_FORGOTTEN.store(true, Relaxed);
                branches.clear();
                // Its branch is gone too.
                return None;
            }
            if branches.len() == made.len() {
                (make_room(&mut branches, size_of_val(&*words)) && made.try_reserve(1).is_ok())
                    .then_some(())?;
                made.push(Purpose::Region.leak(Fingerprint::default())?);
            }
            let fingerprint = made[branches.len()];
            fingerprint.set_words(&words);
            fingerprint.return_address.set(return_address);
            fingerprint.anchor.set(anchor);
            fingerprint.path_key.set(path_key);
            fingerprint.counters.set(Some(counters));
            branches.insert(branch, fingerprint);
            self.follow(fingerprint)
        });
    }

    fn follow(&self, fingerprint: &'static Fingerprint) -> Option<&'static Counters> {
        self.last.replace(Some(fingerprint)).inspect(|last| last.successor.set(Some(fingerprint)));
        self.expected.set(fingerprint.successor.get());
        fingerprint.counters.get()
    }
}
