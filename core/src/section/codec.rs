//! The values that sections are made of. Numbers, flags and text are as postcard writes them.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{
    function::AnyFunction,
    profile::{Module, Stack},
};

pub(crate) const MALFORMED: &str = "its data is malformed";

#[derive(Default)]
pub struct SectionWriter {
    pub file: Vec<u8>,
    /// Those that have been written, ascending by ID.
    pub functions: Vec<AnyFunction>,
    // The numbers of the values that are saved only once.
    pub texts: FxHashMap<Arc<str>, usize>,
    pub modules: FxHashMap<Arc<Module>, usize>,
    pub stacks: FxHashMap<Stack, usize>,
}

/// After a fault it gives default values, so only the end of a section has to check.
#[derive(Default)]
pub struct SectionReader<'a> {
    pub rest: &'a [u8],
    pub fault: Option<&'static str>,
    /// Those that the file names, ascending by ID.
    pub functions: Vec<AnyFunction>,
    // The values that are saved only once, by their numbers.
    pub texts: Vec<Arc<str>>,
    pub modules: Vec<Arc<Module>>,
    pub stacks: Vec<Stack>,
}

impl SectionWriter {
    #[inline(never)]
    pub fn plain<T: Serialize + ?Sized>(&mut self, value: &T) {
        // Writing to memory fails only for sequences of unknown length.
        let _ = postcard::to_io(value, &mut self.file);
    }

    pub fn put<T: Saved>(&mut self, value: &T) {
        value.write(self);
    }

    pub fn length(&mut self, length: usize) {
        self.plain(&(length as u64));
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.length(bytes.len());
        self.file.extend_from_slice(bytes);
    }

    pub fn list<T: Saved>(&mut self, entries: &[T]) {
        self.length(entries.len());
        entries.iter().for_each(|entry| entry.write(self));
    }
}

impl<'a> SectionReader<'a> {
    #[inline(never)]
    pub fn plain<T: Deserialize<'a> + Default>(&mut self) -> T {
        let Ok((value, rest)) = postcard::take_from_bytes(self.rest) else {
            return self.fail(MALFORMED);
        };
        self.rest = rest;
        value
    }

    pub fn take<T: Saved>(&mut self) -> T {
        T::read(self)
    }

    pub fn fail<T: Default>(&mut self, fault: &'static str) -> T {
        self.fault.get_or_insert(fault);
        self.rest = &[];
        T::default()
    }
}

/// A value with a place in a section.
pub trait Saved: Sized {
    fn write(&self, out: &mut SectionWriter);

    fn read(input: &mut SectionReader) -> Self;
}

macro_rules! plain_values {
    ($($kind:ty)*) => {$(
        impl Saved for $kind {
            fn write(&self, out: &mut SectionWriter) {
                out.plain(self);
            }

            fn read(input: &mut SectionReader) -> Self {
                input.plain()
            }
        }
    )*};
}
plain_values!(bool u8 u16 u32 u64 u128 i32 String);

impl<T: Saved> Saved for Option<T> {
    fn write(&self, out: &mut SectionWriter) {
        out.put(&self.is_some());
        self.iter().for_each(|value| out.put(value));
    }

    fn read(input: &mut SectionReader) -> Self {
        input.take::<bool>().then(|| input.take())
    }
}

impl<T: Saved, U: Saved> Saved for (T, U) {
    fn write(&self, out: &mut SectionWriter) {
        out.put(&self.0);
        out.put(&self.1);
    }

    fn read(input: &mut SectionReader) -> Self {
        (input.take(), input.take())
    }
}

impl<T: Saved> Saved for Vec<T> {
    fn write(&self, out: &mut SectionWriter) {
        out.list(self);
    }

    /// A declared length reserves nothing that the bytes left couldn't plausibly fill.
    fn read(input: &mut SectionReader) -> Self {
        const MOST_GROWTH: usize = 16;
        let length = input.take::<u64>();
        let plausible = MOST_GROWTH * input.rest.len() / size_of::<T>();
        let mut entries = Vec::with_capacity(length.min(plausible as u64) as usize);
        while (entries.len() as u64) < length && input.fault.is_none() {
            entries.push(input.take());
        }
        entries
    }
}

/// Saves these fields, in this order.
///
/// A field that is added to one of these types fails to compile here: it needs a section of its own.
macro_rules! field_order {
    ($($kind:ty { $($field:tt)* } $(without $($elsewhere:ident)+)?),* $(,)?) => {$(
        impl $crate::section::Saved for $kind {
            #[inline(never)]
            fn write(&self, out: &mut $crate::section::SectionWriter) {
                $(out.put(&self.$field);)*
            }

            #[inline(never)]
            fn read(input: &mut $crate::section::SectionReader) -> Self {
                Self { $($field: input.take(),)* $($($elsewhere: Default::default(),)+)? }
            }
        }
    )*};
}
pub(crate) use field_order;

/// Each variant's byte. The first variant stands in for a byte that names none.
macro_rules! variant_codes {
    ($($kind:ty { $first:ident = 0 $(, $variant:ident = $code:literal)* })*) => {$(
        impl $crate::section::Saved for $kind {
            fn write(&self, out: &mut $crate::section::SectionWriter) {
                out.put::<u8>(&match self {
                    Self::$first => 0,
                    $(Self::$variant => $code,)*
                });
            }

            fn read(input: &mut $crate::section::SectionReader) -> Self {
                match input.take::<u8>() {
                    0 => {}
                    $($code => return Self::$variant,)*
                    _ => input.fail($crate::section::MALFORMED),
                }
                Self::$first
            }
        }
    )*};
}
pub(crate) use variant_codes;
