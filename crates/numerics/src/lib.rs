//! Vector kernels, special functions and keyed seeds.

pub mod elementary;
pub mod linear;
pub mod row_blocks;
pub mod running;
pub mod seeds;
pub mod special;
pub mod statistics;
pub mod vector;

#[doc(hidden)]
pub use fearless_simd;

/// Compiles an expression for each vector width, and runs the widest that the CPU has.
///
/// Only inlined code gains. Element-wise loops give the same bits at every width; so do sums
/// with a fixed number of lanes, such as those of [`vector`].
#[macro_export]
macro_rules! vectorised {
    ($body:expr) => {
        $crate::fearless_simd::dispatch!($crate::fearless_simd::Level::new(), _ => $body)
    };
}
