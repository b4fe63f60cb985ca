//! Tests of the whole product, through the binary and the library. They share one executable, which links once.

mod baselines;
mod fits;
mod joint;
mod library;
mod mistakes;
mod mixtures;
#[cfg(unix)]
mod outside;
mod predictions;
mod registry;
#[cfg(unix)]
mod resuming;
mod same_bits;
mod shapes;
mod skewed;
mod studies;
mod support;
