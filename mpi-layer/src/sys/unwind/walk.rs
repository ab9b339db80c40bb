//! Walks the calling thread's own stack, and notes the words that have decided each step.

use mpiscope_core::measure::sites::StackWord;

use super::{
    memory::CheckedMemory,
    registers::Registers,
    rules::{Rules, StackMemory},
};
use crate::sys::modules::LoadedModule;

pub struct Walk {
    frame: Registers,
    /// The one that holds the frame's instruction.
    module: Option<LoadedModule>,
    memory: CheckedMemory,
    /// All that the steps have depended on. Each one fixes where the next lies.
    pub deciding_words: Vec<StackWord>,
}

impl From<Registers> for Walk {
    fn from(frame: Registers) -> Self {
        Self {
            frame,
            module: LoadedModule::holding(frame.instruction),
            memory: CheckedMemory::around(frame.stack_pointer),
            deciding_words: Vec::new(),
        }
    }
}

impl Walk {
    /// Steps out of the frame that holds `anchor`, and forgets the frames before it. The anchor holds
    /// the frame pointer, which is the caller's unless that frame has saved it.
    pub fn step_beyond(&mut self, anchor: StackWord) -> Option<usize> {
        loop {
            self.frame.frame_pointer.address = anchor.address;
            self.deciding_words.clear();
            let caller = self.caller().or_else(|| self.forget_words_from(0))?;
            // These words lie in a frame of ours, so they are kept even if they lead to no module.
            let instruction = self.move_to(caller)?;
            if caller.stack_pointer > anchor.address {
                return Some(instruction);
            }
        }
    }

    /// Gives an address within the caller's calling instruction.
    pub fn step(&mut self) -> Option<usize> {
        let decided = self.deciding_words.len();
        let instruction = self.caller().and_then(|caller| self.move_to(caller));
        // Words that lead nowhere may lie beyond the stack, and can't be read again safely.
        instruction.or_else(|| self.forget_words_from(decided))
    }

    fn forget_words_from<T>(&mut self, first: usize) -> Option<T> {
        self.deciding_words.truncate(first);
        None
    }

    fn move_to(&mut self, caller: Registers) -> Option<usize> {
        let Registers { instruction, .. } = caller;
        let known = self.module.take().filter(|module| module.holds(instruction));
        self.module = known.or_else(|| LoadedModule::holding(instruction));
        self.frame = caller;
        self.module.as_ref()?.has_code_at(instruction).then_some(instruction)
    }

    fn caller(&mut self) -> Option<Registers> {
        // A module stays loaded while its code is on this stack.
        let rules = Rules::at(self.module.as_ref()?, self.frame.instruction)?;
        // The frame that a signal has interrupted made no call.
        let frame = Some(self.frame).filter(|_| !rules.is_signal_frame)?;
        rules.caller(&frame, self)
    }
}

impl StackMemory for Walk {
    fn read(&mut self, address: usize) -> Option<StackWord> {
        self.memory.read(address)
    }

    fn note_deciding(&mut self, word: StackWord) {
        self.deciding_words.push(word);
    }
}
