//! `node --node-case CASE ODD_RANK` runs one of the cases about threads, cores and memory, and
//! `node --shape SHAPE ODD_RANK` one of those about time.

mod cases;
mod shapes;

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let run = if arguments[1] == "--shape" { shapes::run } else { cases::run };
    run(&arguments[2], arguments[3].parse().unwrap());
}
