//! Why a cell would run, from its recipe now and at its last run.

use std::collections::HashMap;

use serde_json::Value;
use shmake_core::count;

use super::recipe::{Recipe, RecordFact};

/// `inputs` names the recipe's inputs, then its split; `files` its declared files. Inputs that are not
/// computed yet are passed over.
pub fn differences(old: &Recipe, new: &Recipe, inputs: &[&str], files: &[&str]) -> Vec<String> {
    if old.kind != new.kind {
        return vec![format!("kind {} -> {}", old.kind, new.kind)];
    }
    let mut reasons = Vec::new();
    if old.version != new.version {
        reasons.push(format!(
            "this release computes `{}` differently (version {} -> {})",
            new.kind, old.version, new.version
        ));
    }
    values("", &Value::Object(old.fields.clone()), &Value::Object(new.fields.clone()), &mut reasons);
    for (at, name) in ["the study's seed", "seed"].iter().enumerate() {
        if let Some((old, new)) = old.seed.zip(new.seed).filter(|(old, new)| old[at] != new[at]) {
            reasons.push(format!("{name} {} -> {}", old[at], new[at]));
        }
    }
    let changed =
        files.iter().zip(&new.files).enumerate().filter(|(at, (_, digest))| old.files.get(*at) != Some(digest));
    reasons.extend(changed.map(|(_, (name, _))| format!("file {name} changed")));
    records(&old.records, &new.records, &mut reasons);

    if old.inputs.len() != new.inputs.len() {
        reasons.push(format!("inputs {} -> {}", old.inputs.len(), new.inputs.len()));
    } else {
        for ((old, new), name) in old.inputs.iter().zip(&new.inputs).zip(inputs) {
            if new.digest.is_some() && old.digest != new.digest {
                reasons.push(format!("input {name} changed"));
            } else if (&old.source, &old.cell) != (&new.source, &new.cell) {
                reasons.push(format!("an input is now named {name}"));
            }
        }
    }
    if let Some(name) = inputs.last().filter(|_| new.split.is_some() && old.split != new.split) {
        reasons.push(format!("split {name} changed"));
    }
    reasons
}

fn values(path: &str, old: &Value, new: &Value, reasons: &mut Vec<String>) {
    let below = |step: &str| if path.is_empty() { step.to_owned() } else { format!("{path}.{step}") };
    match (old, new) {
        _ if old == new => {}
        (Value::Object(old), Value::Object(new)) => {
            for key in new.keys().chain(old.keys().filter(|key| !new.contains_key(*key))) {
                values(
                    &below(key),
                    old.get(key).unwrap_or(&Value::Null),
                    new.get(key).unwrap_or(&Value::Null),
                    reasons,
                );
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() && new.iter().any(Value::is_object) => {
            for (at, (old, new)) in old.iter().zip(new).enumerate() {
                values(&below(&at.to_string()), old, new, reasons);
            }
        }
        _ => reasons.push(format!("{path} {} -> {}", shortened(old), shortened(new))),
    }
}

fn shortened(value: &Value) -> String {
    let text = as_typed(value);
    text.char_indices().nth(90).map_or(text.clone(), |(end, _)| format!("{}...", &text[..end]))
}

/// A value as it would stand in a study.
pub fn as_typed(value: &Value) -> String {
    let joined = |items: Vec<String>| items.join(", ");
    match value {
        Value::Null => "none".into(),
        Value::Number(number) => number.to_string().trim_end_matches(".0").into(),
        Value::Bool(flag) => flag.to_string(),
        Value::String(text) => text.clone(),
        Value::Array(items) => format!("[{}]", joined(items.iter().map(as_typed).collect())),
        Value::Object(fields) => {
            let given = fields.iter().filter(|(_, value)| !value.is_null());
            format!("{{{}}}", joined(given.map(|(key, value)| format!("{key}: {}", as_typed(value))).collect()))
        }
    }
}

fn records(old: &[RecordFact], new: &[RecordFact], reasons: &mut Vec<String>) {
    let before = reasons.len();
    let mut gone: HashMap<&str, &RecordFact> = old.iter().map(|fact| (&*fact.record, fact)).collect();
    let (mut added, mut changed, mut relabelled) = (Vec::new(), Vec::new(), Vec::new());
    for fact in new {
        match gone.remove(&*fact.record) {
            None => added.push(fact),
            Some(was) if was.content != fact.content => changed.push(fact),
            Some(was) if was.labels != fact.labels => relabelled.push(fact),
            Some(_) => {}
        }
    }
    let removed = old.iter().filter(|fact| gone.contains_key(&*fact.record)).collect();
    for (facts, what) in [(added, "added"), (removed, "removed"), (changed, "changed"), (relabelled, "relabelled")] {
        match &facts[..] {
            [] => {}
            [fact] => reasons.push(format!("file {} {what}", fact.record)),
            [first, ..] => reasons.push(format!("{} {what} ({}, ...)", count(facts.len(), "file"), first.record)),
        }
    }
    if reasons.len() == before && old != new {
        reasons.push("the files are in another order".into());
    }
}
