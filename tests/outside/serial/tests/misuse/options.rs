use mpiscope::{instrument_mpi, region, scope};

#[region(nmae = "solve")]
fn misspelt() {}

#[region(level = 4)]
fn too_high() {}

#[region(level = 1, level = 2)]
fn twice() {}

#[region(name)]
fn no_value() {}

#[instrument_mpi(Send, level = 2)]
fn not_for_operations() {}

#[region("one", name = "two")]
fn named_twice() {}

#[region(skip, level = 2)]
fn half_skipped() {}

fn main() {
    misspelt();
    let _unnamed = scope!();
    let _misspelt = scope!("grid {}", 1, levle = 2);
    let _no_template = scope!(String::new(), 1);
}
