//! Figures as plain data: panels of lines, bands, points and bars.

mod draw;

/// x and y.
pub type Point = (f64, f64);
/// x, lower and upper.
pub type Span = (f64, f64, f64);

/// A place in Okabe and Ito's colour-blind-safe palette.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Colour {
    /// Of the series with this number, from zero.
    Series(usize),
    /// For what is in the background.
    Grey,
    /// For a truth or a reference.
    Black,
}

/// Something to draw, in the data's coordinates.
#[derive(Clone)]
pub enum Mark {
    /// Through the points, in order.
    Line(Vec<Point>),
    /// For traces, where many lines overlap.
    Thin(Vec<Point>),
    /// The same, dashed.
    Dashed(Vec<Point>),
    /// A shaded region.
    Band(Vec<Span>),
    /// Filled points.
    Dots(Vec<Point>),
    /// Hollow points.
    Rings(Vec<Point>),
    /// Left, right and height.
    Bars(Vec<(f64, f64, f64)>),
    /// A point, and the two ends of its error bar.
    Whiskers(Vec<[Point; 3]>),
    /// Two corners, and a shade from 0 to 1.
    Tiles(Vec<([Point; 2], f64)>),
    /// A rule across the panel, at this y.
    Horizontal(f64),
    /// A rule up the panel, at this x.
    Vertical(f64),
}

/// One axis of a panel. Without a range, it spans the marks.
#[derive(Clone, Default)]
pub struct Axis {
    /// Its title.
    pub label: String,
    /// Names for the places 0, 1, 2, ... of a categorical axis. They run downward on a vertical one.
    pub names: Vec<String>,
    /// Its ends.
    pub range: Option<(f64, f64)>,
}

/// One pair of axes, with its marks in the order that they are drawn.
#[derive(Clone, Default)]
pub struct Panel {
    /// Above the panel.
    pub title: String,
    /// The horizontal axis.
    pub x: Axis,
    /// The vertical axis.
    pub y: Axis,
    /// The first lies lowest.
    pub marks: Vec<(Colour, Mark)>,
}

/// Panels in a grid, with one legend.
#[derive(Clone, Default)]
pub struct Figure {
    /// Part of a file's name: never the user's text.
    pub name: String,
    /// The heading.
    pub title: String,
    /// How to read it.
    pub caption: String,
    /// What each colour stands for.
    pub legend: Vec<(Colour, String)>,
    /// Panels in each row.
    pub columns: usize,
    /// Row by row.
    pub panels: Vec<Panel>,
}

impl Panel {
    /// An empty panel, with its axes' labels.
    pub fn new(title: impl ToString, x: impl ToString, y: impl ToString) -> Self {
        let axis = |label: String| Axis { label, ..Axis::default() };
        Self { title: title.to_string(), x: axis(x.to_string()), y: axis(y.to_string()), marks: Vec::new() }
    }

    /// The panel with one more mark.
    pub fn with(mut self, colour: Colour, mark: Mark) -> Self {
        self.add(colour, mark);
        self
    }

    /// Makes the vertical axis a list of names.
    pub fn with_rows(mut self, names: Vec<String>) -> Self {
        self.y.names = names;
        self
    }

    /// Adds a mark on top of the others.
    pub fn add(&mut self, colour: Colour, mark: Mark) {
        self.marks.push((colour, mark));
    }
}

impl Figure {
    /// Chooses the number of columns to suit the panels.
    pub fn new(name: impl ToString, title: impl ToString, caption: impl ToString, panels: Vec<Panel>) -> Self {
        let columns = if panels.len() == 4 { 2 } else { panels.len().clamp(1, 3) };
        Self {
            name: name.to_string(),
            title: title.to_string(),
            caption: caption.to_string(),
            legend: Vec::new(),
            columns,
            panels,
        }
    }

    /// Names the series 0, 1, 2, ...
    pub fn with_legend(mut self, names: impl IntoIterator<Item = impl ToString>) -> Self {
        self.legend
            .extend(names.into_iter().enumerate().map(|(index, name)| (Colour::Series(index), name.to_string())));
        self
    }
}

/// Where series `index` of `count` stands beside the others at a category's place.
pub fn dodge(place: usize, index: usize, count: usize) -> f64 {
    place as f64 + 0.7 * ((index as f64 + 0.5) / count as f64 - 0.5)
}

/// A histogram of `bins` bars over a range, as a density of all the values.
pub fn histogram(values: &[f64], (low, high): (f64, f64), bins: usize) -> Vec<(f64, f64, f64)> {
    let (width, mut counts) = ((high - low) / bins as f64, vec![0.0; bins]);
    for value in values.iter().filter(|value| (low..=high).contains(value)) {
        counts[(((value - low) / width) as usize).min(bins - 1)] += 1.0 / (values.len() as f64 * width);
    }
    counts
        .into_iter()
        .enumerate()
        .map(|(bin, height)| (low + bin as f64 * width, low + (bin + 1) as f64 * width, height))
        .collect()
}
