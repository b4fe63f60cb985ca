//! Stored states of a chain.

/// One stored state.
#[derive(Clone, Copy)]
pub struct Draw<'a> {
    /// In the order of [`crate::Posterior::variables`].
    pub scalars: &'a [f64],
}

#[derive(Clone, Debug, PartialEq)]
pub struct Draws {
    width: usize,
    scalars: Vec<f64>,
}

impl Draws {
    /// No draws yet, of `width` scalar variables.
    pub fn new(width: usize) -> Self {
        Self { width, scalars: Vec::new() }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn count(&self) -> usize {
        self.scalars.len() / self.width
    }

    #[inline]
    pub fn push(&mut self, scalars: impl IntoIterator<Item = f64>) {
        self.scalars.extend(scalars);
        debug_assert_eq!(self.scalars.len() % self.width, 0);
    }

    pub fn push_draw(&mut self, draw: Draw) {
        self.push(draw.scalars.iter().copied());
    }

    pub fn append(&mut self, other: &Self) {
        self.scalars.extend_from_slice(&other.scalars);
    }

    /// At most `count` draws, evenly spaced.
    pub fn thinned(&self, count: usize) -> Self {
        let (mut thinned, count) = (Self::new(self.width), count.min(self.count()));
        (0..count).for_each(|index| thinned.push_draw(self.get(index * self.count() / count)));
        thinned
    }

    pub fn only(&self, index: usize) -> Self {
        let mut one = Self::new(self.width);
        one.push_draw(self.get(index));
        one
    }

    pub fn get(&self, index: usize) -> Draw<'_> {
        Draw { scalars: &self.scalars[index * self.width..][..self.width] }
    }

    pub fn variable(&self, index: usize) -> impl ExactSizeIterator<Item = f64> {
        self.scalars.chunks_exact(self.width).map(move |draw| draw[index])
    }
}
