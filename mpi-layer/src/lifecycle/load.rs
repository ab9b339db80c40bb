//! What happens as we are loaded, before the program's first line.

use crate::sys::shielded;

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = at_load;

extern "C" fn at_load() {
    shielded(|| {
        #[cfg(all(feature = "mpi", wraps_libc))]
        crate::sys::sanitizer::step_aside();
        #[cfg(wraps_libc)]
        crate::sys::signals::look_up();
        #[cfg(sees_departures)]
        crate::sys::departures::look_up();
        #[cfg(intercepts)]
        crate::wrappers::look_up();
        #[cfg(feature = "mpi")]
        super::exports::look_up();
        // That first line may be `call mpi_init`.
        #[cfg(feature = "mpi")]
        super::fortran::redirect_bindings();
        // SAFETY: it only clears the error of a failed look-up, which the program must not find.
        unsafe { libc::dlerror() };
    });
}
