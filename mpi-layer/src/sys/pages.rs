//! Asks the kernel about the pages of memory.

#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

/// No platform has smaller ones.
pub const LEAST_PAGE_BYTES: usize = 4096;

pub fn page_bytes() -> usize {
    // SAFETY: it has no precondition.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// For an aligned address. It is safe in a signal handler, but sets `errno`.
///
/// It has the kernel compare the word with 0, and then wake and move no waiter. Unlike
/// `process_vm_readv`, this call passes every seccomp filter.
#[cfg(target_os = "linux")]
pub fn is_readable(address: usize) -> bool {
    let compare = libc::FUTEX_CMP_REQUEUE | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: it changes nothing, and fails for a bad address.
    let result =
        unsafe { libc::syscall(libc::SYS_futex, address, compare, 0, 0_usize, address, 0) };
    result == 0 || errno::errno().0 == libc::EAGAIN
}

#[cfg(not(target_os = "linux"))]
pub fn is_readable(_: usize) -> bool {
    false
}
