//! Format version 1, which is only read. Every fn here is `#[inline]`, so that only a program that
//! opens saved profiles compiles it.

mod convert;
mod types;

pub use convert::read;
