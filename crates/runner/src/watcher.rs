//! How a long computation reports its progress and learns that it should stop.

use crate::Error;

/// Hears of progress, and may stop the work. Any thread may call it.
pub trait Watcher: Sync {
    /// A stage of `steps` steps begins.
    fn begin(&self, _stage: &str, _steps: usize) {}

    /// That many more steps are done.
    fn advance(&self, _steps: usize) {}

    /// A line for the user.
    fn note(&self, _message: &str) {}

    /// Asked every few milliseconds.
    fn should_stop(&self) -> bool {
        false
    }

    /// [`Error::Interrupted`] if the work should stop.
    fn check(&self) -> Result<(), Error> {
        if self.should_stop() { Err(Error::Interrupted) } else { Ok(()) }
    }
}

/// Shows nothing, and never stops.
pub struct Unwatched;

impl Watcher for Unwatched {}
