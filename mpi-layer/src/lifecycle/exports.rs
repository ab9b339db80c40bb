//! The wrappers of `MPI_Init`, `MPI_Init_thread`, `MPI_Finalize`, `MPI_Abort`, and those others that
//! are written by hand.

use std::{
    ffi::{c_char, c_int, c_void},
    hint::black_box,
    mem::transmute,
};

use mpi::ffi::{MPI_Comm, PMPI_Abort, PMPI_Finalize, PMPI_Init, PMPI_Init_thread};
use mpiscope_core::profile::Ending;

use super::{
    finish::{self, NEXT_INIT, NEXT_INIT_THREAD},
    start,
};
use crate::{checkpoint::checkpoints, sys::next::NextDefinition};

/// Refers to every wrapper, so that the linker keeps those too that only other libraries call.
pub fn keep_linked() {
    black_box([
        MPI_Init as *const (),
        MPI_Init_thread as *const (),
        MPI_Finalize as *const (),
        MPI_Abort as *const (),
    ]);
    #[cfg(intercepts)]
    black_box((
        MPI_Pcontrol as *const (),
        MPI_Comm_create_keyval as *const (),
        MPI_Keyval_create as *const (),
        crate::wrappers::ADDRESSES,
    ));
    #[cfg(has_sessions)]
    black_box([MPI_Session_init as *const (), MPI_Session_finalize as *const ()]);
}

macro_rules! next_definitions {
    ($($(#[$only:meta])? $next:ident $name:literal;)*) => {
        $($(#[$only])? static $next: NextDefinition = NextDefinition::new($name);)*

        #[cfg(all(target_os = "linux", not(feature = "off")))]
        pub fn look_up() {
            for next in [&NEXT_INIT, &NEXT_INIT_THREAD, $($(#[$only])? &$next),*] {
                next.look_up();
            }
        }
    };
}

next_definitions! {
    FINALIZE c"MPI_Finalize";
    ABORT c"MPI_Abort";
    #[cfg(intercepts)] PCONTROL c"MPI_Pcontrol";
    #[cfg(intercepts)] COMM_CREATE_KEYVAL c"MPI_Comm_create_keyval";
    #[cfg(intercepts)] KEYVAL_CREATE c"MPI_Keyval_create";
    #[cfg(has_sessions)] SESSION_INIT c"MPI_Session_init";
    #[cfg(has_sessions)] SESSION_FINALIZE c"MPI_Session_finalize";
}

/// Calls the next definition of a function with the caller's arguments.
macro_rules! forward {
    ($next:ident, $pmpi:path, $type:ty, $($argument:expr),*) => {{
        let _: $type = $pmpi;
        // SAFETY: the line above holds the type against the header, and the arguments are the caller's.
        unsafe { transmute::<*mut c_void, $type>($next.address($pmpi as *mut c_void))($($argument),*) }
    }};
}

type Arguments = *mut *mut *mut c_char;

#[unsafe(no_mangle)]
unsafe extern "C" fn MPI_Init(argc: *mut c_int, argv: Arguments) -> c_int {
    type Init = unsafe extern "C" fn(*mut c_int, Arguments) -> c_int;
    start::around(&|| forward!(NEXT_INIT, PMPI_Init, Init, argc, argv))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn MPI_Init_thread(
    argc: *mut c_int,
    argv: Arguments,
    required: c_int,
    provided: *mut c_int,
) -> c_int {
    type Init = unsafe extern "C" fn(*mut c_int, Arguments, c_int, *mut c_int) -> c_int;
    start::around(&|| {
        forward!(NEXT_INIT_THREAD, PMPI_Init_thread, Init, argc, argv, required, provided)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn MPI_Finalize() -> c_int {
    finish::around(&|| forward!(FINALIZE, PMPI_Finalize, unsafe extern "C" fn() -> c_int,))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn MPI_Abort(comm: MPI_Comm, code: c_int) -> c_int {
    checkpoints().save_dying(Ending::Abort, Some(code));
    forward!(ABORT, PMPI_Abort, unsafe extern "C" fn(MPI_Comm, c_int) -> c_int, comm, code)
}

#[cfg(has_sessions)]
#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn MPI_Session_init(
    info: mpi::ffi::MPI_Info,
    errhandler: mpi::ffi::MPI_Errhandler,
    session: *mut mpi::ffi::MPI_Session,
) -> c_int {
    use mpi::ffi::{MPI_Errhandler, MPI_Info, MPI_Session, PMPI_Session_init};
    type Init = unsafe extern "C" fn(MPI_Info, MPI_Errhandler, *mut MPI_Session) -> c_int;
    let anchor = &crate::sys::unwind::Anchor::here();
    let call = || forward!(SESSION_INIT, PMPI_Session_init, Init, info, errhandler, session);
    let timed = || {
        crate::wrappers::timed(mpiscope_core::function::MpiFunction::Session_init, anchor, &call)
    };
    // SAFETY: the handle is the caller's.
    unsafe { start::around_session(&timed, session) }
}

#[cfg(has_sessions)]
#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn MPI_Session_finalize(session: *mut mpi::ffi::MPI_Session) -> c_int {
    type Finalize = unsafe extern "C" fn(*mut mpi::ffi::MPI_Session) -> c_int;
    let anchor = &crate::sys::unwind::Anchor::here();
    // SAFETY: the handle is the caller's.
    unsafe { session.as_ref() }.inspect(|&&session| crate::ffi::sessions::note_ending(session));
    let call = || forward!(SESSION_FINALIZE, mpi::ffi::PMPI_Session_finalize, Finalize, session);
    crate::wrappers::timed(mpiscope_core::function::MpiFunction::Session_finalize, anchor, &call)
}

/// Stable Rust can't define a variadic function. Where the first extra arguments travel in
/// registers, as on Linux, two more parameters pass on what tools such as IPM expect after `level`.
#[cfg(intercepts)]
#[unsafe(no_mangle)]
unsafe extern "C" fn MPI_Pcontrol(level: c_int, first: usize, second: usize) -> c_int {
    if crate::state::phase::Phase::Parallel.is_current() {
        match level {
            0 => mpiscope_core::run::pause(),
            1 => mpiscope_core::run::resume(),
            _ => {}
        }
    }
    type Pcontrol = unsafe extern "C" fn(c_int, ...) -> c_int;
    forward!(PCONTROL, mpi::ffi::PMPI_Pcontrol, Pcontrol, level, first, second)
}

/// Defines a function that makes a key for attributes of communicators.
#[cfg(intercepts)]
macro_rules! key_maker {
    ($function:ident, $next:ident, $pmpi:ident, $id:ident) => {
        #[unsafe(no_mangle)]
        #[inline(never)]
        #[allow(deprecated)]
        unsafe extern "C" fn $function(
            copy: mpi::ffi::MPI_Comm_copy_attr_function,
            delete: mpi::ffi::MPI_Comm_delete_attr_function,
            key: *mut c_int,
            state: *mut c_void,
        ) -> c_int {
            use mpi::ffi::{
                MPI_Comm_copy_attr_function as Copy, MPI_Comm_delete_attr_function as Delete,
            };
            type Make = unsafe extern "C" fn(Copy, Delete, *mut c_int, *mut c_void) -> c_int;
            let anchor = &crate::sys::unwind::Anchor::here();
            let make = |delete| {
                let call = || forward!($next, mpi::ffi::$pmpi, Make, copy, delete, key, state);
                crate::wrappers::timed(mpiscope_core::function::MpiFunction::$id, anchor, &call)
            };
            // SAFETY: the key is the caller's.
            unsafe { super::callbacks::make_key(delete, key, &make) }
        }
    };
}

#[cfg(intercepts)]
key_maker!(MPI_Comm_create_keyval, COMM_CREATE_KEYVAL, PMPI_Comm_create_keyval, Comm_create_keyval);
#[cfg(intercepts)]
key_maker!(MPI_Keyval_create, KEYVAL_CREATE, PMPI_Keyval_create, Keyval_create);
