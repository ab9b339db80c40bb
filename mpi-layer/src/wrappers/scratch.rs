//! Scratch space for a call's handles or statuses.

use std::mem::MaybeUninit;

use super::blind_spots::Loss;

/// Enough for a 3-D halo exchange with all 26 neighbours, without allocating.
const FEW: usize = 52;

/// Filled where it stands, whereas a `SmallVec` is copied whole out of its constructor. Its methods
/// give `None` if there is no memory.
pub struct ScratchArray<T> {
    few: [MaybeUninit<T>; FEW],
    many: Option<Box<[MaybeUninit<T>]>>,
}

impl<T: Copy> ScratchArray<T> {
    #[inline]
    pub fn new() -> Self {
        Self { few: [const { MaybeUninit::uninit() }; FEW], many: None }
    }

    /// For MPI to write to. What it leaves unset stays zero.
    #[inline]
    pub fn zeroed(&mut self, length: usize) -> Option<*mut T> {
        const FEWEST: usize = 4;
        let first = self.reserve(length)?;
        // SAFETY: there is room for `length` values, and always for the fewest. A fixed number of
        // them takes no call to `memset`.
        unsafe {
            first.write_bytes(0, if length == 1 { 1 } else { FEWEST });
            if length > FEWEST {
                first.add(FEWEST).write_bytes(0, length - FEWEST);
            }
        }
        Some(first)
    }

    #[inline]
    fn reserve(&mut self, length: usize) -> Option<*mut T> {
        #[cold]
        fn allocate<T>(many: &mut Option<Box<[MaybeUninit<T>]>>, length: usize) -> Option<*mut T> {
            let mut room = Vec::new();
            room.try_reserve_exact(length).map_err(|_| Loss::Requests.note()).ok()?;
            room.resize_with(length, MaybeUninit::uninit);
            Some(many.insert(room.into()).as_mut_ptr().cast())
        }
        if length > FEW {
            allocate(&mut self.many, length)
        } else {
            Some(self.few.as_mut_ptr().cast())
        }
    }

    #[inline]
    #[expect(
        clippy::needless_range_loop,
        reason = "the index makes for a shorter start of the loop"
    )]
    pub fn copy(&mut self, values: &[T]) -> Option<&mut [T]> {
        let first = self.reserve(values.len())?;
        // SAFETY: there is room for all values, and each is written before the slice is made.
        // For a few, the writes are volatile so that they don't turn into a call to `memcpy`.
        unsafe {
            if values.len() > FEW {
                first.copy_from_nonoverlapping(values.as_ptr(), values.len());
            } else {
                for index in 0..values.len() {
                    first.add(index).write_volatile(values[index]);
                }
            }
            Some(std::slice::from_raw_parts_mut(first, values.len()))
        }
    }
}
