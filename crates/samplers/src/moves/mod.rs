//! Markov moves that know nothing of any one model.

mod learned;
mod near_normal;
mod newton;

pub use learned::Learned;
pub use near_normal::{NearNormal, Scored};
pub use newton::Newton;
