//! A worksheet as delimited text, so that titles, headers and cells are read by the same rules.

use std::io::Cursor;

use calamine::{DataRef, Reader, Xlsx};
use stickbreak_input::{BadInput, suggest};

use super::{MOST_BYTES, MOST_COLUMNS, Request, plain_name};

/// The stated sheet, or else the only one that has the wanted columns.
pub(super) fn to_text(bytes: &[u8], request: &Request) -> Result<String, BadInput> {
    let unreadable = |error: calamine::XlsxError| {
        BadInput::new(format!("this is not a readable xlsx workbook: {error}"))
            .help("save it as xlsx without a password, or as CSV")
    };
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(unreadable)?;
    let sheets = workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == calamine::SheetType::WorkSheet);
    let mut names: Vec<String> = sheets.map(|sheet| sheet.name.clone()).collect();
    if let Some(sheet) = &request.sheet {
        if !names.contains(sheet) {
            let help = suggest(sheet, &names);
            return Err(BadInput::new(format!("there is no sheet `{sheet}`")).help(help));
        }
        names = vec![sheet.clone()];
    }
    let mut sheets = Vec::new();
    for name in names {
        let mut rows: Vec<Vec<String>> = Vec::new();
        let mut cells = workbook.worksheet_cells_reader(&name).map_err(unreadable)?;
        let mut width = 0;
        while let Some(cell) = cells.next_cell().map_err(unreadable)? {
            let ((row, column), text) = (cell.get_position(), cell_text(cell.get_value()));
            let (row, column) = (row as usize, column as usize);
            if text.is_empty() {
                continue;
            }
            width = width.max(column + 1);
            if width > MOST_COLUMNS || (row + 1) * width.max(16) > MOST_BYTES as usize / 32 {
                return Err(BadInput::new(format!("sheet `{name}` spans too many cells"))
                    .help("delete stray cells far from the data"));
            }
            rows.resize(rows.len().max(row + 1), Vec::new());
            let fields = &mut rows[row];
            fields.resize(fields.len().max(column + 1), String::new());
            fields[column] = text;
        }
        let top: Vec<String> = rows.iter().take(100).flatten().map(|cell| plain_name(cell)).collect();
        let matches = request.columns.iter().filter(|wanted| top.contains(&plain_name(wanted))).count();
        sheets.push((matches, name, rows, width));
    }
    sheets.sort_by_key(|(matches, ..)| std::cmp::Reverse(*matches));
    match &sheets[..] {
        [(_, first, ..), (matches, second, ..), ..] if *matches == request.columns.len() => {
            Err(BadInput::new(format!("sheets `{first}` and `{second}` both have the columns"))
                .help("choose one with --sheet (`sheet` in a config)"))
        }
        [(_, _, rows, width), ..] => {
            let line = |row: &Vec<String>| {
                let quoted = (0..*width).map(|index| {
                    format!("\"{}\"", row.get(index).map_or(String::new(), |text| text.replace('"', "\"\"")))
                });
                quoted.collect::<Vec<_>>().join("\t") + "\n"
            };
            Ok(rows.iter().map(line).collect())
        }
        [] => Err(BadInput::new("the workbook has no sheets")),
    }
}

fn cell_text(cell: &DataRef) -> String {
    match cell {
        DataRef::Empty => String::new(),
        // With an exponent, 1.234 cannot be taken for a thousand.
        DataRef::Float(number) if number.fract() != 0.0 => format!("{number:e}"),
        DataRef::DateTime(date) => format!("the date or time {}", date.as_f64()),
        other => calamine::Data::from(other.clone()).to_string().replace(['\n', '\r'], " "),
    }
}
