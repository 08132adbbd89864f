use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::{Serialize, Serializer};

/// One cell of a table, or one label of a signal row.
///
/// Labels read from files stay [`Value::Text`] even when they look like numbers, so `007` and `1.10`
/// keep their spelling. An integer equals the float of the same value.
#[derive(Clone, Debug, Default)]
pub enum Value {
    #[default]
    Null,
    Int(i64),
    Float(f64),
    Text(Arc<str>),
}

impl Value {
    /// The value as a finite number, reading text that spells one.
    #[inline]
    pub fn number(&self) -> Option<f64> {
        match self {
            Value::Null => None,
            Value::Int(n) => Some(*n as f64),
            Value::Float(x) => Some(*x),
            Value::Text(text) => text.parse().ok().filter(|x: &f64| x.is_finite()),
        }
    }

    /// A matrix value as a cell: a number if that loses nothing of its spelling, otherwise text.
    pub fn from_label(label: &str) -> Value {
        let number = label.parse().map(Value::Int).ok().or_else(|| Value::from(label).number().map(Value::from));
        number.filter(|number| number.to_string() == label).unwrap_or_else(|| label.into())
    }

    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    /// Whether `typed`, as a person wrote it in a study, names this value.
    #[inline]
    pub fn is_spelled(&self, typed: &str) -> bool {
        match self {
            Value::Null => false,
            Value::Text(text) => **text == *typed,
            number => typed.parse().ok() == number.number(),
        }
    }

    /// The order for people: like [`Ord`], but text that spells a number sorts as that number.
    pub fn natural_cmp(&self, other: &Value) -> Ordering {
        match (self.number(), other.number()) {
            (Some(a), Some(b)) => a.total_cmp(&b).then_with(|| self.cmp(other)),
            (Some(_), None) => Ordering::Less,
            (None, Some(_)) => Ordering::Greater,
            (None, None) => self.cmp(other),
        }
    }
}

impl Ord for Value {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        use Value::*;
        match (self, other) {
            (Null, Null) => Ordering::Equal,
            (Int(a), Int(b)) => a.cmp(b),
            (Text(a), Text(b)) => a.cmp(b),
            (Null, _) | (_, Text(_)) => Ordering::Less,
            (_, Null) | (Text(_), _) => Ordering::Greater,
            (Float(a), Float(b)) => a.total_cmp(b),
            (Int(a), Float(b)) => (*a as f64).total_cmp(b),
            (Float(a), Int(b)) => a.total_cmp(&(*b as f64)),
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Value::Text(a), Value::Text(b)) => Arc::ptr_eq(a, b) || a == b,
            _ => self.cmp(other).is_eq(),
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Value::Text(text) => text.hash(state),
            other => other.number().map(f64::to_bits).hash(state),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Null => f.pad(""),
            Value::Int(n) => n.fmt(f),
            Value::Float(x) => x.fmt(f),
            Value::Text(text) => text.fmt(f),
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Value::Null => serializer.serialize_none(),
            Value::Int(n) => serializer.serialize_i64(*n),
            Value::Float(x) => serializer.serialize_f64(*x),
            Value::Text(text) => serializer.serialize_str(text),
        }
    }
}

impl From<f64> for Value {
    /// NaN becomes [`Value::Null`], so that "no value" has one spelling.
    #[inline]
    fn from(x: f64) -> Self {
        if x.is_nan() { Value::Null } else { Value::Float(x + 0.0) }
    }
}

impl From<usize> for Value {
    #[inline]
    fn from(n: usize) -> Self {
        Value::Int(n as i64)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Value::Text(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Value::Text(text.into())
    }
}

impl From<Arc<str>> for Value {
    fn from(text: Arc<str>) -> Self {
        Value::Text(text)
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Value::Null, Into::into)
    }
}
