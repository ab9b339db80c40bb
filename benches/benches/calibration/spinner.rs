//! Load on the machine.

use std::{
    env,
    process::{Child, Command, Stdio},
};

/// A process that keeps one core busy for as long as this one lives.
pub struct Spinner(Child);

impl Spinner {
    pub fn start() -> Self {
        let mut command = Command::new(env::current_exe().expect("this program's path"));
        Self(command.arg("spin").stdin(Stdio::piped()).spawn().expect("this program starts"))
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        // Waiting closes its stdin.
        let _ = self.0.wait();
    }
}

/// Until stdin closes, which it does however the parent ends.
pub fn spin() -> ! {
    std::thread::spawn(|| {
        loop {
            std::hint::black_box(());
        }
    });
    let _ = std::io::stdin().read_line(&mut String::new());
    std::process::exit(0)
}
