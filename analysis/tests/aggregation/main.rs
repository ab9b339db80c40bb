//! Everything that combines ranks: merged profiles, queries and reductions.

mod jobs;
mod merge;
mod query;
mod reduction;
