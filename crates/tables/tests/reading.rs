//! A file as people save it gives the clean file's table, or a message that names the cause.

use stickbreak_input::BadInput;
use stickbreak_tables::data::{Data, Decimal, Request};
use stickbreak_tables::formula::Formula;
use stickbreak_tables::{Table, encode_parquet, write_csv};

fn read(bytes: impl Into<Vec<u8>>, decimal: Option<Decimal>) -> Result<Table, BadInput> {
    let formula = Formula::parse("y ~ x + g")?;
    let data = Data::from_bytes("d.csv".into(), bytes.into(), &Request { decimal, ..formula.request()? })?;
    formula.predictors(&data, &[])?.encode(&data, &Default::default())?;
    Ok(data.table)
}

fn clean() -> Table {
    Table::default()
        .with_numbers("y", [1.5, -2.0, 1234.25])
        .with_numbers("x", [1.0, 2.0, 3.0])
        .with_texts("g", ["café", "thé", "café"])
}

#[test]
fn every_dialect_gives_the_clean_table() {
    let plain = "y,x,g\n1.5,1,café\n-2,2,thé\n1234.25,3,café\n";
    let mut parquet = Vec::new();
    encode_parquet(&clean(), &mut parquet).unwrap();
    let files: [Vec<u8>; 16] = [
        plain.into(),
        format!("\u{feff}{}", plain.replace('\n', "\r\n")).into(),
        plain.replace('\n', "\r").into(),
        plain.replace(',', "\t").into(),
        plain.replace(',', " , ").into(),
        plain.replace(',', ";").replace('.', ",").into(),
        format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        plain.chars().map(|c| c as u8).collect(),
        format!("Effect of x on y,,\n,,\n{plain},,\n\n").into(),
        format!("sep=,\n{}", plain.replace("y,x,g", " Y ,X,G")).into(),
        "\"\",\"y\",\"x\",\"g\"\n\"1\",1.5,1,\"café\"\n\"2\",-2,2,\"thé\"\n\"3\",1234.25,3,\"café\"\n".into(),
        "\"y\" \"x\" \"g\"\n\"1\" 1.5 1 \"café\"\n\"2\" -2 2 \"thé\"\n\"3\" 1234.25 3 \"café\"\n".into(),
        "y,x,g\n1.5,1,café\n\u{2212}2,2,thé\n\"1,234.25\",3,café".into(),
        "y;x;g\n1,5;1;café\n-2;2;thé\n1.234,25;3;café\n".into(),
        "y,x,g,note\n1.5e0,+1,café,\"two\nlines\"\n\n-2.0,2,thé,\n1234.25,3,café,5\" tall\n".into(),
        parquet,
    ];
    for file in files {
        assert_eq!(read(file.clone(), None), Ok(clean()), "{}", String::from_utf8_lossy(&file));
    }
}

#[test]
fn what_is_wrong_or_in_doubt_is_named() {
    for (file, expected) in [
        ("", "the file is empty"),
        ("y,x,g\n1,2,a\n\n3,4o,b\n5,6,a\n", "d.csv, line 4, column `x`: \"4o\" is not a number"),
        ("y,x,g\r\n1,2,a\r\n3,<4,b\r\n", "line 3, column `x`"),
        ("y,x,g\n1,2,a\n3,4,5,b\n", "line 3: 4 fields, where the header has 3"),
        ("y,x,g\n1,2,a\n3,4\n", "line 3: 2 fields"),
        ("y,x,g\n1,2,\"a\n3,4,b\n", "line 2: a quotation mark is never closed"),
        ("y,x,x,g\n1,2,3,a\n", "columns 2 and 3 are both named `x`"),
        ("y,xx,g\n1,2,a\n", "did you mean `xx`"),
        ("1,2,3\n4,5,6\n", "the first row must name the columns"),
        ("y,x,g\n1,\"1,234\",a\n2,5,b\n", "a decimal mark or a thousands separator"),
        ("y;x;g\n1,5;1.234;a\n2;5;b\n", "a decimal mark or a thousands separator"),
        ("y;x;g\n1,5;1;a\n2.5;5;b\n", "different decimal marks"),
        ("y,x,g\n1,2,male\n3,4,Male\n5,6,female\n", "differ only in letter case"),
        ("y,x,g\n1,2,a\n3,4,b\n5,6,n/a\n", "may stand for a missing value"),
        ("g,y,x\na,1,2\nb,3,4\nTotal,4,6\n", "line 4: the last row looks like a total"),
        ("y\0,\0x\0", "not a text file"),
        ("PAR1 cut short", "Parquet"),
        ("PK\u{3}\u{4} cut short", "xlsx"),
    ] {
        let message = read(file, None).unwrap_err().to_string();
        assert!(message.contains(expected), "{file:?}: {message}");
    }
}

#[test]
fn numbers_with_units_do_not_become_a_factor() {
    let rows: String = (0..200).map(|row| format!("{row},{row}%,{}\n", ["a", "b"][row % 2])).collect();
    assert!(read(format!("y,x,g\n{rows}"), None).unwrap_err().to_string().contains("\"0%\" is not a number"));
}

#[test]
fn a_stated_decimal_mark_settles_the_doubt() {
    let file = "y,x,g\n1,\"1,234\",a\n2,5,b\n";
    assert_eq!(read(file, Some(Decimal::Point)).unwrap().numbers("x").unwrap(), [1234.0, 5.0]);
    assert_eq!(read(file, Some(Decimal::Comma)).unwrap().numbers("x").unwrap(), [1.234, 5.0]);
}

#[test]
fn too_many_columns_are_refused() {
    let header: String = (0..20_000).map(|index| format!(",c{index}")).collect();
    assert!(read(format!("y,x,g{header}\n"), None).unwrap_err().to_string().contains("over the limit of 20000"));
}

#[test]
fn text_stays_text_in_a_spreadsheet() {
    let mut csv = Vec::new();
    write_csv(&Table::default().with_texts("@g", ["=1+1", "-2", "a"]), &mut csv).unwrap();
    assert_eq!(String::from_utf8(csv).unwrap(), "'@g\n'=1+1\n-2\na\n");
}
