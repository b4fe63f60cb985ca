//! A table of finished text, and the formats that it is printed in.

use comfy_table::{CellAlignment, presets};
use stickbreak_tables::Table;

/// A table whose cells are text already.
#[derive(Clone, Default)]
pub struct Sheet {
    /// The heading.
    pub title: String,
    /// One for each column.
    pub headings: Vec<String>,
    /// How many leading columns are labels. The others are numbers.
    pub labels: usize,
    /// Each as long as `headings`.
    pub rows: Vec<Vec<String>>,
    /// Shown below the table.
    pub note: String,
}

/// Keeps a user's text from driving the terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() && c != '\n' { ' ' } else { c }).collect()
}

impl Sheet {
    /// One with no rows yet.
    pub fn new(title: &str, labels: usize, headings: impl IntoIterator<Item = impl ToString>) -> Self {
        Self {
            title: title.into(),
            labels,
            headings: headings.into_iter().map(|heading| heading.to_string()).collect(),
            ..Self::default()
        }
    }

    /// Drops each column of numbers that is empty in every row.
    pub fn without_empty_columns(mut self) -> Self {
        for column in (self.labels..self.headings.len()).rev() {
            if self.rows.iter().all(|row| row[column].is_empty()) {
                self.headings.remove(column);
                self.rows.iter_mut().for_each(|row| _ = row.remove(column));
            }
        }
        self
    }

    /// In aligned columns, with its title and note.
    pub fn terminal(&self) -> String {
        let mut table = comfy_table::Table::new();
        table
            .load_preset(presets::NOTHING)
            .set_header(&self.headings)
            .add_rows(self.rows.iter().map(|row| row.iter().map(|cell| printable(cell))));
        for (index, column) in table.column_iter_mut().enumerate() {
            column.set_padding((0, 2));
            column.set_cell_alignment(if index < self.labels { CellAlignment::Left } else { CellAlignment::Right });
        }
        let parts = [self.title.clone(), table.trim_fmt(), self.note.clone()];
        parts.iter().filter(|part| !part.is_empty()).map(|part| printable(part) + "\n").collect()
    }

    /// With every special character escaped.
    pub fn markdown(&self) -> String {
        let escape = |text: &str| escaped(text, |c| "\\`*_[]<>|&~$!#".contains(c).then(|| format!("\\{c}")));
        let line = |cells: &Vec<String>| {
            format!("| {} |\n", cells.iter().map(|cell| escape(cell)).collect::<Vec<_>>().join(" | "))
        };
        let rule: String =
            (0..self.headings.len()).map(|index| if index < self.labels { "| --- " } else { "| ---: " }).collect();
        format!(
            "{}{rule}|\n{}\n{}\n",
            line(&self.headings),
            self.rows.iter().map(line).collect::<String>(),
            escape(&self.note)
        )
    }

    /// A `tabular` that needs no package.
    pub fn latex(&self) -> String {
        let escape = |text: &str| {
            escaped(text, |c| match c {
                '&' | '%' | '$' | '#' | '_' | '{' | '}' => Some(format!("\\{c}")),
                '\\' => Some(r"\textbackslash{}".into()),
                '~' => Some(r"\textasciitilde{}".into()),
                '^' => Some(r"\textasciicircum{}".into()),
                '<' | '>' | '|' => Some(format!("${c}$")),
                // After a row's end, these would be read as its options.
                '[' | '*' => Some(format!("{{{c}}}")),
                _ => None,
            })
        };
        let cell = |(index, text): (usize, &String)| match text.strip_prefix('-') {
            Some(rest) if index >= self.labels => format!("$-${}", escape(rest)),
            _ => escape(text),
        };
        let line = |cells: &Vec<String>| cells.iter().enumerate().map(cell).collect::<Vec<_>>().join(" & ") + " \\\\\n";
        let alignment = "l".repeat(self.labels) + &"r".repeat(self.headings.len() - self.labels);
        let (head, body) = (line(&self.headings), self.rows.iter().map(line).collect::<String>());
        format!(
            "% {}\n\\begin{{tabular}}{{{alignment}}}\n\\hline\n{head}\\hline\n{body}\\hline\n\\end{{tabular}}\n",
            escape(&self.note)
        )
    }

    /// With every column as text.
    pub fn to_table(&self) -> Table {
        let add = |table: Table, (index, heading): (usize, &String)| {
            table.with_texts(heading, self.rows.iter().map(|row| &row[index]))
        };
        self.headings.iter().enumerate().fold(Table::default(), add)
    }
}

fn escaped(text: &str, special: impl Fn(char) -> Option<String>) -> String {
    text.chars().map(|c| special(c).unwrap_or_else(|| if c.is_control() { ' ' } else { c }.to_string())).collect()
}
