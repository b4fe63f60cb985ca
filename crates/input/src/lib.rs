//! Checked settings, and errors that point at the user's mistake.

mod bad_input;
mod settings;
mod term;
mod toml_file;

pub use bad_input::{BadInput, Step, suggest};
pub use settings::{Finite, NumberOr, OneOrMany, Positive, Probability, parse};
pub use term::{Term, TermKind};
pub use toml_file::TomlFile;

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};

/// A user's file as text, whichever encoding their program saved it in.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let encoding = if std::str::from_utf8(bytes).is_ok() {
        encoding_rs::UTF_8
    } else {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(bytes, true);
        detector.guess(None, Utf8Detection::Deny)
    };
    encoding.decode(bytes).0
}
