//! Tests of the whole product, through the binary and the library. They share one executable, which links once.

mod baselines;
mod fits;
mod mistakes;
mod mixtures;
#[cfg(unix)]
mod outside;
mod predictions;
mod registry;
#[cfg(unix)]
mod resuming;
mod studies;
mod support;
