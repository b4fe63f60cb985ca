//! The ways in which a run can end early.

use stickbreak_input::BadInput;

/// Why a fit or a study gave no result.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Input(Box<BadInput>),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("{0}")]
    Failed(String),
    #[error("interrupted")]
    Interrupted,
}

impl From<BadInput> for Error {
    fn from(error: BadInput) -> Self {
        Self::Input(Box::new(error))
    }
}
