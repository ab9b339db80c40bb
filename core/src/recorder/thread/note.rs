//! A few words about a thread's open call, kept where other threads can read them.

use crate::recorder::shared::Counter;

/// What the words mean is the caller's affair. Those that it didn't write are left from earlier calls.
pub type CallNote = [u64; WORDS];

const WORDS: usize = 9;

/// A seqlock, whose sequence is the call's token.
#[derive(Debug, Default)]
pub(crate) struct SharedNote {
    token: Counter,
    words: [Counter; WORDS],
}

impl SharedNote {
    #[inline(always)]
    pub fn set(&self, token: u64, first: u64, rest: impl Iterator<Item = u64>) {
        self.token.set(0);
        self.words[0].set(first);
        for (word, value) in self.words[1..].iter().zip(rest) {
            word.set(value);
        }
        self.token.set(token);
    }

    pub fn of(&self, token: u64) -> Option<CallNote> {
        let before = self.token.get();
        let words = self.words.each_ref().map(Counter::get);
        (before == token && self.token.get() == token).then_some(words)
    }
}
