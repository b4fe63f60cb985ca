//! Markov moves that know nothing of any one model.

mod near_normal;

pub use near_normal::{NearNormal, Scored};
