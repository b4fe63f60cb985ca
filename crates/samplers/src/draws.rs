//! Stored states of a chain.

/// One stored state.
#[derive(Clone, Copy)]
pub struct Draw<'a> {
    /// In the order of [`crate::Posterior::variables`].
    pub scalars: &'a [f64],
    /// Whatever else the model's predictive law needs, such as the atoms of G. Its length may vary. Empty if it was dropped.
    pub latent: &'a [f64],
}

/// Stored states, in order.
///
/// A long chain may keep the latent values of only some. A predictive law needs whole draws, which [`Draws::thinned`] gives.
#[derive(Clone, Debug, PartialEq)]
pub struct Draws {
    width: usize,
    scalars: Vec<f64>,
    latent: Vec<f64>,
    /// Where each draw's latent values end. Empty for a model that has none.
    ends: Vec<usize>,
}

impl Draws {
    /// No draws yet, of `width` scalar variables.
    pub fn new(width: usize) -> Self {
        Self { width, scalars: Vec::new(), latent: Vec::new(), ends: Vec::new() }
    }

    /// The number of scalar variables.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The number of draws.
    pub fn count(&self) -> usize {
        self.scalars.len() / self.width
    }

    /// Adds a draw that has no latent values.
    #[inline]
    pub fn push(&mut self, scalars: impl IntoIterator<Item = f64>) {
        self.scalars.extend(scalars);
        debug_assert_eq!(self.scalars.len() % self.width, 0);
    }

    /// Adds a draw. If any has latent values, the first must.
    pub fn push_with(&mut self, scalars: impl IntoIterator<Item = f64>, latent: impl IntoIterator<Item = f64>) {
        self.push(scalars);
        self.latent.extend(latent);
        self.ends.extend((!self.latent.is_empty()).then_some(self.latent.len()));
    }

    /// Adds another chain's draws after these.
    pub fn append(&mut self, other: &Self) {
        self.scalars.extend_from_slice(&other.scalars);
        self.ends.extend(other.ends.iter().map(|end| end + self.latent.len()));
        self.latent.extend_from_slice(&other.latent);
    }

    /// One draw, counting from zero.
    pub fn get(&self, index: usize) -> Draw<'_> {
        let latent =
            self.ends.get(index).map_or(0..0, |&end| index.checked_sub(1).map_or(0, |before| self.ends[before])..end);
        Draw { scalars: &self.scalars[index * self.width..][..self.width], latent: &self.latent[latent] }
    }

    pub(crate) fn select(&self, indices: impl Iterator<Item = usize>) -> Self {
        let mut selected = Self::new(self.width);
        indices
            .map(|index| self.get(index))
            .for_each(|draw| selected.push_with(draw.scalars.iter().copied(), draw.latent.iter().copied()));
        selected
    }

    /// The places of the draws that have lost no latent values.
    fn whole(&self) -> impl Iterator<Item = usize> {
        (0..self.count()).filter(|&index| self.ends.is_empty() || !self.get(index).latent.is_empty())
    }

    /// At most `count` whole draws, evenly spaced.
    pub fn thinned(&self, count: usize) -> Self {
        let whole: Vec<usize> = self.whole().collect();
        let count = count.min(whole.len());
        self.select((0..count).map(|index| whole[index * whole.len() / count]))
    }

    /// At most `count` draws, and fewer where each is so large that their law would fill the memory.
    pub fn affordable(&self, count: usize) -> Self {
        const MOST_VALUES: usize = 2_000_000;
        let each = self.latent.len().div_ceil(self.whole().count().max(1));
        self.thinned(count.min((MOST_VALUES / each.max(1)).max(400)))
    }

    /// Drops the latent values of all but the first of every `spacing` draws.
    pub fn keep_latent_every(&mut self, spacing: usize) {
        let (mut start, mut kept) = (0, 0);
        for (index, end) in self.ends.iter_mut().enumerate() {
            if index % spacing == 0 {
                self.latent.copy_within(start..*end, kept);
                kept += *end - start;
            }
            start = std::mem::replace(end, kept);
        }
        self.latent.truncate(kept);
    }

    /// The number of latent values in all the draws.
    pub fn latent_count(&self) -> usize {
        self.latent.len()
    }

    /// Every draw.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Draw<'_>> {
        (0..self.count()).map(|index| self.get(index))
    }

    /// A set that holds just this draw.
    pub fn only(&self, index: usize) -> Self {
        self.select([index].into_iter())
    }

    /// One scalar variable at every draw.
    pub fn variable(&self, index: usize) -> impl ExactSizeIterator<Item = f64> {
        self.scalars.chunks_exact(self.width).map(move |draw| draw[index])
    }
}
