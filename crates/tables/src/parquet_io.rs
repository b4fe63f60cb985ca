//! Tables to and from Parquet.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use parquet::basic::{Compression, ConvertedType, LogicalType, Repetition, Type as Physical};
use parquet::column::reader::get_typed_column_reader;
use parquet::data_type::{
    BoolType, ByteArray, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, FloatType, Int32Type, Int64Type,
};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::reader::{ChunkReader, FileReader, SerializedFileReader};
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;

use crate::{Column, Table, Texts, write_atomically};

/// The layout of stored results. Every stored file carries it.
pub const FORMAT_VERSION: u32 = 1;

/// The file appears whole or not at all.
pub fn write_parquet(path: &Path, table: &Table) -> io::Result<()> {
    write_atomically(path, |out| encode_parquet(table, out))
}

/// The bytes that [`write_parquet`] would write.
pub fn encode_parquet(table: &Table, out: &mut (dyn io::Write + Send)) -> io::Result<()> {
    Ok(write(table, out)?)
}

fn write(table: &Table, out: &mut (dyn io::Write + Send)) -> Result<()> {
    let stamp = KeyValue::new("format_version".into(), FORMAT_VERSION.to_string());
    let mut properties =
        WriterProperties::builder().set_key_value_metadata(Some(vec![stamp])).set_compression(Compression::SNAPPY);
    let mut fields = Vec::new();
    for (name, column) in &table.columns {
        let field = match column {
            Column::Numbers(numbers) => {
                // A dictionary only costs time on measurements, which seldom repeat.
                let repeats = numbers.iter().take(32).skip(1).filter(|number| **number == numbers[0]).count() > 2;
                properties = properties.set_column_dictionary_enabled(name.as_str().into(), repeats);
                Type::primitive_type_builder(name, Physical::DOUBLE)
            }
            Column::Integers(_) => Type::primitive_type_builder(name, Physical::INT64),
            Column::Texts(_) => {
                Type::primitive_type_builder(name, Physical::BYTE_ARRAY).with_logical_type(Some(LogicalType::String))
            }
        };
        fields.push(Arc::new(field.with_repetition(Repetition::OPTIONAL).build()?));
    }
    let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
    let mut writer = SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties.build()))?;
    let mut group = writer.next_row_group()?;
    for (_, column) in &table.columns {
        let writer = group.next_column()?.expect("the schema has every column");
        match column {
            Column::Numbers(numbers) => {
                write_values::<DoubleType>(writer, numbers.iter().map(|&number| (!number.is_nan()).then_some(number)))
            }
            Column::Integers(integers) => write_values::<Int64Type>(writer, integers.iter().copied().map(Some)),
            Column::Texts(texts) => {
                let levels: Vec<ByteArray> = texts.levels.iter().map(|level| level.as_str().into()).collect();
                let values = texts.codes.iter().map(|code| code.map(|code| levels[code as usize].clone()));
                write_values::<ByteArrayType>(writer, values)
            }
        }?;
    }
    group.close()?;
    writer.close().map(drop)
}

const BATCH: usize = 8192;

fn write_values<T: DataType>(
    mut writer: SerializedColumnWriter,
    mut values: impl ExactSizeIterator<Item = Option<T::T>>,
) -> Result<()> {
    while values.len() > 0 {
        let mut defined = Vec::with_capacity(BATCH);
        let present: Vec<_> =
            values.by_ref().take(BATCH).inspect(|value| defined.push(i16::from(value.is_some()))).flatten().collect();
        writer.typed::<T>().write_batch(&present, Some(&defined), None)?;
    }
    writer.close()
}

/// Reads the named columns of stored results, or all of them.
pub fn read_parquet(path: &Path, only: Option<&[&str]>) -> io::Result<Table> {
    let attempt = || -> io::Result<Table> {
        let file = ParquetFile::open(File::open(path)?)?;
        if let Some(version) = file.format_version().filter(|&version| version > FORMAT_VERSION) {
            return Err(io::Error::other(format!("it has format version {version}; upgrade stickbreak to read it")));
        }
        let mut table = Table::default();
        for (index, name) in file.names().into_iter().enumerate() {
            if only.is_none_or(|only| only.contains(&name.as_str())) {
                table.columns.push((name, file.column(index)?));
            }
        }
        Ok(table)
    };
    attempt().map_err(|error| io::Error::new(error.kind(), format!("cannot read {}: {error}", path.display())))
}

pub(crate) struct ParquetFile<R: ChunkReader>(SerializedFileReader<R>);

impl<R: ChunkReader + 'static> ParquetFile<R> {
    pub fn open(source: R) -> Result<Self> {
        SerializedFileReader::new(source).map(Self)
    }

    pub fn rows(&self) -> usize {
        self.0.metadata().row_groups().iter().map(|group| group.num_rows().max(0) as usize).sum()
    }

    pub fn names(&self) -> Vec<String> {
        self.0.metadata().file_metadata().schema_descr().columns().iter().map(|column| column.path().string()).collect()
    }

    fn format_version(&self) -> Option<u32> {
        let pairs = self.0.metadata().file_metadata().key_value_metadata()?;
        pairs.iter().find(|pair| pair.key == "format_version")?.value.as_ref()?.parse().ok()
    }

    pub fn column(&self, index: usize) -> Result<Column> {
        let kind = self.0.metadata().file_metadata().schema_descr().column(index);
        let unsupported = |what: &str| {
            Err(ParquetError::General(format!(
                "column `{}` holds {what}; save it as numbers or text",
                kind.path().string()
            )))
        };
        let decimal = kind.converted_type() == ConvertedType::DECIMAL;
        let unit = if decimal { 10f64.powi(kind.type_scale()) } else { 1.0 };
        let is_time = matches!(
            kind.logical_type_ref(),
            Some(LogicalType::Date | LogicalType::Time { .. } | LogicalType::Timestamp { .. })
        );
        match (kind.physical_type(), kind.converted_type()) {
            _ if kind.max_rep_level() > 0 => unsupported("lists"),
            (physical, converted) if is_time || physical == Physical::INT96 || converted == ConvertedType::DATE => {
                unsupported("dates or times")
            }
            (Physical::DOUBLE, _) => self.numbers::<DoubleType>(index, |&value| value),
            (Physical::FLOAT, _) => self.numbers::<FloatType>(index, |&value| value.into()),
            (Physical::INT32, ConvertedType::UINT_32) => {
                self.numbers::<Int32Type>(index, |&value| (value as u32).into())
            }
            (Physical::INT32, _) => self.numbers::<Int32Type>(index, |&value| f64::from(value) / unit),
            (Physical::INT64, ConvertedType::UINT_64) => self.numbers::<Int64Type>(index, |&value| value as u64 as f64),
            (Physical::INT64, _) => {
                let mut values = Vec::new();
                self.visit::<Int64Type>(index, |value| values.push(value.copied()))?;
                let whole = values.iter().copied().collect::<Option<Vec<i64>>>().filter(|_| !decimal);
                let numbers =
                    || values.iter().map(|value| value.map_or(f64::NAN, |value| value as f64 / unit)).collect();
                Ok(whole.map_or_else(|| Column::Numbers(numbers()), Column::Integers))
            }
            (Physical::FIXED_LEN_BYTE_ARRAY, _) if decimal && kind.type_length() <= 16 => self
                .numbers::<FixedLenByteArrayType>(index, |value| {
                    let sign = value.data().first().map_or(0, |&first| i128::from(first as i8 >> 7));
                    value.data().iter().fold(sign, |total, &byte| total << 8 | i128::from(byte)) as f64 / unit
                }),
            (Physical::BOOLEAN, _) => {
                let mut texts = Texts::default();
                self.visit::<BoolType>(index, |value| {
                    texts.push(value.map(|&yes| if yes { "TRUE" } else { "FALSE" }))
                })?;
                Ok(Column::Texts(texts))
            }
            (Physical::BYTE_ARRAY, _) if !decimal => {
                let mut texts = Texts::default();
                self.visit::<ByteArrayType>(index, |value| {
                    texts.push(value.map(|bytes| String::from_utf8_lossy(bytes.data())).as_deref());
                })?;
                Ok(Column::Texts(texts))
            }
            _ => unsupported("a kind of value that is not supported"),
        }
    }

    fn numbers<T: DataType>(&self, index: usize, convert: impl Fn(&T::T) -> f64) -> Result<Column> {
        let mut numbers = Vec::new();
        self.visit::<T>(index, |value| numbers.push(value.map_or(f64::NAN, &convert)))?;
        Ok(Column::Numbers(numbers))
    }

    fn visit<T: DataType>(&self, index: usize, mut visit: impl FnMut(Option<&T::T>)) -> Result<()> {
        let present = self.0.metadata().file_metadata().schema_descr().column(index).max_def_level();
        let (mut values, mut levels, mut total) = (Vec::new(), Vec::new(), 0);
        for group in 0..self.0.num_row_groups() {
            let mut reader = get_typed_column_reader::<T>(self.0.get_row_group(group)?.get_column_reader(index)?);
            while let (rows @ 1.., ..) = reader.read_records(BATCH, Some(&mut levels), None, &mut values)? {
                levels.resize(rows, present);
                let mut next = values.iter();
                levels.drain(..).for_each(|level| visit(if level == present { next.next() } else { None }));
                values.clear();
                total += rows;
            }
        }
        if total == self.rows() { Ok(()) } else { Err(ParquetError::General("a column is cut short".into())) }
    }
}
