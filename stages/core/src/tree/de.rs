//! Reads typed values from the tree.
//!
//! Serde stops at its first error. To report them all, [`read_leniently`] hides the entry at fault and
//! reads again, until the rest reads cleanly or a required field is gone.

use std::fmt;

use serde::de::value::{SeqDeserializer, StrDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Visitor};

use super::{Body, Entry, Node};
use crate::{Problem, suggest};

const MAX_PROBLEMS: usize = 50;

pub struct Reading<T> {
    /// What could be read, with defaults in place of the faulty entries.
    pub value: Option<T>,
    pub problems: Vec<Problem>,
    /// The top-level fields that hold, or were misspelt as, a faulty entry.
    pub excused: Vec<String>,
}

pub fn read<T: DeserializeOwned>(node: &Node) -> Result<T, Vec<Problem>> {
    match read_leniently(node, &[]) {
        Reading { value: Some(value), problems, .. } if problems.is_empty() => Ok(value),
        reading => Err(reading.problems),
    }
}

/// Reads a value, passing over the top-level fields in `foreign`, which someone else reads.
pub fn read_leniently<T: DeserializeOwned>(node: &Node, foreign: &[&str]) -> Reading<T> {
    let mut reading = Reading { value: None, problems: Vec::new(), excused: Vec::new() };
    let mut hidden: Vec<Hidden> = Vec::new();
    while hidden.len() < MAX_PROBLEMS {
        let Fault(fault) = match T::deserialize(Reader { node, name: "", foreign, hidden: &hidden }) {
            Ok(value) => return Reading { value: Some(value), ..reading },
            Err(fault) => fault,
        };
        if !fault.follows {
            reading.problems.push(Problem { place: fault.problem.place.or(Some(node.place)), ..fault.problem });
        }
        reading.excused.extend(fault.top);
        let Some(entry) = fault.hide else { break };
        hidden.push(entry);
    }
    reading
}

pub fn missing(field: &str) -> Problem {
    Problem::new(format!("the field `{field}` is missing")).hint(format!("add `{field}: ...`"))
}

/// A node that is passed over, known by its address, and the field it was meant to be.
#[derive(Debug)]
struct Hidden {
    address: usize,
    meant: Option<String>,
}

fn address(node: &Node) -> usize {
    std::ptr::from_ref(node).addr()
}

#[derive(Debug)]
struct Fault(Box<Details>);

#[derive(Debug)]
struct Details {
    problem: Problem,
    missing: Option<&'static str>,
    /// Whether this only follows from a fault that has been reported.
    follows: bool,
    /// The innermost entry around the fault.
    hide: Option<Hidden>,
    /// The outermost field around the fault.
    top: Option<String>,
}

impl From<Problem> for Fault {
    fn from(problem: Problem) -> Self {
        Fault(Box::new(Details { problem, missing: None, follows: false, hide: None, top: None }))
    }
}

impl Fault {
    fn within(mut self, node: &Node, field: Option<&str>) -> Self {
        self.0.problem.place.get_or_insert(node.place);
        self.0.missing = None;
        self.0.hide.get_or_insert_with(|| Hidden { address: address(node), meant: field.map(str::to_owned) });
        self.0.top = field.map(str::to_owned);
        self
    }

    /// For a fault in nodes made up while reading, whose addresses mean nothing on the next attempt.
    fn unhidden(mut self) -> Self {
        self.0.hide = None;
        self
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.problem.fmt(f)
    }
}

impl std::error::Error for Fault {}

impl de::Error for Fault {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Problem::new(message.to_string()).into()
    }

    fn missing_field(field: &'static str) -> Self {
        let mut fault = Fault::from(missing(field));
        fault.0.missing = Some(field);
        fault
    }
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    node: &'a Node,
    /// The field being read, for messages.
    name: &'a str,
    foreign: &'a [&'a str],
    hidden: &'a [Hidden],
}

impl<'a> Reader<'a> {
    fn child(self, node: &'a Node, name: &'a str) -> Self {
        Reader { node, name, foreign: &[], hidden: self.hidden }
    }

    fn hiding(self, node: &Node) -> Option<&'a Hidden> {
        self.hidden.iter().find(|hidden| hidden.address == address(node))
    }

    fn expected(self, what: &str) -> Fault {
        let subject = if self.name.is_empty() { "this".to_owned() } else { format!("`{}`", self.name) };
        let problem =
            Problem::new(format!("{subject} must be {what}, not {}", self.node.describe())).at(self.node.place);
        match self.node.text() {
            Some(text) if text.contains(',') && text.replace(',', ".").parse::<f64>().is_ok() => {
                problem.hint("write decimals with a point, and lists in [...]")
            }
            Some(text) if text.ends_with('%') => problem.hint("write a share of 1, such as 0.05 for 5 %"),
            Some(text) if text.starts_with(|c: char| c.is_ascii_digit()) && text.ends_with(char::is_alphabetic) => {
                problem.hint("leave out the unit; numbers are in SI units, and lengths of signals in samples")
            }
            _ => problem,
        }
        .into()
    }

    fn number(self) -> Option<f64> {
        self.node.text()?.parse().ok().filter(|x: &f64| x.is_finite())
    }

    fn integer<T: TryFrom<i128>>(self, what: &str) -> Result<T, Fault> {
        let exact = self.node.text().and_then(|text| text.parse::<i128>().ok());
        let whole = exact.or_else(|| self.number().filter(|x| x.fract() == 0.0).map(|x| x as i128));
        whole.and_then(|n| T::try_from(n).ok()).ok_or_else(|| self.expected(what))
    }

    fn entries<'de, V: Visitor<'de>>(self, fields: Option<&[&str]>, visitor: V) -> Result<V::Value, Fault> {
        if !self.node.is_null() && !matches!(self.node.body, Body::Map(_)) {
            let example = fields.and_then(|fields| fields.first()).map(|first| format!(", such as {{{first}: ...}}"));
            return Err(self.expected(&format!("a mapping{}", example.unwrap_or_default())));
        }
        let entries = self.node.entries();
        visitor.visit_map(Entries { reader: self, fields, rest: entries.iter(), current: None }).map_err(|mut fault| {
            let mut hidden = entries.iter().filter_map(|entry| self.hiding(&entry.value));
            fault.0.follows |= fault.0.missing.is_some_and(|field| hidden.any(|h| h.meant.as_deref() == Some(field)));
            fault
        })
    }

    fn items<'de, V: Visitor<'de>>(self, length: Option<usize>, visitor: V) -> Result<V::Value, Fault> {
        let visit = |items: &[Node]| {
            if let Some(length) = length.filter(|&length| length != items.len()) {
                return Err(self.expected(&format!("a list of {length} values")));
            }
            visitor.visit_seq(Items { reader: self, rest: items.iter() })
        };
        match &self.node.body {
            // An item of a tuple cannot be passed over alone.
            Body::List(items) if length.is_some() => visit(items).map_err(Fault::unhidden),
            Body::List(items) => visit(items),
            _ if self.node.is_null() => visit(&[]),
            _ if self.node.is_range() => visit(&self.node.expand_range()?).map_err(Fault::unhidden),
            _ => visit(std::slice::from_ref(self.node)),
        }
    }
}

macro_rules! integers {
    ($($method:ident $visit:ident $what:literal)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
            visitor.$visit(self.integer($what)?)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for Reader<'_> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match &self.node.body {
            Body::Scalar(scalar) => visitor.visit_str(&scalar.text),
            Body::List(_) => self.items(None, visitor),
            Body::Map(_) => self.entries(None, visitor),
        }
    }

    serde::forward_to_deserialize_any!(i8 i16 char bytes byte_buf unit unit_struct identifier ignored_any);

    integers! {
        deserialize_u8 visit_u8 "a whole number from 0 to 255"
        deserialize_u16 visit_u16 "a whole number from 0 to 65535"
        deserialize_u32 visit_u32 "a whole number from 0 to 4294967295"
        deserialize_u64 visit_u64 "a whole number, 0 or more"
        deserialize_i32 visit_i32 "a whole number"
        deserialize_i64 visit_i64 "a whole number"
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.deserialize_f64(visitor)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_f64(self.number().ok_or_else(|| self.expected("a number"))? + 0.0)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.node.text().map(str::to_lowercase).as_deref() {
            Some("true" | "yes" | "on") => visitor.visit_bool(true),
            Some("false" | "no" | "off") => visitor.visit_bool(false),
            _ => Err(self.expected("`true` or `false`")),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match &self.node.body {
            Body::Scalar(scalar) if scalar.quoted || !scalar.text.is_empty() => visitor.visit_str(&scalar.text),
            _ => Err(self.expected("text")),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        if self.node.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.items(None, visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, Fault> {
        self.items(Some(length), visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        name: &str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Fault> {
        match &self.node.body {
            _ if name != "$path" => self.items(Some(length), visitor),
            Body::Scalar(scalar) if !scalar.text.is_empty() => {
                let origin = Node::scalar(scalar.from_command_line.to_string(), self.node.place);
                visitor.visit_seq(SeqDeserializer::new([self, self.child(&origin, "")].into_iter()))
            }
            _ => Err(self.expected("a path, in quotes if it begins with a brace")),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.entries(None, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, fields: &[&str], visitor: V) -> Result<V::Value, Fault> {
        self.entries(Some(fields), visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, name: &str, variants: &[&str], visitor: V) -> Result<V::Value, Fault> {
        let nothing = Node::scalar("", self.node.place);
        let (variant, content) = match &self.node.body {
            Body::Scalar(_) if name == "$shape" => ("Scalar", self),
            Body::Map(_) if name == "$shape" && !self.node.is_range() => ("Map", self),
            _ if name == "$shape" => ("List", self),
            Body::Scalar(scalar) if !scalar.text.is_empty() => (&*scalar.text, self.child(&nothing, &scalar.text)),
            Body::Map(entries) if entries.len() == 1 => {
                (&*entries[0].key, self.child(&entries[0].value, &entries[0].key))
            }
            _ => return Err(self.expected(&format!("one of {}", variants.join(", ")))),
        };
        if !variants.contains(&variant) {
            let mut problem = Problem::unknown("choice", variant, variants).at(self.node.place);
            if !self.name.is_empty() {
                problem.message += &format!(" for `{}`", self.name);
            }
            return Err(problem.into());
        }
        visitor.visit_enum(Variant { variant, content })
    }
}

impl<'de> IntoDeserializer<'de, Fault> for Reader<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

struct Items<'a> {
    reader: Reader<'a>,
    rest: std::slice::Iter<'a, Node>,
}

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Fault;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Fault> {
        let reader = self.reader;
        let item = self.rest.find(|item| reader.hiding(item).is_none());
        item.map(|item| seed.deserialize(reader.child(item, reader.name)).map_err(|fault| fault.within(item, None)))
            .transpose()
    }
}

struct Entries<'a> {
    reader: Reader<'a>,
    fields: Option<&'a [&'a str]>,
    rest: std::slice::Iter<'a, Entry>,
    current: Option<&'a Entry>,
}

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = Fault;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Fault> {
        let reader = self.reader;
        self.current =
            self.rest.find(|entry| !reader.foreign.contains(&&*entry.key) && reader.hiding(&entry.value).is_none());
        let Some(entry) = self.current else { return Ok(None) };
        if let Some(fields) = self.fields.filter(|fields| !fields.contains(&&*entry.key)) {
            let known = [fields, reader.foreign].concat();
            let fault = Fault::from(Problem::unknown("field", &entry.key, &known).at(entry.place));
            return Err(fault.within(&entry.value, suggest(&entry.key, &known)));
        }
        let key = Node::scalar(entry.key.clone(), entry.place);
        seed.deserialize(reader.child(&key, reader.name)).map(Some).map_err(|fault| fault.within(&entry.value, None))
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Fault> {
        let Entry { key, value, .. } = self.current.expect("serde asks for a key first");
        seed.deserialize(self.reader.child(value, key)).map_err(|fault| fault.within(value, Some(key)))
    }
}

struct Variant<'a> {
    variant: &'a str,
    content: Reader<'a>,
}

impl<'de, 'a> de::EnumAccess<'de> for Variant<'a> {
    type Error = Fault;
    type Variant = Reader<'a>;

    fn variant_seed<V: DeserializeSeed<'de>>(self, seed: V) -> Result<(V::Value, Reader<'a>), Fault> {
        Ok((seed.deserialize(StrDeserializer::<Fault>::new(self.variant))?, self.content))
    }
}

impl<'de> de::VariantAccess<'de> for Reader<'_> {
    type Error = Fault;

    fn unit_variant(self) -> Result<(), Fault> {
        if self.node.is_null() || matches!(&self.node.body, Body::Map(entries) if entries.is_empty()) {
            return Ok(());
        }
        let hint = format!("write just `{}`", self.name);
        Err(Problem::new(format!("`{}` takes no settings", self.name)).hint(hint).at(self.node.place).into())
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value, Fault> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, Fault> {
        self.items(Some(length), visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: &[&str], visitor: V) -> Result<V::Value, Fault> {
        self.entries(Some(fields), visitor)
    }
}
