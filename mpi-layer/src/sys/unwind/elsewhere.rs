//! Reads this process's memory through the kernel, where another thread may change or unmap it meanwhile.

use std::ptr;

use mpiscope_core::process::Task;

/// A seccomp filter may kill for it.
pub fn bytes_at<const N: usize>(address: usize) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    let here = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: N };
    let there = libc::iovec { iov_base: ptr::without_provenance_mut(address), iov_len: N };
    // SAFETY: the kernel writes at most the buffer's length, and fails for a bad address.
    let read = unsafe { libc::process_vm_readv(Task::current().0, &here, 1, &there, 1, 0) };
    (read == N as isize).then_some(bytes)
}

pub fn word_at(address: usize) -> Option<usize> {
    bytes_at(address).map(usize::from_ne_bytes)
}

/// A stub of the PLT on x86-64 jumps through the GOT, perhaps after `endbr64` and a prefix.
pub fn jump_in_stub(code: &[u8]) -> Option<usize> {
    match code {
        _ if cfg!(not(target_arch = "x86_64")) => None,
        [0xff, 0x25, ..] => Some(0),
        [0xf3, 0x0f, 0x1e, 0xfa, 0xff, 0x25, ..] => Some(4),
        [0xf3, 0x0f, 0x1e, 0xfa, 0xf2, 0xff, 0x25, ..] => Some(5),
        _ => None,
    }
}

/// The function that the call before a return address leads to, if the instruction itself tells that.
pub fn callee_before(return_address: usize) -> Option<usize> {
    let before = return_address.checked_sub(6)?;
    let relative = |end: usize, offset| end.checked_add_signed(i32::from_le_bytes(offset) as isize);
    if cfg!(target_arch = "aarch64") {
        // BL has 26 bits of offset, in instructions.
        let call = i32::from_le_bytes(bytes_at(return_address - 4)?);
        return (call as u32 >> 26 == 0b100101)
            .then(|| relative(return_address - 4, (call << 6 >> 4).to_le_bytes()))?;
    }
    match bytes_at::<6>(before)? {
        // A call through the GOT.
        [0xff, 0x15, offset @ ..] => word_at(relative(return_address, offset)?),
        [_, 0xe8, offset @ ..] => {
            let target = relative(return_address, offset)?;
            let code = bytes_at::<11>(target)?;
            match jump_in_stub(&code) {
                Some(at) => word_at(relative(target + at + 6, *code[at + 2..].first_chunk()?)?),
                None => Some(target),
            }
        }
        _ => None,
    }
}
