//! Writes that a reader never sees half done, and CSV output.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::{Cell, Table};

/// Writes to a hidden file beside `path`, and renames it once it is whole and on the disk.
pub fn write_atomically(path: &Path, write: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>) -> io::Result<()> {
    let folder = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let attempt = || {
        // Unlike the library's own temporary files, this one gets the permissions of any new file.
        let mut file = tempfile::Builder::new()
            .prefix(".")
            .suffix(".tmp")
            .make_in(folder, |path| std::fs::File::create_new(path))?;
        let mut buffered = BufWriter::with_capacity(1 << 16, file.as_file_mut());
        write(&mut buffered)?;
        buffered.into_inner()?.sync_data()?;
        file.persist(path)?;
        Ok(())
    };
    attempt()
        .map_err(|error: io::Error| io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display())))
}

/// With a header, and missing values empty.
pub fn write_csv(table: &Table, out: &mut dyn Write) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(table.columns.iter().map(|(name, _)| inert(name)))?;
    for row in 0..table.rows() {
        writer.write_record(table.columns.iter().map(|(_, column)| match column.cell(row) {
            Cell::Text(text) => inert(text),
            other => other.to_string(),
        }))?;
    }
    writer.flush()
}

/// A spreadsheet would run text that starts like a formula. A leading apostrophe keeps it text.
fn inert(text: &str) -> String {
    let runs = text.starts_with(['=', '+', '-', '@', '\t', '\r']) && text.len() > 1 && text.parse::<f64>().is_err();
    if runs { format!("'{text}") } else { text.to_owned() }
}
