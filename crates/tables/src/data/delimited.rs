//! CSV and its relatives. The header is the row that holds the wanted names, which also settles the delimiter.

use csv::{ReaderBuilder, StringRecord};
use stickbreak_input::BadInput;

use super::numbers::{self, RawColumn};
use super::{MOST_ROWS, Request, choose_columns, plain_name, too_many_rows};
use crate::Table;

const DELIMITERS: [u8; 5] = [b',', b';', b'\t', b'|', b' '];
const ROWS_SEARCHED: usize = 100;

struct Header {
    delimiter: u8,
    /// How many records come before the data.
    skipped: usize,
    names: Vec<String>,
}

fn reader(text: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes())
}

/// A field without padding, or the quotes that a space after the delimiter hid from the parser.
fn clean(field: &str) -> &str {
    let field = field.trim();
    field.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')).unwrap_or(field)
}

/// The number of fields up to the last that holds anything.
fn filled(record: &StringRecord) -> usize {
    record.len() - record.iter().rev().take_while(|field| field.trim().is_empty()).count()
}

fn find_header(text: &str, request: &Request) -> Option<Header> {
    let start = &text[..text.floor_char_boundary(4 << 20)];
    let wanted: Vec<String> = request.columns.iter().map(|name| plain_name(name)).collect();
    let mut best = None;
    for delimiter in DELIMITERS {
        let records = reader(start, delimiter).into_records().take(ROWS_SEARCHED).map_while(Result::ok);
        let records: Vec<_> = records.enumerate().filter(|(_, record)| filled(record) > 0).collect();
        for (place, (index, record)) in records.iter().enumerate() {
            let next = records.get(place + 1).map_or(record, |(_, next)| next);
            let fits = (record.len()..=record.len() + 1).contains(&next.len());
            if delimiter == b' ' && !fits {
                continue;
            }
            let plain: Vec<String> = record.iter().map(|field| plain_name(clean(field))).collect();
            let matches = wanted.iter().filter(|name| plain.contains(name)).count();
            let words = plain
                .iter()
                .filter(|name| name.contains(char::is_alphabetic) && !numbers::could_be_number(name))
                .count();
            let rank = (matches, fits, delimiter != b' ', words, record.len());
            if best.as_ref().is_none_or(|(best, _)| rank > *best) {
                let mut names: Vec<String> = record.iter().map(|field| clean(field).to_owned()).collect();
                // R's write.table gives its row names no heading, and quotes them.
                let quoted =
                    next.position().is_some_and(|at| start[at.byte() as usize..].trim_start().starts_with('"'));
                if filled(next) == record.len() + 1 && (quoted || delimiter != b',') {
                    names.insert(0, String::new());
                }
                best = Some((rank, Header { delimiter, skipped: index + 1, names }));
            }
        }
    }
    best.map(|(_, header)| header)
}

/// The wanted columns, and the line that each row starts on.
pub(super) fn read(text: &str, request: &Request, unit: &str) -> Result<(Table, Vec<usize>), BadInput> {
    if text.as_bytes().iter().take(4096).any(|&byte| byte == 0) {
        return Err(BadInput::new("this is not a text file, or is UTF-16 without a byte-order mark")
            .help("save the data as CSV in UTF-8, as xlsx or as Parquet"));
    }
    let header = find_header(text, request).ok_or_else(|| BadInput::new("the file is empty"))?;
    let chosen = choose_columns(&header.names, request)?;
    let width = header.names.len() - header.names.iter().rev().take_while(|name| name.is_empty()).count();
    let mut columns: Vec<RawColumn> = chosen.iter().map(|(name, _)| RawColumn::new(name.clone())).collect();
    let mut lines = Lines::new(text);
    let (mut places, mut total) = (Vec::new(), None);
    let (mut reader, mut record) = (reader(text, header.delimiter), StringRecord::new());
    for index in 0.. {
        let start = reader.position().byte() as usize;
        if !reader.read_record(&mut record).map_err(|error| BadInput::new(error.to_string()))? {
            break;
        }
        if index < header.skipped || filled(&record) == 0 {
            continue;
        }
        let line = lines.at(start);
        let source = &text[start..reader.position().byte() as usize];
        if record.as_slice().contains('\n') && source.matches('"').count() % 2 == 1 {
            return Err(
                BadInput::new(format!("{unit} {line}: a quotation mark is never closed")).help("close or remove it")
            );
        }
        if record.len() < width || filled(&record) > header.names.len() {
            return Err(BadInput::new(format!("{unit} {line}: {} fields, where the header has {width}", record.len()))
                .help("give every row one field for each column, quote values that hold the delimiter, and remove notes below the data"));
        }
        if places.len() == MOST_ROWS {
            return Err(too_many_rows());
        }
        let label = record.iter().map(clean).find(|field| !field.is_empty()).unwrap_or_default().trim_end_matches(':');
        let is_total = ["total", "totals", "grand total", "sum", "mean", "average"]
            .iter()
            .any(|word| label.eq_ignore_ascii_case(word));
        if is_total {
            total = Some(total.map_or((line, 1), |(_, count)| (line, count + 1)));
        }
        places.push(line);
        columns.iter_mut().zip(&chosen).for_each(|(column, (_, index))| column.push(clean(&record[*index])));
    }
    if let Some((line, ..=2)) = total.filter(|(line, _)| places.last() == Some(line)) {
        return Err(BadInput::new(format!(
            "{unit} {line}: the last row looks like a total or an average, not an observation"
        ))
        .help("delete the row, or change its label if it is data"));
    }
    Ok((numbers::convert(&columns, request.decimal, header.delimiter == b';', unit, &places)?, places))
}

/// Counts lines as an editor does, whatever ends them.
struct Lines<'a> {
    bytes: &'a [u8],
    ending: u8,
    counted: usize,
    line: usize,
}

impl<'a> Lines<'a> {
    fn new(text: &'a str) -> Self {
        Self { bytes: text.as_bytes(), ending: if text.contains('\n') { b'\n' } else { b'\r' }, counted: 0, line: 1 }
    }

    /// The line of the first text at or after `offset`, which must not go backwards.
    fn at(&mut self, offset: usize) -> usize {
        let start = offset + self.bytes[offset..].iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
        self.line += self.bytes[self.counted..start].iter().filter(|&&byte| byte == self.ending).count();
        self.counted = start;
        self.line
    }
}
