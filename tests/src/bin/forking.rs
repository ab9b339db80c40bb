//! A program with one thread, which forks again and again. Its allocator, like UCX's hooks, has a lock
//! that no fork handler looks after, and takes it also when a thread ends.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    ffi::c_void,
    ptr,
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

struct Locking;

#[global_allocator]
static ALLOCATOR: Locking = Locking;
static HOLDERS: AtomicU32 = AtomicU32::new(0);

fn with_lock<R>(work: impl FnOnce() -> R) -> R {
    HOLDERS.fetch_add(1, SeqCst);
    let result = work();
    HOLDERS.fetch_sub(1, SeqCst);
    result
}

extern "C" fn at_thread_end(_: *mut c_void) {
    with_lock(|| thread::sleep(Duration::from_millis(1)));
}

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Locking {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: passed on from the caller.
        with_lock(|| unsafe { System.alloc(layout) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        static KEY: LazyLock<libc::pthread_key_t> = LazyLock::new(|| {
            let mut key = 0;
            // SAFETY: the pointer is to a live local, and the destructor never unwinds.
            unsafe { libc::pthread_key_create(&mut key, Some(at_thread_end)) };
            key
        });
        // SAFETY: the key's value is never read, and the rest is passed on from the caller.
        with_lock(|| unsafe {
            libc::pthread_setspecific(*KEY, ptr::dangling());
            System.dealloc(block, layout)
        })
    }
}

fn is_locked_in_child() -> bool {
    let mut status = 0;
    // SAFETY: the child only ends, and the pointer is to a live local.
    unsafe {
        match libc::fork() {
            0 => libc::_exit(HOLDERS.load(SeqCst) as i32),
            child => assert_eq!(libc::waitpid(child, &mut status, 0), child),
        }
    }
    status != 0
}

fn main() {
    let _profile = mpiscope::init();
    let locked = (0..300).filter(|_| {
        let _region = mpiscope::scope!("fork");
        is_locked_in_child()
    });
    println!("{} children have a lock that nobody will free", locked.count());
}
