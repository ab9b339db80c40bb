//! A thread of our own. It uses pthreads, as `std::thread` may panic in an exit handler, where
//! thread-locals are gone.

use std::{ffi::c_void, mem::MaybeUninit, ptr};

use super::masks;

/// Starts a thread that takes no signal, and says whether that worked.
pub fn spawn(run: fn()) -> bool {
    extern "C" fn start(run: *mut c_void) -> *mut c_void {
        // SAFETY: the name is a C string of less than 16 bytes.
        #[cfg(target_os = "linux")]
        unsafe {
            libc::pthread_setname_np(libc::pthread_self(), c"mpiscope".as_ptr())
        };
        // SAFETY: `spawn` has passed a `fn()`.
        let run = unsafe { std::mem::transmute::<*mut c_void, fn()>(run) };
        run();
        ptr::null_mut()
    }
    let mut id = MaybeUninit::uninit();
    // SAFETY: the ID is read only once it has been written.
    masks::with_all_blocked(|| unsafe {
        libc::pthread_create(id.as_mut_ptr(), ptr::null(), start, run as *mut c_void) == 0
            && libc::pthread_detach(id.assume_init()) == 0
    })
}
