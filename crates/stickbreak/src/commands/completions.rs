use clap::{Args, Command};
use clap_complete::Shell;
use stickbreak::Error;

use crate::terminal::print_with;

/// Print a script that makes a shell complete stickbreak's commands and flags
#[derive(Args)]
#[command(after_help = "Example: stickbreak completions bash > ~/.local/share/bash-completion/completions/stickbreak")]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self, mut command: Command) -> Result<(), Error> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "stickbreak", &mut script);
        Ok(print_with(|out| out.write_all(&script))?)
    }
}
