//! From a config to a checked plan, to chains and replicates on rayon, to stored results.

mod error;
mod estimation;
pub mod fit;
mod folder;
mod method;
mod sampling;
pub mod study;
mod watcher;

pub use error::Error;
pub use estimation::{Estimate, Fitted, LevelFit};
pub use folder::{Kind, read_run};
pub use method::Method;
pub use watcher::{Unwatched, Watcher};

/// For a config that names none.
pub const DEFAULT_SEED: u64 = 1;
