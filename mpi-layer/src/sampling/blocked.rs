//! Looks at where the main thread is blocked, which samples of CPU time never show.
//!
//! `/proc/self/task/TID/syscall` has a blocked thread's system call, stack pointer and instruction, and
//! its stack stays as it is meanwhile. This needs no perf event.

use std::{fs, time::Instant};

use mpiscope_core::measure::{
    samples::{Frame, FrameRole, SampleContext},
    trace::trace_sample,
};

use crate::sys::unwind::{Registers, Unwinder};

#[derive(Default)]
pub struct BlockedLooks {
    /// The last one, with the thread's CPU clock.
    last: Option<(Instant, u64)>,
}

impl BlockedLooks {
    pub fn look(&mut self, unwinder: &mut Unwinder) -> Option<()> {
        let last = self.last.take();
        let (task, context) = SampleContext::of_main_thread()?;
        let (now, cpu_ns) = *self.last.insert((Instant::now(), task.cpu_ns()?));
        let (ns, used_ns) = last.map(|(then, then_ns)| {
            ((now - then).as_nanos() as u64, cpu_ns.saturating_sub(then_ns))
        })?;
        // A thread that has been running all along is not worth a file.
        (!context.is_in_mpi() && used_ns < ns - ns / 16).then_some(())?;
        let text = task.file("syscall")?;
        let call = SystemCall::read(&text)?;
        let (frames, is_whole) = unwinder.unwind_blocked(call.registers);
        (task.file("syscall")? == text).then_some(())?;
        let cut = (!is_whole).then(|| Frame::of(FrameRole::Cut));
        let file = call.is_on_file().then(|| Frame::of(FrameRole::File));
        let frames = frames.into_iter().rev().map(|it| it.frame);
        let stack = Vec::from_iter(cut.into_iter().chain(frames).chain(file));
        trace_sample(task, || 0, ns, &stack);
        context.book_blocked(stack, ns);
        Some(())
    }
}

struct SystemCall {
    number: libc::c_long,
    first_argument: usize,
    registers: Registers,
}

impl SystemCall {
    /// `None` for a thread that is running.
    fn read(text: &str) -> Option<Self> {
        let (number, rest) = text.split_once(' ')?;
        let word = |word: &str| usize::from_str_radix(word.strip_prefix("0x")?, 16).ok();
        let words: Vec<usize> = rest.split_whitespace().map(word).collect::<Option<_>>()?;
        let &[stack_pointer, instruction] = words.last_chunk()?;
        let registers = Registers { instruction, stack_pointer, ..Registers::default() };
        Some(Self { number: number.parse().ok()?, first_argument: words[0], registers })
    }

    #[allow(non_upper_case_globals)]
    fn is_on_file(&self) -> bool {
        use libc::*;
        /// It waits for a page of a mapped file, or of swap.
        const NONE: c_long = -1;
        match self.number {
            SYS_read | SYS_write | SYS_readv | SYS_writev => is_file(self.first_argument),
            NONE | SYS_pread64 | SYS_pwrite64 | SYS_preadv | SYS_pwritev | SYS_preadv2
            | SYS_pwritev2 | SYS_openat | SYS_close | SYS_fsync | SYS_fdatasync | SYS_sync
            | SYS_syncfs | SYS_msync | SYS_ftruncate | SYS_fallocate | SYS_fcntl | SYS_flock
            | SYS_statx | SYS_getdents64 | SYS_unlinkat | SYS_mkdirat | SYS_renameat2
            | SYS_copy_file_range | SYS_io_getevents => true,
            #[cfg(target_arch = "x86_64")]
            SYS_open | SYS_creat | SYS_stat | SYS_fstat | SYS_newfstatat | SYS_access
            | SYS_unlink | SYS_mkdir | SYS_rename | SYS_sendfile | SYS_sync_file_range => true,
            _ => false,
        }
    }
}

/// Standard output counts whatever it leads to. A pipe or a socket has no path.
fn is_file(descriptor: usize) -> bool {
    matches!(descriptor as i32, libc::STDOUT_FILENO | libc::STDERR_FILENO)
        || fs::read_link(format!("/proc/self/fd/{descriptor}")).is_ok_and(|it| it.is_absolute())
}
