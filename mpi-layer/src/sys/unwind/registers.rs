//! The registers that unwinding needs, on x86-64 and 64-bit Arm.

use gimli::Register;
use mpiscope_core::measure::sites::StackWord;

/// DWARF's numbers for them.
pub const STACK_POINTER: Register = Register(if cfg!(target_arch = "aarch64") { 31 } else { 7 });
pub const FRAME_POINTER: Register = Register(if cfg!(target_arch = "aarch64") { 29 } else { 6 });
/// Through this one, the loader finds its realigned frame while it binds a name.
pub const BASE_POINTER: Register = Register(if cfg!(target_arch = "aarch64") { 19 } else { 3 });
/// The link register, or the one through which GCC finds a frame while it realigns it.
pub const SPARE: Register = Register(if cfg!(target_arch = "aarch64") { 30 } else { 10 });

#[cfg(intercepts)]
#[inline(always)]
#[allow(unused_mut, unused_assignments)]
pub fn frame_pointer() -> usize {
    let mut value = 0;
    // SAFETY: it only reads a register.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!("mov {}, rbp", out(reg) value, options(nomem, nostack, preserves_flags));
    }
    // SAFETY: it only reads a register.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("mov {}, x29", out(reg) value, options(nomem, nostack, preserves_flags));
    }
    value
}

/// All that a walk needs of a frame.
#[derive(Clone, Copy, Default)]
pub struct Registers {
    pub instruction: usize,
    pub stack_pointer: usize,
    /// With the place from which it was restored.
    pub frame_pointer: StackWord,
    /// The value of [`BASE_POINTER`], which is followed only from a sample.
    pub base_pointer: Option<usize>,
    /// The value of [`SPARE`], which is known only in a frame that a sample has interrupted.
    pub spare: Option<usize>,
}

#[cfg(intercepts)]
impl Registers {
    /// Of the caller's frame. They are zero on a processor that we don't know.
    #[inline(always)]
    #[allow(unused_mut)]
    pub fn here() -> Self {
        let mut here = Self::default();
        // SAFETY: it only reads registers.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            std::arch::asm!(
                "lea rax, [rip]", "mov rcx, rsp", "mov rdx, rbp",
                out("rax") here.instruction,
                out("rcx") here.stack_pointer,
                out("rdx") here.frame_pointer.value,
            );
        }
        // SAFETY: it only reads registers. Claiming the link register has that saved on the stack first.
        #[cfg(target_arch = "aarch64")]
        unsafe {
            std::arch::asm!(
                "adr x0, .", "mov x1, sp", "mov x2, x29",
                out("x0") here.instruction,
                out("x1") here.stack_pointer,
                out("x2") here.frame_pointer.value,
                out("x30") _,
            );
        }
        here
    }
}
