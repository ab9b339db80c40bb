//! Reads a module's call frame information from its `.eh_frame` in memory (DWARF 5, section 6.4).

use std::{ops::Range, ptr, slice};

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, Encoding, EndianSlice, NativeEndian, Register,
    RegisterRule, UnwindContext, UnwindContextStorage, UnwindSection, UnwindTableRow,
};

use super::registers::FRAME_POINTER;
use crate::sys::modules::LoadedModule;

type Section = EhFrame<EndianSlice<'static, NativeEndian>>;

/// gimli's own storage would take 6 KiB of the program's stack.
struct OnHeap;

impl UnwindContextStorage<usize> for OnHeap {
    type Rules = Vec<(Register, RegisterRule<usize>)>;
    type Stack = Vec<UnwindTableRow<usize, Self>>;
}

/// How to find the caller's registers at one instruction.
pub struct Rules {
    /// The caller's stack pointer, which DWARF calls the CFA.
    pub frame_address: CfaRule<usize>,
    pub frame_pointer: Option<RegisterRule<usize>>,
    pub return_address: Option<RegisterRule<usize>>,
    pub section: Section,
    pub encoding: Encoding,
}

impl Rules {
    pub fn at(module: &LoadedModule, instruction: u64) -> Option<Self> {
        let bytes = |Range { start, end }: Range<usize>| {
            let segment = module.segments.iter().find(|it| it.addresses.contains(&start))?;
            let length = end.min(segment.addresses.end) - start;
            // SAFETY: the segment can be read, and a module stays loaded while its code is on the stack.
            Some(unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(start), length) })
        };
        let bases = BaseAddresses::default().set_eh_frame_hdr(module.unwind_index.start as u64);
        let index = EhFrameHdr::new(bytes(module.unwind_index.clone())?, NativeEndian);
        let index = index.parse(&bases, size_of::<usize>() as u8).ok()?;
        let start = index.eh_frame_ptr().direct().ok()?;
        let bases = bases.set_eh_frame(start);
        let section = EhFrame::new(bytes(start as usize..usize::MAX)?, NativeEndian);

        let entry =
            index.table()?.fde_for_address(&section, &bases, instruction, Section::cie_from_offset);
        // The frame that a signal has interrupted made no call.
        let entry = entry.ok().filter(|entry| !entry.is_signal_trampoline())?;
        let mut context = UnwindContext::<_, OnHeap>::new_in();
        let row =
            entry.unwind_info_for_address(&section, &bases, &mut context, instruction).ok()?;
        Some(Self {
            frame_address: row.cfa().clone(),
            frame_pointer: row.register(FRAME_POINTER),
            return_address: row.register(entry.cie().return_address_register()),
            section,
            encoding: entry.cie().encoding(),
        })
    }
}
