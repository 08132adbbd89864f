//! `shmake kinds`: the stage reference, made from each kind's schema. It reads as text and as Markdown.

use std::collections::HashSet;
use std::io::Write;

use serde_json::{Value, json};
use shmake_core::{Gather, Kind, Type};

use super::Outcome;
use super::args::KindsArgs;
use crate::kinds;
use crate::run::as_typed;

const PREFACE: &str = "# Stage reference

This page is the output of `shmake kinds --all`; `shmake kinds KIND` prints one section.

Every stage takes `kind`, `matrix` and [`slurm`](slurm.md), and one that draws random numbers takes `seed`. A single value stands
for a list of one, and `{from: 0.01, to: 0.1, step: 0.01}` for a list of numbers. Units are SI, and lengths of
signals are in samples. [The guide](guide.md) explains matrices and filters.
";

pub fn kinds(args: &KindsArgs, out: &mut impl Write) -> Outcome {
    let chosen = match &args.kind {
        Some(name) => std::slice::from_ref(kinds::find(name)?),
        None => &kinds::ALL[..],
    };
    if args.json {
        let kinds = chosen
            .iter()
            .map(|kind| json!({"kind": kind.about.name, "version": kind.about.version, "schema": (kind.schema)()}));
        writeln!(out, "{}", Value::from_iter(kinds))?;
    } else if args.all {
        write!(out, "{PREFACE}")?;
        chosen.iter().try_for_each(|kind| write!(out, "\n{}", section(kind)))?;
    } else if args.kind.is_some() {
        write!(out, "{}", section(&chosen[0]))?;
    } else {
        for kind in chosen {
            let schema = (kind.schema)().to_value();
            let first_paragraph = text(&schema["description"]).split("\n\n").next().unwrap_or("").replace('\n', " ");
            writeln!(
                out,
                "{:16} {}",
                kind.about.name,
                first_paragraph.split_inclusive(". ").next().unwrap_or("").trim_end()
            )?;
        }
    }
    Ok(())
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}

fn section(kind: &Kind) -> String {
    let (about, schema) = (kind.about, (kind.schema)().to_value());
    let mut page = Page { root: &schema, seen: HashSet::new(), text: String::new() };
    page.text = format!("## {}\n\n{}\n\nGives {}.\n\n", about.name, text(&schema["description"]), about.gives);
    let takes = about.takes.iter().map(Type::to_string).collect::<Vec<_>>().join(" or ");
    for field in about.wiring() {
        page.text += &match (field, about.gather) {
            ("input", Gather::Nothing) => format!("- `input` (required): A stage or cell that gives {takes}.\n"),
            ("input", _) => format!("- `input` (required): One or more stages or cells that give {takes}.\n"),
            ("split", _) => "- `split` (required): A split of the same records.\n".into(),
            ("model", _) => {
                "- `model` (required): A `train` stage or cell, or an exported `.safetensors` file.\n".into()
            }
            ("over", _) => "- `over` (list of text): The matrix axes to gather. The others stay apart.\n".into(),
            _ => String::new(),
        };
    }
    page.details(&schema, 0);
    page.text
}

struct Page<'a> {
    root: &'a Value,
    /// Definitions that have been spelled out; layers contain layers.
    seen: HashSet<&'a str>,
    text: String,
}

fn alternatives(schema: &Value) -> impl Iterator<Item = &Value> {
    ["oneOf", "anyOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten()
}

impl<'a> Page<'a> {
    fn definition(&self, schema: &'a Value) -> Option<(&'a str, &'a Value)> {
        let name = schema["$ref"].as_str()?.rsplit('/').next()?;
        Some((name, &self.root["$defs"][name]))
    }

    /// The names of the types that a schema allows.
    fn types(&self, schema: &'a Value, depth: usize) -> Vec<String> {
        match self.definition(schema) {
            _ if depth > 6 => return Vec::new(),
            Some(("Filter", _)) => return vec!["filter".into()],
            Some((_, definition)) => return self.types(definition, depth + 1),
            None => {}
        }
        let declared = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
        let own = declared.iter().filter_map(|name| {
            Some(match (text(name), text(&schema["format"])) {
                ("" | "null", _) => return None,
                (_, format @ ("path" | "label")) => format.into(),
                ("string", _) if schema.get("const").or(schema.get("enum")).is_some() => "choice".into(),
                ("string", _) => "text".into(),
                ("integer", _) => "whole number".into(),
                ("boolean", _) => "true or false".into(),
                ("object", _) => "mapping".into(),
                ("array", _) => match &self.types(&schema["items"], depth + 1)[..] {
                    [item] => format!("list of {item}"),
                    _ => "list".into(),
                },
                (other, _) => other.into(),
            })
        });
        let all = own.chain(alternatives(schema).flat_map(|other| self.types(other, depth + 1)));
        all.collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }

    fn item(&mut self, indent: usize, name: &str, facts: &[String], description: &str) {
        let facts = if facts.is_empty() { String::new() } else { format!(" ({})", facts.join(", ")) };
        let description = description.split_whitespace().collect::<Vec<_>>().join(" ");
        let colon = if description.is_empty() { "" } else { ": " };
        self.text += &format!("{:indent$}- `{name}`{facts}{colon}{description}\n", "");
    }

    /// Lists a schema's fields or choices, and theirs below them.
    fn details(&mut self, schema: &'a Value, indent: usize) {
        if let Some((name, definition)) = self.definition(schema) {
            if name != "Filter" && self.seen.insert(name) {
                self.details(definition, indent);
            }
            return;
        }
        let choices = schema["enum"].as_array().into_iter().flatten().chain(schema.get("const"));
        for choice in choices.filter_map(Value::as_str) {
            self.item(
                indent,
                choice,
                &[],
                if schema.get("const").is_some() { text(&schema["description"]) } else { "" },
            );
        }
        // A choice with settings is a mapping with one field, whose description stands on the mapping.
        let is_choice = schema["additionalProperties"] == false
            && schema["properties"].as_object().is_some_and(|fields| fields.len() == 1);
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            let mut facts = vec![self.types(field, 0).join(" or ")];
            facts.retain(|fact| !fact.is_empty());
            match field.get("default").map(as_typed).filter(|default| !["none", "[]", "{}"].contains(&&**default)) {
                Some(default) => facts.push(format!("default `{default}`")),
                None if !is_choice
                    && schema["required"].as_array().is_some_and(|names| names.contains(&json!(name))) =>
                {
                    facts.push("required".into());
                }
                None => {}
            }
            self.item(indent, name, &facts, text(&if is_choice { schema } else { field }["description"]));
            self.details(field, indent + 2);
        }
        let nested = ["items", "additionalProperties"].into_iter().filter_map(|key| schema.get(key));
        for inner in alternatives(schema).chain(nested) {
            self.details(inner, indent);
        }
    }
}
