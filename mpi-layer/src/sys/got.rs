//! Reads and patches a loaded module's global offset table (System V ABI, chapter 5).
//!
//! A module calls the functions of others through slots of its GOT, which the loader has filled.
//! The relocations in its dynamic section say which slot holds which symbol. Writing another address
//! there diverts the calls of that one module, which symbol interposition can't do.

#![cfg_attr(not(all(target_os = "linux", feature = "mpi")), allow(dead_code))]

use std::{
    ffi::CStr,
    ptr::{with_exposed_provenance, with_exposed_provenance_mut},
    slice,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use super::{modules::LoadedModule, pages::page_bytes};

pub struct GotEntry {
    pub name: String,
    /// Where calls go now.
    pub target: usize,
    slot: usize,
}

// Tags of the dynamic section: `DT_JMPREL` and `DT_RELA` with their sizes, `DT_STRTAB` and `DT_SYMTAB`.
const PLT_RELOCATIONS: [usize; 2] = [23, 2];
const OTHER_RELOCATIONS: [usize; 2] = [7, 8];
const NAMES: usize = 5;
const SYMBOLS: usize = 6;

/// The kinds of relocation that fill a slot with a function's address: `GLOB_DAT` and `JUMP_SLOT`.
const SLOT_KINDS: &[usize] = match (cfg!(target_arch = "x86_64"), cfg!(target_arch = "aarch64")) {
    (true, _) => &[6, 7],
    (_, true) => &[1025, 1026],
    _ => &[],
};

/// A relocation is its place, its symbol and kind, and an addend. A symbol takes as many words.
type ThreeWords = [usize; 3];

impl LoadedModule {
    /// None on other processors than x86-64 and 64-bit Arm.
    pub fn got_entries(&self) -> Vec<GotEntry> {
        if self.dynamic.is_empty() || SLOT_KINDS.is_empty() {
            return Vec::new();
        }
        // SAFETY: the loader has checked these tables and the slots, and keeps them while the module is loaded.
        unsafe {
            let table: &[[usize; 2]] = slice::from_raw_parts(
                with_exposed_provenance(self.dynamic.start),
                self.dynamic.len() / size_of::<[usize; 2]>(),
            );
            let value = |tag| {
                table
                    .iter()
                    .take_while(|entry| entry[0] != 0)
                    .find(|entry| entry[0] == tag)
                    .map(|entry| entry[1])
            };
            // glibc has added the bias to the table's addresses, and other loaders haven't.
            let address = |tag| {
                value(tag).map(|at| if self.holds(at) { at } else { self.bias.wrapping_add(at) })
            };
            let (Some(names), Some(symbols)) = (address(NAMES), address(SYMBOLS)) else {
                return Vec::new();
            };
            let relocations =
                [PLT_RELOCATIONS, OTHER_RELOCATIONS].into_iter().filter_map(|[start, bytes]| {
                    Some(slice::from_raw_parts(
                        with_exposed_provenance::<ThreeWords>(address(start)?),
                        value(bytes)? / size_of::<ThreeWords>(),
                    ))
                });
            let slots = relocations
                .flatten()
                .filter(|[_, info, _]| SLOT_KINDS.contains(&(*info as u32 as usize)));
            let entry = |&[place, info, _]: &ThreeWords| {
                let name_at = *with_exposed_provenance::<ThreeWords>(symbols)
                    .add((info as u64 >> 32) as usize)
                    .cast::<u32>();
                let name = CStr::from_ptr(with_exposed_provenance(names + name_at as usize))
                    .to_string_lossy()
                    .into();
                let slot = self.bias.wrapping_add(place);
                GotEntry {
                    name,
                    target: with_exposed_provenance::<usize>(slot).read_volatile(),
                    slot,
                }
            };
            slots.map(entry).collect()
        }
    }

    /// Leaves the slot as it is if its page can't be made writable.
    ///
    /// # Safety
    /// The entry is this module's, and `function` has its signature.
    pub unsafe fn redirect(&self, entry: &GotEntry, function: usize) {
        // SAFETY: the page is the module's data, and gets back the protection that the loader gave it.
        unsafe {
            let page_bytes = page_bytes();
            let page_of = |address: usize| address / page_bytes * page_bytes;
            let page = page_of(entry.slot);
            // The loader protects only pages that the range fills to their end.
            let is_protected =
                (page_of(self.read_only.start)..page_of(self.read_only.end)).contains(&page);
            let protect = |rights| {
                !is_protected
                    || libc::mprotect(with_exposed_provenance_mut(page), page_bytes, rights) == 0
            };
            if protect(libc::PROT_READ | libc::PROT_WRITE) {
                AtomicUsize::from_ptr(with_exposed_provenance_mut(entry.slot))
                    .store(function, Relaxed);
                protect(libc::PROT_READ);
            }
        }
    }
}
