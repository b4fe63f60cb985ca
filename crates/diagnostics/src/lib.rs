//! Diagnostics of Markov chains, as pure functions of their draws.
//!
//! The definitions are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), as R's
//! posterior package computes them. `None` means that a quantity is undefined for these draws.

mod mixing;
mod psis;
mod ranks;
mod summary;

pub use psis::{LeaveOneOut, leave_one_out};
pub use summary::{Summary, summarise};
