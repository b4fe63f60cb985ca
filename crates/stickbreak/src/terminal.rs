//! Results to standard output; progress and warnings to standard error; signals and time limits.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM};
use stickbreak::Watcher;
use stickbreak::report::printable;

static SIGNALLED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub fn say(message: &str) {
    // With standard error gone there is nobody left to tell.
    writeln!(io::stderr(), "{}", printable(message)).ok();
}

/// A reader that has seen enough, such as `head`, is no error.
pub fn print_with(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other,
    }
}

pub fn print(text: &str) -> io::Result<()> {
    print_with(|out| out.write_all(text.as_bytes()))
}

/// Makes Ctrl-C and SIGTERM a request to save and stop. A second Ctrl-C ends the program at once.
pub fn stop_gently() -> io::Result<()> {
    signal_hook::flag::register_conditional_shutdown(SIGINT, 130, SIGNALLED.clone())?;
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, SIGNALLED.clone())?;
    }
    Ok(())
}

pub fn was_signalled() -> bool {
    SIGNALLED.load(Ordering::Relaxed)
}

/// A progress bar, which shows only on a terminal.
pub struct Terminal {
    bar: ProgressBar,
    deadline: Option<Instant>,
}

impl Terminal {
    pub fn new(time_limit: Option<Duration>) -> Self {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {human_pos}/{human_len}, {eta} left")
            .expect("the template is valid");
        let bar = ProgressBar::no_length().with_style(style).with_finish(indicatif::ProgressFinish::AndClear);
        Self { bar, deadline: time_limit.and_then(|limit| Instant::now().checked_add(limit)) }
    }
}

impl Watcher for Terminal {
    fn begin(&self, stage: &str, steps: usize) {
        self.bar.set_length(steps as u64);
        self.bar.set_message(stage.to_owned());
        self.bar.reset();
    }

    fn advance(&self, steps: usize) {
        self.bar.inc(steps as u64);
    }

    fn note(&self, message: &str) {
        self.bar.suspend(|| say(message));
    }

    fn should_stop(&self) -> bool {
        was_signalled() || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }
}
