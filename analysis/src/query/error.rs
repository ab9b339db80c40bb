//! Why a query has no answer.

/// Why a query has no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum QueryError {
    /// The query asks for something that has no meaning.
    #[error("{0}")]
    Invalid(String),
    /// A merged profile no longer holds the detail that the query needs.
    #[error("this profile can't give {asked}: {reason}")]
    NotKept {
        /// The column, key or filter.
        asked: String,
        /// What the profile keeps in its place.
        reason: String,
    },
}

/// The choice with this name, or an error that lists them all.
#[inline]
pub(super) fn by_name<T: Copy>(
    name: &str,
    kind: &str,
    choices: &[T],
    name_of: impl Fn(T) -> &'static str,
) -> Result<T, QueryError> {
    choices.iter().copied().find(|&choice| name_of(choice) == name).ok_or_else(|| {
        let names: Vec<&str> = choices.iter().map(|&choice| name_of(choice)).collect();
        QueryError::Invalid(format!("{name:?} is not a {kind}: choose from {}", names.join(", ")))
    })
}
