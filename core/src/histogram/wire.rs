//! A histogram as it travels in the rows of a query: its exact extremes, and its V2 encoding.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use super::sparse::Histogram;

impl Serialize for Histogram {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        (self.min().unwrap_or(0), self.max().unwrap_or(0), self.to_v2()).serialize(to)
    }
}

impl<'de> Deserialize<'de> for Histogram {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let (min, max, v2): (u64, u64, Vec<u8>) = Deserialize::deserialize(from)?;
        Self::from_v2(min, max, &v2).map_err(Error::custom)
    }
}
