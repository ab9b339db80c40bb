//! `mpiscope completions`

use crate::output::Output;

/// Print a completion script for a shell
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  source <(mpiscope completions bash)
  mpiscope completions fish -o ~/.config/fish/completions/mpiscope.fish")]
pub struct CompletionsArgs {
    shell: clap_complete::Shell,
    #[command(flatten)]
    output: Output,
}

impl CompletionsArgs {
    pub fn run(self, mut whole: clap::Command) -> anyhow::Result<()> {
        // clap_complete panics if a write fails, so it gets a buffer.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut whole, "mpiscope", &mut script);
        self.output.write(|out| out.write_all(&script))
    }
}
