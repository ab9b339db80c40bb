//! Why bytes are not a profile, and why a profile can't become bytes.

/// The version that is written, and the newest that is read.
pub const VERSION: u32 = 2;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    #[error("the file is empty")]
    Empty,
    #[error("not an mpiscope profile")]
    Foreign,
    #[error(
        "saved in format version {0} by a newer mpiscope; this one reads up to version {VERSION}"
    )]
    Newer(u32),
    #[error("the file is cut short: it has {found} of {declared} bytes")]
    Cut { found: u64, declared: u64 },
    #[error("the file declares {0} bytes of data, and the limit is 2 GiB")]
    TooLarge(u64),
    #[error("the file is corrupt: {0}")]
    Corrupt(&'static str),
}

/// The reader would refuse the profile, for this reason.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("it could not be read again, as {0}")]
pub struct Unsavable(pub &'static str);
