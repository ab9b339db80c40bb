//! The bytes of a saved profile: a header, and a payload in one of the format's versions.
//! `docs/formats.md` describes them.

mod code;
mod error;
mod file;
mod header;
mod v1;
mod v2;

pub use error::{FormatError, Unsavable, VERSION};
pub use file::{decode, decode_current, encode, encode_unchecked};
pub use header::{HEADER_BYTES, Header, seal};
