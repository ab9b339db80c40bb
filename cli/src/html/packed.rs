//! Long lists of numbers in under three characters each. `unpack` in `assets/shared/units.js` reads them.
//!
//! The list is base64 of little-endian 16-bit words. A word w above 0 is the value
//! 2^((w - 1) / 1000) - 1, which is right to 0.04%. A 0 is followed by how many values are absent.

use base64::{Engine, engine::general_purpose::STANDARD};

const STEPS_PER_OCTAVE: f32 = 1000.0;

/// Packs values that come with their positions, which must ascend.
pub fn pack(values: impl IntoIterator<Item = (usize, u64)>) -> String {
    let (mut bytes, mut next) = (Vec::new(), 0);
    let mut push = |word: u16| bytes.extend(word.to_le_bytes());
    for (position, value) in values {
        while next < position {
            let absent = u16::try_from(position - next).unwrap_or(u16::MAX);
            push(0);
            push(absent);
            next += usize::from(absent);
        }
        push((STEPS_PER_OCTAVE * (value as f32 + 1.0).log2() + 1.5) as u16);
        next += 1;
    }
    STANDARD.encode(bytes)
}
