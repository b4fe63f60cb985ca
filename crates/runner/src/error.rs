//! The ways in which a run can end early.

use stickbreak_input::BadInput;

/// Why a fit or a study gave no result.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A mistake in a config or a data file.
    #[error("{0}")]
    Input(Box<BadInput>),
    /// A file could not be read or written.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// Sound input could not be fitted, for this reason.
    #[error("{0}")]
    Failed(String),
    /// The [`crate::Watcher`] asked to stop.
    #[error("interrupted")]
    Interrupted,
}

impl From<BadInput> for Error {
    fn from(error: BadInput) -> Self {
        Self::Input(Box::new(error))
    }
}
