//! The reductions of `Comm`, as methods of any communicator.

use mpiscope_core::reduction::{Number, Reduction};

use super::comm::AsComm;

/// The reductions of [`Comm`](crate::Comm), on any communicator. rsmpi has the rank, the size and
/// the barrier itself.
///
/// ```
/// use mpiscope::{AllReduce, AsComm};
///
/// fn cells_in_all(world: &impl AsComm, own: usize) -> usize {
///     world.sum(own)
/// }
///
/// assert_eq!(cells_in_all(&mpiscope::Comm::world(), 7), 7);
/// ```
pub trait AllReduce<Version = ()>: AsComm<Version> {
    /// As [`Comm::sum`](crate::Comm::sum).
    fn sum<T: Number>(&self, value: T) -> T {
        self.as_comm().sum(value)
    }

    /// As [`Comm::min`](crate::Comm::min).
    fn min<T: Number>(&self, value: T) -> T {
        self.as_comm().min(value)
    }

    /// As [`Comm::max`](crate::Comm::max).
    fn max<T: Number>(&self, value: T) -> T {
        self.as_comm().max(value)
    }

    /// As [`Comm::all_reduce`](crate::Comm::all_reduce).
    fn all_reduce<R: Reduction>(&self, value: R::Value) -> R::Value {
        self.as_comm().all_reduce::<R>(value)
    }

    /// As [`Comm::all_reduce_each`](crate::Comm::all_reduce_each).
    fn all_reduce_each<R: Reduction>(&self, values: &mut [R::Value]) {
        self.as_comm().all_reduce_each::<R>(values);
    }
}

impl<Version, C: AsComm<Version> + ?Sized> AllReduce<Version> for C {}
