//! Means and spreads of a stream, kept to twice the usual precision so that its order does not show.

#[derive(Clone, Copy, Debug, Default)]
struct Total {
    high: f64,
    low: f64,
}

impl Total {
    fn add(&mut self, term: f64) {
        let sum = self.high + term;
        let taken = sum - self.high;
        self.low += (self.high - (sum - taken)) + (term - taken);
        self.high = sum;
    }

    fn add_product(&mut self, a: f64, b: f64) {
        self.add(a * b);
        self.low += a.mul_add(b, -(a * b));
    }

    fn add_scaled(&mut self, other: Self, factor: f64) {
        self.add_product(other.high, factor);
        self.add_product(other.low, factor);
    }

    fn value(self) -> f64 {
        self.high + self.low
    }
}

/// The mean of those values that are finite.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mean {
    /// How many there were.
    pub count: usize,
    sum: Total,
    squares: Total,
}

impl Mean {
    /// Ignores a value that is not finite.
    pub fn add(&mut self, value: f64) {
        if value.is_finite() {
            self.count += 1;
            self.sum.add(value);
            self.squares.add_product(value, value);
        }
    }

    /// Their sum.
    pub fn total(&self) -> f64 {
        self.sum.value()
    }

    /// The mean itself.
    pub fn value(&self) -> f64 {
        self.total() / self.count as f64
    }

    /// Their standard deviation.
    pub fn sd(&self) -> f64 {
        let (mean, mut spread, mut mean_squared) = (self.value(), self.squares, Total::default());
        mean_squared.add_product(mean, mean);
        spread.add_scaled(self.sum, -2.0 * mean);
        spread.add_scaled(mean_squared, self.count as f64);
        (spread.value().max(0.0) / (self.count as f64 - 1.0)).sqrt()
    }

    /// The standard error of the mean.
    pub fn error(&self) -> f64 {
        self.sd() / (self.count as f64).sqrt()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_offset_costs_no_digits() {
        let mut mean = Mean::default();
        [1e9 + 1.0, f64::NAN, 1e9 + 2.0, 1e9 + 6.0].into_iter().for_each(|value| mean.add(value));
        assert_eq!((mean.count, mean.value(), mean.sd()), (3, 1e9 + 3.0, 7f64.sqrt()));
    }
}
