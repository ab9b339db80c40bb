//! Keeps MPI and our own recording out of the instructions that a benchmark counts.

use mpiscope_core::function::MpiFunction;

#[cfg(feature = "bench")]
use super::callgrind::Gap;

/// While it lives, this thread's instructions are not counted. Without the `bench` feature it is
/// nothing at all.
#[must_use]
pub struct Uncounted {
    #[cfg(feature = "bench")]
    _gap: Option<Gap>,
}

impl Uncounted {
    /// For the code that enters or leaves a region.
    #[inline(always)]
    pub fn recording() -> Self {
        Self::start(None)
    }

    #[cfg(intercepts)]
    #[inline(always)]
    pub fn call_of(function: MpiFunction) -> Self {
        Self::start(Some(function))
    }

    #[inline(always)]
    fn start(_function: Option<MpiFunction>) -> Self {
        Self {
            #[cfg(feature = "bench")]
            _gap: Gap::if_counting(_function),
        }
    }
}

/// [`Uncounted`] for the guards of annotations. It gives the function that ends the gap.
pub extern "C" fn stop_counting() -> Option<extern "C" fn()> {
    #[cfg(feature = "bench")]
    return Gap::if_counting(None).map(Gap::into_closer);
    #[cfg(not(feature = "bench"))]
    None
}
