//! An assertion that ends the whole job.

use crate::{ffi::abort::abort_job, sys::catch_panic};

/// Like `assert!`, but a failure aborts the whole job, so no other rank is left waiting.
///
/// It prints the rank, the file and line, and the open regions; the rank saves its profile, and the
/// job exits with code 101. It is not collective, and it is checked in every build and setting.
///
/// ```
/// let residual = 0.5_f64;
/// mpiscope::mpi_assert!(residual.is_finite());
/// mpiscope::mpi_assert!(residual < 1.0, "the residual grew to {residual}");
/// ```
#[macro_export]
macro_rules! mpi_assert {
    ($condition:expr $(,)?) => {
        if !$condition {
            $crate::__private::assertion_failed(::core::stringify!($condition), ::core::option::Option::None)
        }
    };
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            $crate::__private::assertion_failed(
                ::core::stringify!($condition),
                ::core::option::Option::Some(::core::format_args!($($message)+)),
            )
        }
    };
}

/// What a failed [`mpi_assert!`] calls.
#[cold]
#[track_caller]
pub fn assertion_failed(condition: &str, message: Option<std::fmt::Arguments>) -> ! {
    let place = std::panic::Location::caller();
    // The user's `Display` may panic, and the job must still end.
    let message = message.and_then(|message| catch_panic(|| format!(": {message}")));
    let (file, line, message) = (place.file(), place.line(), message.unwrap_or_default());
    abort_job(format_args!("assertion `{condition}` failed at {file}:{line}{message}"))
}
