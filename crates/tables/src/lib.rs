//! Data files, formulas, design matrices and Parquet.

pub mod data;
mod files;
pub mod formula;
mod parquet_io;
mod table;

pub use files::{write_atomically, write_csv};
pub use parquet_io::{FORMAT_VERSION, encode_parquet, read_parquet, write_parquet};
pub use table::{Cell, Column, Table, Texts};
