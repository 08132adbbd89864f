//! National Instruments' TDMS, as its "TDMS File Format Internal Structure" describes it.

mod scaling;
mod segments;

use std::collections::HashMap;
use std::rc::Rc;

use crate::{Kind, Result, Start, Variable};
use segments::Object;

/// Seconds from 1904, where LabVIEW's time begins, to 1970.
const EPOCH: f64 = 2_082_844_800.0;

/// A time is a number of seconds since 1904.
#[derive(Clone)]
enum Property {
    Number(f64),
    Text(String),
}

#[derive(Clone, Default)]
struct Properties(HashMap<String, Property>);

impl Properties {
    fn number(&self, name: &str) -> Option<f64> {
        if let Some(Property::Number(x)) = self.0.get(name) { Some(*x) } else { None }
    }

    fn text(&self, name: &str) -> Option<&str> {
        if let Some(Property::Text(text)) = self.0.get(name) { Some(text) } else { None }
    }
}

pub fn read(bytes: &[u8]) -> Result<Vec<Variable<'_>>> {
    let objects: Vec<Rc<Object>> = segments::read(bytes)?.into_iter().map(Rc::new).collect();
    let by_path: HashMap<&str, &Rc<Object>> = objects.iter().map(|object| (&*object.path, object)).collect();
    let mut all = Vec::new();
    for object in &objects {
        // A channel's path is /'group'/'name', with quotes in them doubled.
        let inner = object.path.strip_prefix("/'").and_then(|path| path.strip_suffix('\''));
        let Some((group, name)) = inner.and_then(|inner| inner.split_once("'/'")) else { continue };
        let owners = [&*object.path, &format!("/'{group}'"), "/"].map(|path| by_path.get(path).copied());
        let scaled_by = owners.into_iter().flatten().find(|owner| scaling::count(&owner.properties) > 0).cloned();
        let (scope, name) = (format!("{}/", group.replace("''", "'")), name.replace("''", "'"));
        all.push(channel(object.clone(), scaled_by, (&scope, &name)));
    }
    Ok(all)
}

/// `scaled_by` is the channel, group or file whose properties hold the scales.
fn channel<'a>(object: Rc<Object<'a>>, scaled_by: Option<Rc<Object<'a>>>, place: (&str, &str)) -> Variable<'a> {
    let (own, shape, properties) = (object.clone(), vec![object.count], &object.properties);
    let is_spectrum =
        properties.text("wf_xunit_string") == Some("Hz") || properties.text("wf_xname") == Some("Frequency");
    let mut variable = match object.kind.clone().unwrap_or(Kind::Numbers) {
        _ if is_spectrum => Variable::other(place, shape, "a spectrum"),
        Kind::Other(what) => Variable::other(place, shape, what),
        kind => {
            let read = move || Ok(scaling::apply(&own, scaled_by.as_ref().map(|owner| &owner.properties))?.into());
            Variable::new(place, shape, kind, read).stepping(properties.number("wf_increment"))
        }
    };
    variable.unit = properties.text("unit_string").unwrap_or_default().to_owned();
    // A waveform in relative time starts at 0.
    let times =
        ["wf_start_time", "NI_ExpStartTimeStamp"].map(|name| properties.number(name).filter(|&time| time > 86_400.0));
    let offset = properties.number("wf_start_offset").unwrap_or(0.0);
    variable.start = times[0].or(times[1]).map(|time| Start::Seconds(time - EPOCH + offset));
    variable
}
