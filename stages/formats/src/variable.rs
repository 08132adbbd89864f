use std::cell::LazyCell;

use crate::{Error, MAX_BYTES, Numbers, Result, contain};

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Numbers,
    /// Numbers that are seconds since 1970.
    Times,
    Text,
    /// Something without values to read, such as "complex numbers".
    Other(String),
}

pub enum Values<'a> {
    Numbers(Numbers<'a>),
    Text(Vec<String>),
}

impl From<Vec<f64>> for Values<'_> {
    fn from(numbers: Vec<f64>) -> Self {
        Values::Numbers(Numbers::Computed(numbers))
    }
}

/// When a channel's first sample was taken.
#[derive(Clone, Debug, PartialEq)]
pub enum Start {
    /// Since 1970.
    Seconds(f64),
    Spelled(String),
}

type Reader<'a> = Box<dyn FnOnce() -> Result<Values<'a>> + 'a>;

/// An array, a column or a channel, with what its format says of it.
pub struct Variable<'a> {
    /// What it lies in, with the closing mark, as in `run1/` or `trial(2).`; empty at the top.
    pub scope: String,
    pub name: String,
    pub shape: Vec<usize>,
    /// Whether the first index changes fastest, and not the last.
    pub is_column_major: bool,
    pub kind: Kind,
    /// Whether it only describes its scope, as an attribute or a channel's own times do.
    pub is_attribute: bool,
    pub unit: String,
    /// In hertz. The first axis of a variable with a rate is time.
    pub rate: Option<f64>,
    pub start: Option<Start>,
    /// For times in a format of text, the line of each.
    pub lines: Vec<usize>,
    values: LazyCell<Result<Values<'a>>, Reader<'a>>,
}

/// How many elements a shape has, or `usize::MAX`.
pub fn elements(shape: &[usize]) -> usize {
    shape.iter().fold(1, |product, &length| length.saturating_mul(product))
}

impl<'a> Variable<'a> {
    pub(crate) fn new(
        (scope, name): (&str, &str),
        shape: Vec<usize>,
        kind: Kind,
        read: impl FnOnce() -> Result<Values<'a>> + 'a,
    ) -> Self {
        let count = elements(&shape);
        let checked = move || {
            if count > MAX_BYTES / size_of::<f32>() {
                return Err(Error::too_large());
            }
            let values = contain(read)?;
            let found = match &values {
                Values::Numbers(numbers) => numbers.count(),
                Values::Text(texts) => texts.len(),
            };
            if found < count { Err(Error::cut()) } else { Ok(values) }
        };
        Variable {
            scope: scope.to_owned(),
            name: name.to_owned(),
            shape,
            is_column_major: false,
            kind,
            is_attribute: false,
            unit: String::new(),
            rate: None,
            start: None,
            lines: Vec::new(),
            values: LazyCell::new(Box::new(checked)),
        }
    }

    pub(crate) fn numbers(place: (&str, &str), numbers: Vec<f64>) -> Self {
        Variable::new(place, vec![numbers.len()], Kind::Numbers, || Ok(numbers.into()))
    }

    pub(crate) fn texts(place: (&str, &str), texts: Vec<String>) -> Self {
        Variable::new(place, vec![texts.len()], Kind::Text, || Ok(Values::Text(texts)))
    }

    pub(crate) fn other(place: (&str, &str), shape: Vec<usize>, what: impl Into<String>) -> Self {
        let what = what.into();
        let error = Error::new(format!("it holds {what}"));
        Variable::new(place, shape, Kind::Other(what), || Err(error))
    }

    /// The times of `channel`'s samples, in seconds.
    pub(crate) fn times_of(channel: &Variable, times: Vec<f64>) -> Self {
        let times = Variable::numbers((&format!("{}/", channel.path()), "time"), times);
        Variable { unit: "s".into(), is_attribute: true, ..times }
    }

    /// Sets the rate from the seconds between samples, unless those make no sense.
    pub(crate) fn stepping(self, step: Option<f64>) -> Self {
        Variable { rate: step.map(f64::recip).filter(|rate| rate.is_finite() && *rate > 0.0), ..self }
    }

    pub fn path(&self) -> String {
        format!("{}{}", self.scope, self.name)
    }

    pub fn count(&self) -> usize {
        elements(&self.shape)
    }

    /// At least [`Variable::count`] values. They are read once.
    pub fn values(&self) -> Result<&Values<'a>> {
        self.values.as_ref().map_err(Clone::clone)
    }
}
