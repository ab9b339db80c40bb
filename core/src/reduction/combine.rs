//! What a reduction is.

use super::wire::Wire;

/// An associative way to combine two values of one type.
///
/// ```
/// # use mpiscope_core::reduction::Reduction;
/// /// The smallest interval that holds every rank's.
/// struct Hull;
///
/// impl Reduction for Hull {
///     type Value = (f64, f64);
///     const COMMUTES: bool = true;
///
///     fn combine(left: (f64, f64), right: (f64, f64)) -> (f64, f64) {
///         (left.0.min(right.0), left.1.max(right.1))
///     }
/// }
///
/// assert_eq!(Hull::combine((0.0, 1.0), (3.0, 4.0)), (0.0, 4.0));
/// ```
pub trait Reduction: 'static {
    /// What each rank contributes.
    type Value: Wire;

    /// Whether the operands may be swapped. If not, ranks combine in rank order.
    const COMMUTES: bool;

    /// Combines the value of lower ranks, `left`, with that of higher ones.
    ///
    /// MPI may call it on any thread. It must not call MPI, and a panic in it aborts the job.
    fn combine(left: Self::Value, right: Self::Value) -> Self::Value;
}
