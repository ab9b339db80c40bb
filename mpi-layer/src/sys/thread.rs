//! Threads of our own, which take no signal and record nothing. They use pthreads, as `std::thread`
//! may panic in an exit handler, where thread-locals are gone.

use std::{
    ffi::c_void,
    mem::MaybeUninit,
    ptr,
    sync::{Arc, Condvar, Mutex, PoisonError},
    time::Duration,
};

use mpiscope_core::{lock::locked, memory};

use super::{masks, panics::catch_panic};

/// The longest that the program waits for a disk or a pipe on our account.
pub const DISK_PATIENCE: Duration = Duration::from_secs(10);

/// The address space that a new thread may take: its stack, and the arena that glibc gives it.
const THREAD_BYTES: usize = 73 << 20;

type Work = Box<dyn FnOnce() + Send>;

/// Gives the work back if no thread can be started.
pub fn spawn(work: Work) -> Result<(), Work> {
    extern "C" fn start(work: *mut c_void) -> *mut c_void {
        mpiscope_core::run::ignore_this_thread();
        // SAFETY: the name is a C string of less than 16 bytes.
        #[cfg(target_os = "linux")]
        unsafe {
            libc::pthread_setname_np(
                libc::pthread_self(),
                mpiscope_core::measure::usage::OWN_THREAD_NAME.as_ptr(),
            )
        };
        // SAFETY: `spawn` has passed this thread the box.
        catch_panic(unsafe { Box::from_raw(work.cast::<Work>()) });
        ptr::null_mut()
    }
    if !memory::has_room(THREAD_BYTES) {
        return Err(work);
    }

    let (mut id, work) = (MaybeUninit::uninit(), Box::into_raw(Box::new(work)));
    // SAFETY: the ID is read only once it has been written, and the box only if no thread has it.
    masks::with_all_blocked(|| unsafe {
        if libc::pthread_create(id.as_mut_ptr(), ptr::null(), start, work.cast()) != 0 {
            return Err(*Box::from_raw(work));
        }
        libc::pthread_detach(id.assume_init());
        Ok(())
    })
}

struct Mailbox<T> {
    value: Mutex<Option<T>>,
    filled: Condvar,
}

impl<T> Mailbox<T> {
    fn pair() -> (Arc<Self>, Arc<Self>) {
        let mailbox = Arc::new(Self { value: Mutex::new(None), filled: Condvar::new() });
        (mailbox.clone(), mailbox)
    }

    fn put(&self, value: T) {
        *locked(&self.value) = Some(value);
        self.filled.notify_one();
    }

    fn take_within(&self, limit: Duration) -> Option<T> {
        let waited =
            self.filled.wait_timeout_while(locked(&self.value), limit, |value| value.is_none());
        waited.unwrap_or_else(PoisonError::into_inner).0.take()
    }
}

/// Work that may block for good, on a thread of its own. Without one, it is done at once.
pub struct Task<R>(Arc<Mailbox<R>>);

impl<R: Send + 'static> Task<R> {
    pub fn start(work: impl FnOnce() -> R + Send + 'static) -> Self {
        Self::start_leaving(0, work)
    }

    fn start_leaving(bytes: usize, work: impl FnOnce() -> R + Send + 'static) -> Self {
        let (ours, theirs) = Mailbox::pair();
        run_anywhere(bytes, Box::new(move || theirs.put(work())));
        Self(ours)
    }

    /// Gives the result once. The work goes on if it is not done in time.
    pub fn wait(&self, limit: Duration) -> Option<R> {
        self.0.take_within(limit)
    }
}

fn run_anywhere(bytes_to_leave: usize, work: Work) {
    let started =
        if memory::has_room(THREAD_BYTES + bytes_to_leave) { spawn(work) } else { Err(work) };
    if let Err(work) = started {
        masks::without_write_signals(|| catch_panic(work));
    }
}

/// `bytes_to_leave` are those that the caller has yet to allocate, which the thread must not take.
pub fn within<R: Send + 'static>(
    limit: Duration,
    bytes_to_leave: usize,
    work: impl FnOnce() -> R + Send + 'static,
) -> Option<R> {
    Task::start_leaving(bytes_to_leave, work).wait(limit)
}

/// Rings after a while, unless it has been dropped.
#[cfg(feature = "mpi")]
pub struct Alarm(Arc<Mailbox<()>>);

#[cfg(feature = "mpi")]
impl Alarm {
    pub fn after(delay: Duration, ring: fn()) -> Self {
        let (ours, theirs) = Mailbox::pair();
        let _ = spawn(Box::new(move || theirs.take_within(delay).unwrap_or_else(ring)));
        Self(ours)
    }
}

#[cfg(feature = "mpi")]
impl Drop for Alarm {
    fn drop(&mut self) {
        self.0.put(());
    }
}
