//! Keeps what our own work does to a thread from reaching the program: a panic, `errno`, and
//! floating-point flags and traps.

use std::{
    any::Any,
    ffi::c_int,
    panic::{AssertUnwindSafe, catch_unwind},
};

/// Runs our own work so that a panic in it can't unwind into the host.
#[inline]
pub fn catch_panic<R>(work: impl FnOnce() -> R) -> Option<R> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

/// For work that is too long to vouch for, such as the report. Recording needs none of this, as it
/// does no floating-point arithmetic.
pub fn shielded<R>(work: impl FnOnce() -> R) -> Option<R> {
    let _as_it_was = ThreadState::set_aside();
    out_of_line(work)
}

/// The compiler would otherwise be free to move arithmetic past the change of environment.
#[inline(never)]
fn out_of_line<R>(work: impl FnOnce() -> R) -> Option<R> {
    catch_panic(work)
}

/// Room for any platform's `fenv_t`.
type FloatEnvironment = [u64; 16];

unsafe extern "C" {
    fn feholdexcept(saved: &mut FloatEnvironment) -> c_int;
    fn fesetenv(saved: &FloatEnvironment) -> c_int;
}

struct ThreadState(errno::Errno, FloatEnvironment);

impl ThreadState {
    /// Turns the traps off.
    fn set_aside() -> Self {
        let mut state = Self(errno::errno(), FloatEnvironment::default());
        // SAFETY: it writes no more than an `fenv_t`.
        unsafe { feholdexcept(&mut state.1) };
        state
    }
}

impl Drop for ThreadState {
    fn drop(&mut self) {
        // SAFETY: it is the environment that this thread had.
        unsafe { fesetenv(&self.1) };
        errno::set_errno(self.0);
    }
}

/// What a panic said, given its payload.
pub fn panic_text(payload: &(dyn Any + Send)) -> &str {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    formatted.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message")
}
