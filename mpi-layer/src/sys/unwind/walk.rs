//! Steps from a frame to its caller's, by the rules that gimli reads.
//!
//! libgcc's unwinder follows a bad frame until it faults. framehop can't fault, but guesses where a
//! frame's address must be read from memory, as with GCC's frames that are both realigned and of
//! varying size. This walk ends where it doesn't know.

use gimli::{CfaRule, Operation, Register, RegisterRule, UnwindExpression};
use mpiscope_core::measure::sites::StackWord;

use super::{
    memory::CheckedMemory,
    registers::{FRAME_POINTER, Registers, STACK_POINTER},
    rules::Rules,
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
        let mut segments = self.module.as_ref()?.segments.iter();
        segments.any(|it| it.is_code && it.addresses.contains(&instruction)).then_some(instruction)
    }

    fn caller(&mut self) -> Option<Registers> {
        /// The others may hold a signature.
        const ADDRESS_BITS: usize =
            usize::MAX >> if cfg!(target_arch = "aarch64") { 16 } else { 0 };
        let rules = Rules::at(self.module.as_ref()?, self.frame.instruction as u64)?;
        let stack_pointer = match rules.frame_address {
            CfaRule::RegisterAndOffset { register, offset } => self.register_plus(register, offset),
            CfaRule::Expression(expression) => self.evaluate(&rules, expression),
        };
        // Beyond a switch of stacks, the frames lie anywhere.
        let stack_pointer = stack_pointer.filter(|&next| next > self.frame.stack_pointer)?;
        let frame_pointer = match &rules.frame_pointer {
            None | Some(RegisterRule::SameValue) => self.frame.frame_pointer,
            Some(rule) => self.saved(&rules, rule, stack_pointer)?,
        };
        let return_address = self.saved(&rules, rules.return_address.as_ref()?, stack_pointer)?;
        self.deciding_words.push(return_address);
        // A return address lies after the call, perhaps on another line.
        let instruction = (return_address.value & ADDRESS_BITS).wrapping_sub(1);
        Some(Registers { instruction, stack_pointer, frame_pointer })
    }

    fn saved(
        &mut self,
        rules: &Rules,
        rule: &RegisterRule<usize>,
        frame_address: usize,
    ) -> Option<StackWord> {
        let address = match *rule {
            RegisterRule::Offset(offset) => frame_address.checked_add_signed(offset as isize),
            RegisterRule::Expression(expression) => self.evaluate(rules, expression),
            _ => None,
        };
        self.memory.read(address?)
    }

    fn register_plus(&mut self, register: Register, offset: i64) -> Option<usize> {
        let value = match register {
            STACK_POINTER => self.frame.stack_pointer,
            FRAME_POINTER => {
                self.deciding_words.push(self.frame.frame_pointer);
                self.frame.frame_pointer.value
            }
            _ => return None,
        };
        value.checked_add_signed(offset as isize)
    }

    /// It knows the two operations that compilers use in a function's body.
    fn evaluate(&mut self, rules: &Rules, expression: UnwindExpression<usize>) -> Option<usize> {
        let mut operations = expression.get(&rules.section).ok()?.operations(rules.encoding);
        let mut value = None;
        while let Some(operation) = operations.next().ok()? {
            value = Some(match operation {
                Operation::RegisterOffset { register, offset, .. } => {
                    self.register_plus(register, offset)?
                }
                Operation::Deref { .. } => {
                    let word = self.memory.read(value?)?;
                    self.deciding_words.push(word);
                    word.value
                }
                _ => return None,
            });
        }
        value
    }
}
