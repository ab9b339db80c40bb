//! Lets measurements tell the calls of one path apart.
//!
//! A path has counters of its own for each combination of values that its attributes have had. So
//! a call is booked only once, and the figures by attribute add up to the path's by construction.
//! What a value stands for is the measurement's affair.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const COUNT: usize = 2;
const UNSET: u32 = u32::MAX;

/// An index below [`COUNT`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Attribute(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct AttributeValues([u32; COUNT]);

impl AttributeValues {
    pub const NONE: Self = Self([UNSET; COUNT]);

    pub fn with(mut self, attribute: Attribute, value: u32) -> Self {
        self.0[attribute.0] = value;
        self
    }
}

/// Those of one set of counters. A value never changes once it is set.
#[derive(Debug)]
pub(crate) struct Attributes([AtomicU32; COUNT]);

impl Attributes {
    pub fn new(values: AttributeValues) -> Self {
        Self(values.0.map(AtomicU32::new))
    }

    pub fn values(&self) -> AttributeValues {
        AttributeValues(self.0.each_ref().map(|value| value.load(Relaxed)))
    }

    pub fn get(&self, attribute: Attribute) -> Option<u32> {
        Some(self.0[attribute.0].load(Relaxed)).filter(|&value| value != UNSET)
    }

    #[inline]
    pub fn has(&self, attribute: Attribute, value: u32) -> bool {
        self.0[attribute.0].load(Relaxed) == value
    }

    /// Sets the value, unless there is one. Says whether it did.
    pub fn claim(&self, attribute: Attribute, value: u32) -> bool {
        let is_free = self.has(attribute, UNSET);
        if is_free {
            self.0[attribute.0].store(value, Relaxed);
        }
        is_free
    }
}
