use mpiscope::{instrument_mpi, region};

#[region]
const fn constant() {}

#[region]
struct NotAFunction;

#[region(name = "all")]
impl NotAFunction {}

#[instrument_mpi(Send)]
impl NotAFunction {}

trait Solver {
    #[region]
    fn solve(&self);
}

#[region("all")]
mod named {}

#[region]
async fn infers_nothing(k: usize) -> impl Fn(&[f64]) -> usize {
    std::future::ready(()).await;
    thread_local!(static UNKNOWN_MACRO: () = ());
    move |values| values.len() * k
}

fn main() {
    constant();
}
