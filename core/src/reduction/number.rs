//! Sums and extremes of numbers.

use std::{array, cmp, marker::PhantomData};

use sealed::Arithmetic;

use super::{combine::Reduction, wire::Wire};

mod sealed {
    pub trait Arithmetic {
        fn plus(self, other: Self) -> Self;
        fn lesser(self, other: Self) -> Self;
        fn greater(self, other: Self) -> Self;
    }
}

/// An integer, a float, or an array of them, which is reduced element by element.
pub trait Number: Wire + Arithmetic {}

impl<T: Wire + Arithmetic> Number for T {}

/// The sum. Integers wrap around in every build, so the result is exact whenever it fits the type,
/// in whatever order MPI adds. The rounding of floats depends on that order.
#[derive(Debug)]
pub struct Sum<T>(PhantomData<T>);

/// The least value. A NaN on any rank gives NaN, so a solver that diverged can't look converged.
#[derive(Debug)]
pub struct Min<T>(PhantomData<T>);

/// The greatest value. A NaN on any rank gives NaN, so a solver that diverged can't look converged.
#[derive(Debug)]
pub struct Max<T>(PhantomData<T>);

macro_rules! reductions {
    ($($reduction:ident: $operation:ident),*) => {
        $(impl<T: Number> Reduction for $reduction<T> {
            type Value = T;
            const COMMUTES: bool = true;

            fn combine(left: T, right: T) -> T {
                left.$operation(right)
            }
        })*

        impl<T: Arithmetic + Copy, const N: usize> Arithmetic for [T; N] {
            $(fn $operation(self, other: Self) -> Self {
                array::from_fn(|at| self[at].$operation(other[at]))
            })*
        }
    };
}
reductions!(Sum: plus, Min: lesser, Max: greater);

macro_rules! integers {
    ($($integer:ty)*) => {$(
        impl Arithmetic for $integer {
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            fn lesser(self, other: Self) -> Self {
                self.min(other)
            }

            fn greater(self, other: Self) -> Self {
                self.max(other)
            }
        }
    )*};
}
integers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

// `total_cmp` also orders the two zeros, so that all ranks get the same bits.
macro_rules! floats {
    ($($float:ty)*) => {$(
        impl Arithmetic for $float {
            fn plus(self, other: Self) -> Self {
                self + other
            }

            fn lesser(self, other: Self) -> Self {
                let has_nan = self.is_nan() || other.is_nan();
                if has_nan { Self::NAN } else { cmp::min_by(self, other, Self::total_cmp) }
            }

            fn greater(self, other: Self) -> Self {
                -(-self).lesser(-other)
            }
        }
    )*};
}
floats!(f32 f64);
