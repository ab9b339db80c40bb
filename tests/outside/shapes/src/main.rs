//! Calls each fn of each `table` once, and prints its result and what it dropped, in order.
//!
//! With the feature `annotated`, each must be one call of a region, unless its name says `untimed`.

#![warn(clippy::pedantic, clippy::nursery, clippy::unreachable, clippy::allow_attributes)]
#![warn(let_underscore_drop, unused_qualifications, unused_results, rust_2024_compatibility)]

#[macro_use]
mod support;

mod async_fns;
mod from_macros;
mod futures;
mod methods;
mod other_attributes;
mod sync_fns;
mod warnings;

fn main() {
    let _profile = mpiscope::init();
    sync_fns::run();
    methods::run();
    async_fns::run();
    futures::run();
    from_macros::run();
    other_attributes::run();
    warnings::run();
}
