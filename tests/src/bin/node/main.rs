//! `node --node-case CASE ODD_RANK` runs one of the cases about threads, cores and memory.

mod cases;

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    cases::run(&arguments[2], arguments[3].parse().unwrap());
}
