//! Starts a thread that takes no signal, no floating-point trap and no descriptor of the program's.

use std::{
    cell::Cell,
    ffi::c_void,
    mem::MaybeUninit,
    ptr,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
};

use mpiscope_core::memory;

use crate::sys::{fork, masks, modules, shield::shielded};

pub type Work = Box<dyn FnOnce() + Send>;

const STACK_BYTES: usize = 4 << 20;
/// The address space that glibc's allocator may take for a new thread.
const ARENA_BYTES: usize = 65 << 20;

// Statics, as the heir must count the threads of the whole process.
pub(super) static STARTED: AtomicUsize = AtomicUsize::new(0);
pub(super) static ENDED: AtomicUsize = AtomicUsize::new(0);

thread_local!(static IS_GUEST: Cell<bool> = const { Cell::new(false) });

pub fn is_guest() -> bool {
    IS_GUEST.get()
}

/// Whether this is a thread of ours that no seccomp filter might kill for an unusual system call.
#[cfg(target_os = "linux")]
pub fn is_unfiltered_guest() -> bool {
    is_guest()
        && mpiscope_core::process::Task::current().status("Seccomp:").is_none_or(|mode| mode == "0")
}

/// Lets the program fork meanwhile. So `wait` must neither allocate nor hold a lock that a child needs.
pub fn resting<R>(wait: impl FnOnce() -> R) -> R {
    if is_guest() { fork::allowed_during(wait) } else { wait() }
}

/// For a forked child, which has none.
pub fn forget_guests() {
    ENDED.store(STARTED.load(SeqCst), SeqCst);
}

/// Gives the work back if no thread can be started.
pub fn spawn(work: Work) -> Result<(), Work> {
    spawn_leaving(0, work)
}

/// `bytes` are those that the caller has yet to allocate, which the thread must not take.
pub(super) fn spawn_leaving(bytes: usize, work: Work) -> Result<(), Work> {
    extern "C" fn with_own_table(work: *mut c_void) -> *mut c_void {
        leave_descriptor_table();
        with_shared_table(work)
    }
    extern "C" fn with_shared_table(work: *mut c_void) -> *mut c_void {
        STARTED.fetch_add(1, SeqCst);
        IS_GUEST.set(true);
        run(work);
        ENDED.fetch_add(1, SeqCst);
        ptr::null_mut()
    }
    // One guest may hand another an open file.
    create(if IS_GUEST.get() { with_shared_table } else { with_own_table }, bytes, work)
}

/// Starts a thread that has the program's descriptors, and counts as one of its threads.
pub(super) fn spawn_as_program(work: Work) -> Result<(), Work> {
    create(run, 0, work)
}

extern "C" fn run(work: *mut c_void) -> *mut c_void {
    // A fork may have been under way at its birth.
    fork::allowed_during(|| ());
    mpiscope_core::run::ignore_this_thread();
    // SAFETY: the name is a C string of less than 16 bytes.
    #[cfg(target_os = "linux")]
    unsafe {
        let name = mpiscope_core::measure::usage::OWN_THREAD_NAME;
        libc::pthread_setname_np(libc::pthread_self(), name.as_ptr())
    };
    // SAFETY: `create` has passed this thread the box.
    shielded(unsafe { Box::from_raw(work.cast::<Work>()) });
    fork::note_end();
    ptr::null_mut()
}

fn create(
    start: extern "C" fn(*mut c_void) -> *mut c_void,
    bytes_to_leave: usize,
    work: Work,
) -> Result<(), Work> {
    // The program's thread-locals come out of every thread's stack.
    let stack_bytes = STACK_BYTES + modules::thread_local_bytes();
    if !memory::has_room(stack_bytes + ARENA_BYTES + bytes_to_leave) {
        return Err(work);
    }
    let (mut id, mut attributes) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    let (attributes, work) = (attributes.as_mut_ptr(), Box::into_raw(Box::new(work)));
    fork::note_birth();
    // SAFETY: the attributes are initialised first, and the box is taken back only if no thread has it.
    masks::with_all_blocked(|| unsafe {
        libc::pthread_attr_init(attributes);
        libc::pthread_attr_setstacksize(attributes, stack_bytes);
        libc::pthread_attr_setdetachstate(attributes, libc::PTHREAD_CREATE_DETACHED);
        let error = libc::pthread_create(id.as_mut_ptr(), attributes, start, work.cast());
        libc::pthread_attr_destroy(attributes);
        if error == 0 { Ok(()) } else { Err(*Box::from_raw(work)) }
    })
    .inspect_err(|_| fork::note_rest())
}

/// Gives this thread a table of its own, with only standard error in it. Otherwise each file that we
/// open would change which number the program's next `open` gets. Linux can do it from 5.9.
fn leave_descriptor_table() {
    // SAFETY: after the first call, these change only this thread's table.
    #[cfg(target_os = "linux")]
    unsafe {
        use libc::{SYS_close, SYS_close_range, SYS_dup, SYS_openat, c_long, syscall};
        const CLOSE_RANGE_UNSHARE: u32 = 2;
        if syscall(SYS_close_range, 3, u32::MAX, CLOSE_RANGE_UNSHARE) != 0 {
            return;
        }
        syscall(SYS_close, libc::STDIN_FILENO);
        syscall(SYS_close, libc::STDOUT_FILENO);
        // Tools such as Darshan know the program's files by their numbers, so we keep off the low ones.
        let first_free = (libc::sysconf(libc::_SC_OPEN_MAX) / 2).min(200) as c_long;
        let nothing = syscall(SYS_openat, libc::AT_FDCWD, c"/".as_ptr(), libc::O_PATH);
        while (0..first_free).contains(&syscall(SYS_dup, nothing)) {}
    }
}
