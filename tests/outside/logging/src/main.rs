//! Logs the same lines with the argument `profiled` and without it.

struct Printer;

impl log::Log for Printer {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.target() != "silenced"
    }

    fn log(&self, record: &log::Record) {
        println!("{} {} {:?}: {}", record.level(), record.target(), record.line(), record.args());
    }

    fn flush(&self) {}
}

fn main() {
    let _profile = std::env::args().any(|word| word == "profiled").then(mpiscope::init);
    log::set_logger(&Printer).expect("the first logger");
    log::set_max_level(log::LevelFilter::Debug);
    let _solve = mpiscope::scope!("solve");
    log::info!("through log");
    tracing::debug!(step = 3, kind = "cg", "through tracing");
    tracing::trace!("below the logger's level");
    tracing::error!(target: "silenced", "refused by the logger");
}
