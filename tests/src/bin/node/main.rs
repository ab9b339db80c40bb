//! `node --node-case CASE ODD_RANK` runs one of the cases about threads, cores and memory, and
//! `node --shape SHAPE ODD_RANK` one of those about time. `node --traced PROGRAM` runs one to trace.

mod cases;
mod shapes;
mod traced;

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    if arguments[1] == "--traced" {
        return traced::run(&arguments[2], false);
    }
    let run = if arguments[1] == "--shape" { shapes::run } else { cases::run };
    run(&arguments[2], arguments[3].parse().unwrap());
}
