//! Draws a figure as an SVG, with plotters.

use std::io;
use std::ops::Range;

use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use stickbreak_numerics::statistics::range;

use super::{Axis, Colour, Figure, Mark, Panel, Point};
use crate::printable;

/// Plotters rounds to whole units, so the figure is drawn this many times its size and scaled back.
const ZOOM: i32 = 5;
/// Plotters divides a font's size by this.
const FONT_FACTOR: f64 = 1.24;
const TEXT: f64 = 12.0;
const CHARACTER: f64 = 0.56 * TEXT;
const PALETTE: [(u8, u8, u8); 7] =
    [(0, 114, 178), (213, 94, 0), (0, 158, 115), (204, 121, 167), (230, 159, 0), (86, 180, 233), (0, 0, 0)];

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Plane<'a> = DrawingArea<SVGBackend<'a>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;
type Drawn = Result<(), DrawingAreaErrorKind<io::Error>>;

fn units(pixels: f64) -> i32 {
    (pixels * f64::from(ZOOM)) as i32
}

fn rgb(colour: Colour) -> RGBColor {
    let (red, green, blue) = match colour {
        Colour::Series(index) => PALETTE[index % PALETTE.len()],
        Colour::Grey => (120, 120, 120),
        Colour::Black => (0, 0, 0),
    };
    RGBColor(red, green, blue)
}

fn font(size: f64) -> TextStyle<'static> {
    ("Helvetica, Arial, sans-serif", size * FONT_FACTOR * f64::from(ZOOM)).into_font().color(&BLACK)
}

fn clipped(text: &str, most: usize) -> String {
    let text = printable(text);
    if text.chars().count() <= most { text } else { text.chars().take(most.max(2) - 1).chain(['…']).collect() }
}

fn text_width<'a>(texts: impl IntoIterator<Item = &'a String>) -> f64 {
    texts.into_iter().map(|text| text.chars().count().min(80)).max().unwrap_or(0) as f64 * CHARACTER
}

impl Figure {
    /// The figure as a whole SVG document.
    pub fn svg(&self) -> io::Result<String> {
        let rows = self.panels.len().div_ceil(self.columns).max(1);
        // Categories on the vertical axis are named once, at the left.
        let gutter = text_width(self.panels.iter().flat_map(|panel| &panel.y.names));
        let categories = self.panels.iter().map(|panel| panel.y.names.len()).max().unwrap_or(0);
        let (width, height) = match (self.columns, categories) {
            (columns, 1..) => (
                if columns == 1 { 460.0 } else { 260.0 },
                85.0 + categories as f64 * (7.0 * self.legend.len() as f64).max(18.0),
            ),
            (1, _) => (620.0, 360.0),
            (2, _) => (450.0, 290.0),
            _ => (325.0, 230.0),
        };
        let entry = text_width(self.legend.iter().map(|(_, name)| name)) + 40.0;
        let total_width = gutter + width * self.columns as f64;
        let per_line = ((total_width - 20.0) / entry).max(1.0) as usize;
        let top = 22.0 * self.legend.len().div_ceil(per_line) as f64;
        let size = (units(total_width) as u32, units(top + height * rows as f64) as u32);
        let mut svg = String::new();
        let draw = |root: Area| -> Drawn {
            root.fill(&WHITE)?;
            for (index, (colour, name)) in self.legend.iter().enumerate() {
                let (x, y) =
                    (units(20.0 + (index % per_line) as f64 * entry), units(12.0 + 22.0 * (index / per_line) as f64));
                root.draw(&Rectangle::new(
                    [(x, y - units(4.0)), (x + units(16.0), y + units(4.0))],
                    rgb(*colour).filled(),
                ))?;
                root.draw_text(
                    &clipped(name, 80),
                    &font(TEXT).pos(Pos::new(HPos::Left, VPos::Center)),
                    (x + units(22.0), y),
                )?;
            }
            for (index, panel) in self.panels.iter().enumerate() {
                let (column, row) = ((index % self.columns) as f64, (index / self.columns) as f64);
                let own_gutter = if column == 0.0 { gutter } else { 0.0 };
                let corner = (units(gutter - own_gutter + column * width), units(top + row * height));
                panel.draw(
                    &root.clone().shrink(corner, (units(width + own_gutter), units(height))),
                    own_gutter,
                    width,
                )?;
            }
            root.present()
        };
        draw(SVGBackend::with_string(&mut svg, size).into_drawing_area()).map_err(io::Error::other)?;
        let scaled = format!(r#"width="{}" height="{}""#, size.0 / ZOOM as u32, size.1 / ZOOM as u32);
        Ok(svg.replacen(&format!(r#"width="{}" height="{}""#, size.0, size.1), &scaled, 1))
    }
}

impl Mark {
    fn points(&self) -> Vec<Point> {
        match self {
            Self::Line(points)
            | Self::Thin(points)
            | Self::Dashed(points)
            | Self::Dots(points)
            | Self::Rings(points) => points.clone(),
            Self::Band(band) => band
                .iter()
                .map(|&(x, lower, _)| (x, lower))
                .chain(band.iter().rev().map(|&(x, _, upper)| (x, upper)))
                .collect(),
            Self::Bars(bars) => bars.iter().flat_map(|&(left, right, height)| [(left, 0.0), (right, height)]).collect(),
            Self::Whiskers(whiskers) => whiskers.concat(),
            Self::Tiles(tiles) => tiles.iter().flat_map(|(corners, _)| *corners).collect(),
            Self::Horizontal(y) => vec![(f64::NAN, *y)],
            Self::Vertical(x) => vec![(*x, f64::NAN)],
        }
    }
}

/// An axis as it is drawn. Plotters sees only the unit square, so no scale of data can trouble it.
struct Scale {
    range: Range<f64>,
    ticks: Vec<(f64, String)>,
}

impl Scale {
    fn new(axis: &Axis, values: impl Iterator<Item = f64>, length: f64, vertical: bool) -> Self {
        if !axis.names.is_empty() {
            let (first, last) = (-0.5, axis.names.len() as f64 - 0.5);
            let most = if vertical { 80 } else { (length / axis.names.len() as f64 / CHARACTER) as usize };
            let ticks =
                axis.names.iter().enumerate().map(|(place, name)| (place as f64, clipped(name, most))).collect();
            return Self { range: if vertical { last..first } else { first..last }, ticks };
        }
        let (low, high) = range(values.filter(|value| value.is_finite()));
        let (low, high) = if low <= high { (low, high) } else { (0.0, 1.0) };
        let margin = if high - low > 1e-12 * high.abs() {
            0.04 * (high - low)
        } else if high == 0.0 {
            1.0
        } else {
            0.05 * high.abs()
        };
        let (low, high) = axis.range.filter(|(low, high)| low < high).unwrap_or((low - margin, high + margin));
        let ticks_for = |count: f64| {
            let rough = (high - low) / count;
            let decade = 10f64.powf(rough.log10().floor());
            let step = [1.0, 2.0, 5.0]
                .map(|factor| factor * decade)
                .into_iter()
                .find(|&step| step >= rough)
                .unwrap_or(10.0 * decade);
            let values =
                (0..20).map(|index| ((low / step).ceil() + f64::from(index)) * step).take_while(|&value| value <= high);
            values.map(|value| (value, crate::digits::to_spread(value, 10.01 * step))).collect::<Vec<_>>()
        };
        let room = if vertical { 22.0 } else { 16.0 + text_width(ticks_for(6.0).iter().map(|(_, text)| text)) };
        Self { range: low..high, ticks: ticks_for((length / room).clamp(3.0, 8.0)) }
    }

    fn place(&self, value: f64) -> f64 {
        ((value - self.range.start) / (self.range.end - self.range.start)).clamp(0.0, 1.0)
    }
}

impl Panel {
    fn draw(&self, area: &Area, gutter: f64, width: f64) -> Drawn {
        let points: Vec<Point> = self.marks.iter().flat_map(|(_, mark)| mark.points()).collect();
        let height = f64::from(area.dim_in_pixel().1) / f64::from(ZOOM);
        let y = Scale::new(&self.y, points.iter().map(|point| point.1), height - 70.0, true);
        let left = if self.y.names.is_empty() {
            30.0 + text_width(y.ticks.iter().map(|(_, text)| text))
        } else {
            gutter + 14.0
        };
        let inner = gutter + width - left - 16.0;
        let x = Scale::new(&self.x, points.iter().map(|point| point.0), inner, false);
        let chart = ChartBuilder::on(area)
            .margin_left(units(left))
            .margin_right(units(16.0))
            .margin_top(units(26.0))
            .margin_bottom(units(44.0))
            .build_cartesian_2d(0.0..1.0, 0.0..1.0)?;
        let plane = chart.plotting_area();
        let write = |text: &str, at: Point, offset: Point, style: TextStyle<'static>| {
            plane.draw(&(EmptyElement::at(at) + Text::new(text.to_owned(), (units(offset.0), units(offset.1)), style)))
        };
        let (centred, grid) = (
            |size| font(size).pos(Pos::new(HPos::Center, VPos::Center)),
            RGBColor(232, 232, 232).stroke_width(ZOOM as u32),
        );
        for (value, text) in &x.ticks {
            plane.draw(&PathElement::new([(x.place(*value), 0.0), (x.place(*value), 1.0)], grid))?;
            write(text, (x.place(*value), 0.0), (0.0, 12.0), centred(TEXT - 1.0))?;
        }
        for (value, text) in &y.ticks {
            plane.draw(&PathElement::new([(0.0, y.place(*value)), (1.0, y.place(*value))], grid))?;
            if self.y.names.is_empty() || gutter > 0.0 {
                write(
                    text,
                    (0.0, y.place(*value)),
                    (-6.0, 0.0),
                    font(TEXT - 1.0).pos(Pos::new(HPos::Right, VPos::Center)),
                )?;
            }
        }
        let across = (width / CHARACTER) as usize - 6;
        write(&clipped(&self.title, across), (0.5, 1.0), (0.0, -12.0), centred(TEXT + 1.0))?;
        write(&clipped(&self.x.label, across), (0.5, 0.0), (0.0, 30.0), centred(TEXT))?;
        if self.y.names.is_empty() {
            let upright = centred(TEXT).transform(FontTransform::Rotate270);
            write(&clipped(&self.y.label, (height / CHARACTER) as usize - 3), (0.0, 0.5), (12.0 - left, 0.0), upright)?;
        }
        for (colour, mark) in &self.marks {
            draw_mark(plane, mark, *colour, |(across, up)| (x.place(across), y.place(up)))?;
        }
        plane.draw(&PathElement::new([(0.0, 1.0), (0.0, 0.0), (1.0, 0.0)], BLACK.stroke_width(ZOOM as u32)))
    }
}

fn draw_mark(plane: &Plane, mark: &Mark, colour: Colour, place: impl Fn(Point) -> Point) -> Drawn {
    let (paint, known) = (rgb(colour), |point: &Point| !point.0.is_nan() && !point.1.is_nan());
    let points: Vec<Point> = mark.points().into_iter().map(&place).collect();
    let mut usable = points.iter().copied().filter(known);
    let pen = |pixels: f64, opacity: f64| paint.mix(opacity).stroke_width(units(pixels) as u32);
    let dashed = |points: Vec<Point>| {
        plane.draw(&plotters::element::DashedPathElement::new(points, units(5.0), units(4.0), pen(1.2, 1.0)))
    };
    match mark {
        Mark::Line(_) => plane.draw(&PathElement::new(usable.collect::<Vec<_>>(), pen(1.8, 1.0))),
        Mark::Thin(_) => plane.draw(&PathElement::new(usable.collect::<Vec<_>>(), pen(0.8, 0.75))),
        Mark::Dashed(_) => dashed(usable.collect()),
        Mark::Horizontal(_) => dashed(vec![(0.0, points[0].1), (1.0, points[0].1)]),
        Mark::Vertical(_) => dashed(vec![(points[0].0, 0.0), (points[0].0, 1.0)]),
        Mark::Band(_) => plane.draw(&Polygon::new(usable.collect::<Vec<_>>(), paint.mix(0.2).filled())),
        Mark::Dots(_) => {
            usable.try_for_each(|point| plane.draw(&Circle::new(point, units(2.0), paint.mix(0.55).filled())))
        }
        Mark::Rings(_) => usable.try_for_each(|point| plane.draw(&Circle::new(point, units(2.6), pen(1.0, 0.85)))),
        Mark::Bars(_) => {
            points.chunks(2).try_for_each(|bar| plane.draw(&Rectangle::new([bar[0], bar[1]], paint.mix(0.35).filled())))
        }
        Mark::Tiles(tiles) => points.chunks(2).zip(tiles).try_for_each(|(corners, (_, shade))| {
            // From near white, through the colour, to half as bright.
            let mix = |part: u8| {
                (250.0 + (f64::from(part) - 250.0) * (1.4 * shade).min(1.0)) * (1.0 - (shade - 0.7).max(0.0))
            };
            let fill = RGBColor(mix(paint.0) as u8, mix(paint.1) as u8, mix(paint.2) as u8);
            plane.draw(&Rectangle::new([corners[0], corners[1]], fill.filled()))?;
            plane.draw(&Rectangle::new([corners[0], corners[1]], fill.stroke_width(ZOOM as u32)))
        }),
        Mark::Whiskers(_) => points.chunks(3).filter(|whisker| known(&whisker[0])).try_for_each(|whisker| {
            if whisker.iter().all(known) {
                plane.draw(&PathElement::new(&whisker[1..], pen(1.4, 1.0)))?;
            }
            plane.draw(&Circle::new(whisker[0], units(2.8), paint.filled()))
        }),
    }
}
