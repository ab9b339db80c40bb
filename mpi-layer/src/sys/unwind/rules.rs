//! A frame's rules, from its module's `.eh_frame` in memory (DWARF 5, section 6.4), and the step to its caller.

use std::ops::Range;

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, Encoding, EndianSlice, FrameDescriptionEntry,
    NativeEndian, Operation, Register, RegisterRule, UnwindContext, UnwindContextStorage,
    UnwindExpression, UnwindSection, UnwindTableRow,
};
use mpiscope_core::measure::sites::StackWord;

use super::registers::{BASE_POINTER, FRAME_POINTER, Registers, SPARE, STACK_POINTER};
use crate::sys::modules::LoadedModule;

type Bytes = EndianSlice<'static, NativeEndian>;
type Section = EhFrame<Bytes>;

/// gimli's own storage would take 6 KiB of the program's stack.
struct OnHeap;

impl UnwindContextStorage<usize> for OnHeap {
    type Rules = Vec<(Register, RegisterRule<usize>)>;
    type Stack = Vec<UnwindTableRow<usize, Self>>;
}

/// A register plus an offset, or the word at that address.
#[derive(Clone, Copy)]
struct Formula {
    register: Register,
    offset: i32,
    is_indirect: bool,
}

/// Where the caller's value of a register is.
#[derive(Clone, Copy)]
enum Saved {
    Unchanged,
    /// From the frame's address.
    AtOffset(i32),
    At(Formula),
    /// For the return address, this means that there is no caller.
    Nowhere,
}

/// How to find the caller's registers at one instruction. They need nothing more of the module.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub struct Rules {
    /// The caller's stack pointer, which DWARF calls the CFA.
    frame_address: Formula,
    frame_pointer: Saved,
    base_pointer: Saved,
    return_address: Saved,
    pub function_start: usize,
    /// Then the frame above it was interrupted, and made no call.
    pub is_signal_frame: bool,
}

pub trait StackMemory {
    /// `None` for an address that can't be read.
    fn read(&mut self, address: usize) -> Option<StackWord>;

    /// Is told each word that a step has depended on.
    fn note_deciding(&mut self, _: StackWord) {}
}

impl Rules {
    /// On x86-64, where nothing but the return address has been pushed.
    #[cfg(target_os = "linux")]
    pub const WITHOUT_FRAME: Self = Self {
        frame_address: Formula { register: STACK_POINTER, offset: 8, is_indirect: false },
        frame_pointer: Saved::Unchanged,
        base_pointer: Saved::Unchanged,
        return_address: Saved::AtOffset(-8),
        function_start: 0,
        is_signal_frame: false,
    };

    /// The module must stay loaded meanwhile.
    pub fn at(module: &LoadedModule, instruction: usize) -> Option<Self> {
        let (section, bases, entry) = &*entry_of(module, instruction as u64)?;
        let mut context = UnwindContext::<_, OnHeap>::new_in();
        let row =
            entry.unwind_info_for_address(section, bases, &mut context, instruction as u64).ok()?;
        let formula =
            |expression| Formula::of(section, entry.cie().encoding(), expression, instruction);
        let saved = |register| match row.register(register) {
            None | Some(RegisterRule::SameValue) => Some(Saved::Unchanged),
            Some(RegisterRule::Undefined) => Some(Saved::Nowhere),
            Some(RegisterRule::Offset(offset)) => Some(Saved::AtOffset(offset.try_into().ok()?)),
            Some(RegisterRule::Expression(expression)) => formula(expression).map(Saved::At),
            _ => None,
        };
        Some(Self {
            frame_address: match *row.cfa() {
                CfaRule::RegisterAndOffset { register, offset } => Formula::plain(register, offset),
                CfaRule::Expression(expression) => formula(expression),
            }?,
            frame_pointer: saved(FRAME_POINTER).unwrap_or(Saved::Nowhere),
            base_pointer: saved(BASE_POINTER).unwrap_or(Saved::Nowhere),
            return_address: saved(entry.cie().return_address_register())?,
            function_start: entry.initial_address() as usize,
            is_signal_frame: entry.is_signal_trampoline(),
        })
    }

    /// Whether the program or a thread starts here.
    pub fn is_outermost(&self) -> bool {
        matches!(self.return_address, Saved::Nowhere)
    }

    /// Its instruction lies within the call. `None` where that can't be known.
    pub fn caller(&self, frame: &Registers, memory: &mut dyn StackMemory) -> Option<Registers> {
        /// The others may hold a signature.
        const ADDRESS_BITS: usize =
            usize::MAX >> if cfg!(target_arch = "aarch64") { 16 } else { 0 };
        let stack_pointer = self.frame_address.value(frame, memory)?;
        // Beyond a switch of stacks, the frames lie anywhere. Only an interrupted function may have none.
        if self.is_outermost()
            || stack_pointer < frame.stack_pointer + usize::from(frame.spare.is_none())
        {
            return None;
        }
        let mut place = |saved| match saved {
            Saved::AtOffset(offset) => stack_pointer.checked_add_signed(offset as isize),
            Saved::At(formula) => formula.value(frame, memory),
            Saved::Unchanged | Saved::Nowhere => None,
        };
        let base_pointer = frame.base_pointer.map_or(Saved::Nowhere, |_| self.base_pointer);
        // An epilogue's rules still name the place from which it has popped the register.
        let places = [self.frame_pointer, base_pointer, self.return_address].map(&mut place);
        let [frame_pointer, base_pointer, return_address] =
            places.map(|it| it.filter(|&at| at >= frame.stack_pointer));
        let base_pointer =
            base_pointer.map_or(frame.base_pointer, |address| Some(memory.read(address)?.value));
        let frame_pointer = match frame_pointer {
            Some(address) => memory.read(address)?,
            None => frame.frame_pointer,
        };
        let return_address = match return_address {
            Some(address) => {
                memory.read(address).inspect(|&word| memory.note_deciding(word))?.value
            }
            None => frame.spare.filter(|_| cfg!(target_arch = "aarch64"))?,
        };
        // A return address lies after the call, perhaps on another line.
        let instruction =
            (return_address & ADDRESS_BITS).wrapping_sub(usize::from(!self.is_signal_frame));
        Some(Registers { instruction, stack_pointer, frame_pointer, base_pointer, spare: None })
    }
}

/// Boxed and apart, which keeps an unoptimised build's frames small.
fn entry_of(
    module: &LoadedModule,
    instruction: u64,
) -> Option<Box<(Section, BaseAddresses, FrameDescriptionEntry<Bytes>)>> {
    // SAFETY: the module stays loaded for as long as the caller uses the entry.
    let bytes = |range: Range<usize>| unsafe { module.bytes(range) };
    let bases = BaseAddresses::default().set_eh_frame_hdr(module.unwind_index.start as u64);
    let index = EhFrameHdr::new(bytes(module.unwind_index.clone())?, NativeEndian);
    let index = index.parse(&bases, size_of::<usize>() as u8).ok()?;
    let start = index.eh_frame_ptr().direct().ok()?;
    let bases = bases.set_eh_frame(start);
    let section = EhFrame::new(bytes(start as usize..usize::MAX)?, NativeEndian);
    let entry =
        index.table()?.fde_for_address(&section, &bases, instruction, Section::cie_from_offset);
    Some(Box::new((section, bases, entry.ok()?)))
}

impl Formula {
    fn plain(register: Register, offset: i64) -> Option<Self> {
        Some(Self { register, offset: offset.try_into().ok()?, is_indirect: false })
    }

    /// It knows the expressions that compilers and linkers write.
    fn of(
        section: &Section,
        encoding: Encoding,
        expression: UnwindExpression<usize>,
        instruction: usize,
    ) -> Option<Self> {
        let mut operations = expression.get(section).ok()?.operations(encoding);
        let Operation::RegisterOffset { register, offset, .. } = operations.next().ok()?? else {
            return None;
        };
        let plain = Self::plain(register, offset)?;
        match operations.next().ok()? {
            None => Some(plain),
            Some(Operation::Deref { .. }) if operations.next().ok()?.is_none() => {
                Some(Self { is_indirect: true, ..plain })
            }
            // An entry of the PLT on x86-64, which has pushed a word after 11 of its 16 bytes.
            Some(Operation::RegisterOffset { register: Register(16), .. }) => {
                Self::plain(register, offset + if instruction % 16 >= 11 { 8 } else { 0 })
            }
            Some(_) => None,
        }
    }

    fn value(self, frame: &Registers, memory: &mut dyn StackMemory) -> Option<usize> {
        let base = match self.register {
            STACK_POINTER => frame.stack_pointer,
            FRAME_POINTER => {
                memory.note_deciding(frame.frame_pointer);
                frame.frame_pointer.value
            }
            BASE_POINTER => frame.base_pointer?,
            SPARE => frame.spare?,
            _ => return None,
        };
        let sum = base.checked_add_signed(self.offset as isize)?;
        match self.is_indirect {
            true => Some(memory.read(sum).inspect(|&word| memory.note_deciding(word))?.value),
            false => Some(sum),
        }
    }
}
