//! How a long computation reports its progress and learns that it should stop.

use crate::Error;

/// Hears of progress, and may stop the work. Any thread may call it.
pub trait Watcher: Sync {
    /// A stage of `steps` steps begins.
    fn begin(&self, _stage: &str, _steps: usize) {}

    fn advance(&self, _steps: usize) {}

    fn note(&self, _message: &str) {}

    fn should_stop(&self) -> bool {
        false
    }

    fn check(&self) -> Result<(), Error> {
        if self.should_stop() { Err(Error::Interrupted) } else { Ok(()) }
    }
}

/// Shows nothing, and never stops.
pub struct Unwatched;

impl Watcher for Unwatched {}
