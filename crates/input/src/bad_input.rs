//! The one error for anything that the user can put right.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

/// One step of the way from a config's root to a value.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// A table's key.
    Key(String),
    /// A place in a list, from zero.
    Index(usize),
}

impl From<&str> for Step {
    fn from(key: &str) -> Self {
        Self::Key(key.to_owned())
    }
}

impl From<usize> for Step {
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}

/// What is wrong, where, and what to do about it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BadInput {
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub help: Option<String>,
    /// The config key at fault, outermost step first.
    pub path: Vec<Step>,
    excerpt: Option<String>,
}

impl BadInput {
    /// Says what is wrong.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    /// Adds what to do about it.
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Records that the fault lies inside this key or list item.
    pub fn under(mut self, step: impl Into<Step>) -> Self {
        self.path.insert(0, step.into());
        self
    }

    /// Underlines `span` of `source`, unless a more exact place is known already.
    pub fn pointing_at(mut self, origin: &str, source: &str, span: Range<usize>) -> Self {
        self.excerpt.get_or_insert_with(|| {
            let snippet = Snippet::source(source).path(origin).annotation(AnnotationKind::Primary.span(span));
            Renderer::plain().render(&[annotate_snippets::Group::with_level(Level::ERROR).element(snippet)])
        });
        self
    }

    fn key(&self) -> String {
        let keys = self.path.iter().filter_map(|step| match step {
            Step::Key(key) => Some(key.as_str()),
            Step::Index(_) => None,
        });
        keys.collect::<Vec<_>>().join(".")
    }
}

impl fmt::Display for BadInput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.excerpt {
            Some(excerpt) => write!(f, "{}\n{excerpt}", self.message)?,
            None if self.path.is_empty() => write!(f, "{}", self.message)?,
            None => write!(f, "{}: {}", self.key(), self.message)?,
        }
        self.help.iter().try_for_each(|help| write!(f, "\nhelp: {help}"))
    }
}

impl std::error::Error for BadInput {}

/// The choice that `typed` most resembles, if any resembles it.
fn closest<'a>(typed: &str, choices: &[&'a str]) -> Option<&'a str> {
    let (typed, lower) = (typed.to_lowercase(), str::to_lowercase);
    let edits = |choice: &&str| strsim::osa_distance(&typed, &lower(choice));
    let is_near =
        |choice: &&str| edits(choice) <= typed.len().div_ceil(3) && edits(choice) < choice.len().max(typed.len());
    let by_edits = choices.iter().copied().filter(is_near).min_by_key(edits);
    by_edits.or_else(|| choices.iter().copied().find(|choice| typed.len() > 2 && lower(choice).contains(&typed)))
}

/// Help for a name that is not among `choices`.
pub fn suggest(typed: &str, choices: &[impl AsRef<str>]) -> String {
    const MOST_SHOWN: usize = 30;
    let choices: Vec<&str> = choices.iter().map(AsRef::as_ref).collect();
    if let Some(choice) = closest(typed, &choices) {
        return format!("did you mean `{choice}`?");
    }
    if choices.is_empty() {
        return "remove it: none is accepted here".to_owned();
    }
    let shown: Vec<_> = choices.iter().take(MOST_SHOWN).map(|choice| format!("`{choice}`")).collect();
    let more = if choices.len() > MOST_SHOWN { ", ..." } else { "" };
    format!("the choices are {}{more}", shown.join(", "))
}
