//! One report: for the terminal, and as a page with its figures.

use std::io;
use std::path::Path;

use askama::Template;
use rayon::prelude::*;
use stickbreak_samplers::ALARM;
use stickbreak_tables::write_atomically;

use crate::plot::Figure;
use crate::{Sheet, printable};

/// A report, before it is printed or written.
#[derive(Default)]
pub struct Page {
    /// The heading.
    pub title: String,
    /// Shown first.
    pub warnings: Vec<String>,
    /// The findings, in plain words.
    pub verdict: Vec<String>,
    /// The tables.
    pub sheets: Vec<Sheet>,
    /// Left out in a terminal.
    pub figures: Vec<Figure>,
    /// True if the tables come before the figures.
    pub tables_first: bool,
}

#[derive(Template)]
#[template(path = "report.html")]
struct Html<'a> {
    page: &'a Page,
    drawn: Vec<(&'a Figure, String)>,
    most_rows: usize,
    version: &'a str,
}

impl Page {
    /// Warnings belong on standard error, but one that undoes the results also leads them.
    pub fn terminal(&self) -> String {
        let sheets = self.sheets.iter().map(Sheet::terminal);
        let verdict = self.verdict.iter().map(|sentence| printable(sentence) + "\n").collect();
        let alarms = self.warnings.iter().filter(|warning| warning.contains(ALARM));
        alarms
            .chain([&self.title])
            .map(|line| printable(line) + "\n")
            .chain(sheets)
            .chain([verdict])
            .collect::<Vec<String>>()
            .join("\n")
    }

    /// Writes `report.html`, and each figure as an SVG.
    pub fn write(&self, folder: &Path) -> io::Result<()> {
        let figures = folder.join("figures");
        std::fs::create_dir_all(&figures)?;
        let draw = |figure| {
            let svg = Figure::svg(figure)?;
            write_atomically(&figures.join(format!("figure-{}.svg", figure.name)), |file| {
                file.write_all(svg.as_bytes())
            })?;
            Ok((figure, svg))
        };
        let drawn = self.figures.par_iter().map(draw).collect::<io::Result<_>>()?;
        let html = Html { page: self, drawn, most_rows: 1500, version: env!("CARGO_PKG_VERSION") }
            .render()
            .map_err(io::Error::other)?;
        write_atomically(&folder.join("report.html"), |file| file.write_all(html.as_bytes()))
    }
}
