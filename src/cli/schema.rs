//! `shmake schema`: the JSON Schema of a study, for editors. It is made from the kinds' own schemas, widened to
//! the spellings that the reader takes. Draft 7 is the one that editors know best.

use std::io::Write;

use serde_json::{Map, Value, json};
use shmake_core::{Gather, Kind};

use super::Outcome;
use crate::kinds;
use crate::study::Resources;

/// Where a study's first line tells editors to look.
pub const FILE: &str = "shmake.schema.json";

pub fn schema(out: &mut impl Write) -> Outcome {
    Ok(out.write_all(text().as_bytes())?)
}

pub fn text() -> String {
    format!("{}\n", study())
}

fn defined(name: &str) -> Value {
    json!({"$ref": format!("#/definitions/{name}")})
}

fn study() -> Value {
    let number = json!({"anyOf": [{"type": "number"}, defined("numeral"), defined("param")]});
    let mut definitions = Map::from_iter([
        ("param".into(), json!({"type": "string", "pattern": r"\$\{[^}]+\}"})),
        // YAML 1.1 takes `1e-3` for text.
        ("numeral".into(), json!({"type": "string", "pattern": r"^[-+]?[0-9.]+([eE][-+]?[0-9]+)?$"})),
        (
            "range".into(),
            json!({
                "type": "object",
                "properties": {"from": number, "to": number, "step": number},
                "required": ["from", "to"],
                "additionalProperties": false,
            }),
        ),
    ]);
    define("slurm", schemars::schema_for!(Resources).to_value(), &mut definitions);
    let (mut names, mut cases) = (vec![defined("param")], Vec::new());
    for kind in kinds::ALL.iter() {
        let (name, schema) = (kind.about.name, with_wiring(kind));
        names.push(json!({"const": name, "description": schema["description"]}));
        cases.push(
            json!({"if": {"properties": {"kind": {"const": name}}, "required": ["kind"]}, "then": defined(name)}),
        );
        define(name, schema, &mut definitions);
    }
    let stage =
        json!({"type": "object", "properties": {"kind": {"anyOf": names}}, "required": ["kind"], "allOf": cases});
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A study of shmake",
        "type": "object",
        "properties": {
            "seed": {"description": "Where every random draw comes from. 0 if left out.", "allOf": [number]},
            "params": {"description": "Values for `${name}` and `--set name=value`.", "type": ["object", "null"]},
            "slurm": defined("slurm"),
            "stages": {"description": "The stages, by name and in any order.", "type": "object", "additionalProperties": stage},
        },
        "required": ["stages"],
        "additionalProperties": false,
        "definitions": definitions,
    })
}

/// A kind's schema with the fields that the engine reads for it.
fn with_wiring(kind: &Kind) -> Value {
    let (about, mut schema) = (kind.about, (kind.schema)().to_value());
    let mut required = schema["required"].as_array().cloned().unwrap_or_default();
    let names = |description: &str| json!({"description": description, "type": "array", "items": {"type": "string"}});
    for field in about.wiring() {
        schema["properties"][field] = match field {
            "kind" => json!({}),
            "matrix" => json!({
                "description": "Makes a cell for each combination. An axis is a list, or a mapping from names to values.",
                "type": "object",
            }),
            "seed" => {
                json!({"description": "Makes an independent copy of a stage that draws random numbers.", "type": "integer"})
            }
            "slurm" => json!({"allOf": [defined("slurm")]}),
            "input" if about.gather == Gather::Nothing => names("A stage, or one of its cells."),
            "input" => names("One or more stages or cells."),
            "split" => names("A split of the same records."),
            "model" => names("A `train` stage or cell, or an exported model."),
            _ => names("The matrix axes to gather."),
        };
        required.extend(["input", "split", "model"].contains(&field).then(|| field.into()));
    }
    schema["required"] = required.into();
    schema
}

/// Adds a schema and its own definitions, whose names get its name in front.
fn define(name: &str, mut schema: Value, definitions: &mut Map<String, Value>) {
    let root = schema.as_object_mut().expect("fields are a mapping");
    let own = root.shift_remove("$defs").unwrap_or_default();
    root.retain(|key, _| !["$schema", "title"].contains(&&**key));
    definitions.insert(name.into(), widened(&schema, name));
    for (inner, schema) in own.as_object().into_iter().flatten() {
        definitions.insert(format!("{name}.{inner}"), widened(schema, name));
    }
}

/// The schema of a place where a param may stand too.
fn or_param(schema: &Value, owner: &str) -> Value {
    let mut inner = widened(schema, owner);
    let mut outer = Map::new();
    for key in ["description", "default"] {
        outer.extend(inner.as_object_mut().and_then(|inner| inner.shift_remove_entry(key)));
    }
    let mut forms = match inner.get("anyOf") {
        Some(Value::Array(forms)) => forms.clone(),
        _ => vec![inner],
    };
    forms.push(defined("param"));
    outer.insert("anyOf".into(), forms.into());
    outer.into()
}

fn widened(schema: &Value, owner: &str) -> Value {
    let Some(keys) = schema.as_object() else { return schema.clone() };
    let (mut own, mut forms, mut notes) = (Map::new(), Vec::new(), Map::new());
    for (key, value) in keys {
        let value = match (&**key, value) {
            ("format" | "writeOnly", _) => continue,
            ("description" | "default", _) => {
                notes.insert(key.clone(), value.clone());
                continue;
            }
            ("oneOf" | "anyOf", Value::Array(all)) => {
                forms.extend(all.iter().map(|form| widened(form, owner)));
                continue;
            }
            ("$ref", Value::String(path)) => path.replace("$defs/", &format!("definitions/{owner}.")).into(),
            ("properties", Value::Object(fields)) => {
                fields.iter().map(|(name, field)| (name, or_param(field, owner))).collect()
            }
            ("items" | "additionalProperties", Value::Object(_)) => or_param(value, owner),
            _ => value.clone(),
        };
        own.insert(key.clone(), value);
    }

    let is =
        |name: &str| schema["type"] == name || schema["type"].as_array().is_some_and(|all| all.contains(&name.into()));
    if is("number") || is("integer") {
        forms.push(defined("numeral"));
    } else if is("string") && !keys.contains_key("const") && !keys.contains_key("enum") {
        // A name stays as it is written, even if it looks like a number.
        forms.push(json!({"type": ["number", "boolean"]}));
    } else if let Some(item) = own.get("items") {
        forms.extend((schema["minItems"].as_u64() < Some(2)).then(|| item.clone()));
        forms.push(defined("range"));
    } else if let Some(fields) = schema["properties"].as_object() {
        // A choice whose fields all have defaults may be written as its bare name.
        if keys.contains_key("additionalProperties") {
            forms.extend(fields.keys().map(|name| json!({"const": name})));
        }
        own.insert("additionalProperties".into(), false.into());
    }
    if forms.is_empty() && !own.contains_key("$ref") {
        return notes.into_iter().chain(own).collect();
    }
    if !own.is_empty() {
        forms.insert(0, own.into());
    }
    notes.insert("anyOf".into(), forms.into());
    notes.into()
}
