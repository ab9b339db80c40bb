//! How a value crosses between ranks.
//!
//! Values are copied field by field, never cast. So padding is never sent, MPI's buffers need no
//! alignment, and no bytes can make an invalid value.

use std::{array, marker::PhantomData, mem};

/// A value that travels as a fixed number of bytes.
///
/// Numbers, `bool`, `PhantomData`, and arrays, options and tuples of such values have it.
/// `#[derive(Wire)]` gives it to a struct. A faulty implementation can panic, but not break memory
/// safety.
#[diagnostic::on_unimplemented(
    note = "for a struct of your own, use `#[derive(Clone, Copy, mpiscope::reduction::Wire)]`"
)]
pub trait Wire: Copy + Send + 'static {
    /// How many bytes each value takes.
    const BYTES: usize;

    /// Fills the first [`Self::BYTES`] bytes of `out`, and moves it past them.
    fn write(&self, out: &mut &mut [u8]);

    /// Reads what [`Self::write`] wrote, and moves `bytes` past it.
    fn read(bytes: &mut &[u8]) -> Self;
}

/// Implements [`Wire`](crate::reduction::Wire) for a struct, given all its fields.
/// `#[derive(Wire)]` does the same without the list.
///
/// ```
/// # use mpiscope_core as mpiscope;
/// #[derive(Clone, Copy)]
/// struct Residual {
///     norm: f64,
///     converged: bool,
/// }
///
/// mpiscope::impl_wire!(Residual { norm: f64, converged: bool });
/// ```
#[macro_export]
macro_rules! impl_wire {
    ($name:ty { $($field:tt: $kind:ty),+ $(,)? }) => {
        impl $crate::reduction::Wire for $name {
            const BYTES: usize = 0 $(+ <$kind as $crate::reduction::Wire>::BYTES)+;

            fn write(&self, out: &mut &mut [u8]) {
                $(<$kind as $crate::reduction::Wire>::write(&self.$field, out);)+
            }

            fn read(bytes: &mut &[u8]) -> Self {
                Self { $($field: <$kind as $crate::reduction::Wire>::read(bytes)),+ }
            }
        }
    };
}

#[inline]
fn advance<'a>(out: &mut &'a mut [u8], bytes: usize) -> &'a mut [u8] {
    let (passed, rest) = mem::take(out).split_at_mut(bytes);
    *out = rest;
    passed
}

macro_rules! numbers {
    ($($number:ty)*) => {$(
        impl Wire for $number {
            const BYTES: usize = size_of::<Self>();

            #[inline]
            fn write(&self, out: &mut &mut [u8]) {
                advance(out, Self::BYTES).copy_from_slice(&self.to_le_bytes());
            }

            #[inline]
            fn read(bytes: &mut &[u8]) -> Self {
                let own;
                (own, *bytes) = bytes.split_at(Self::BYTES);
                Self::from_le_bytes(array::from_fn(|at| own[at]))
            }
        }
    )*};
}
numbers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64);

impl Wire for bool {
    const BYTES: usize = 1;

    fn write(&self, out: &mut &mut [u8]) {
        u8::from(*self).write(out);
    }

    fn read(bytes: &mut &[u8]) -> Self {
        u8::read(bytes) != 0
    }
}

impl<T: Send + ?Sized + 'static> Wire for PhantomData<T> {
    const BYTES: usize = 0;

    fn write(&self, _: &mut &mut [u8]) {}

    fn read(_: &mut &[u8]) -> Self {
        Self
    }
}

impl<T: Wire, const N: usize> Wire for [T; N] {
    const BYTES: usize = N * T::BYTES;

    fn write(&self, out: &mut &mut [u8]) {
        self.iter().for_each(|element| element.write(out));
    }

    fn read(bytes: &mut &[u8]) -> Self {
        array::from_fn(|_| T::read(bytes))
    }
}

impl<T: Wire> Wire for Option<T> {
    const BYTES: usize = 1 + T::BYTES;

    fn write(&self, out: &mut &mut [u8]) {
        self.is_some().write(out);
        match self {
            Some(value) => value.write(out),
            None => advance(out, T::BYTES).fill(0),
        }
    }

    fn read(bytes: &mut &[u8]) -> Self {
        if bool::read(bytes) {
            return Some(T::read(bytes));
        }
        *bytes = &bytes[T::BYTES..];
        None
    }
}

macro_rules! tuples {
    ($(($($part:ident $at:tt)+))*) => {$(
        impl<$($part: Wire),+> Wire for ($($part,)+) {
            const BYTES: usize = 0 $(+ $part::BYTES)+;

            fn write(&self, out: &mut &mut [u8]) {
                $(self.$at.write(out);)+
            }

            fn read(bytes: &mut &[u8]) -> Self {
                ($($part::read(bytes),)+)
            }
        }
    )*};
}
tuples! {
    (A 0)
    (A 0 B 1)
    (A 0 B 1 C 2)
    (A 0 B 1 C 2 D 3)
    (A 0 B 1 C 2 D 3 E 4)
    (A 0 B 1 C 2 D 3 E 4 F 5)
}
