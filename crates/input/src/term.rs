//! What a formula tells a model about the columns of its design.

use std::ops::Range;

/// How a term's columns arise from the data.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TermKind {
    /// One covariate, as a number.
    Numeric,
    /// Indicators of its levels. A row with none set has the reference level.
    Factor,
    /// Numeric, and written as `s(x)`.
    Smooth,
    /// An interaction, a polynomial or a spline.
    Derived,
}

/// The columns of the design that one term of the formula makes.
#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    /// Their places in the design.
    pub columns: Range<usize>,
    /// How they arise.
    pub kind: TermKind,
}
