//! `--set name=value` and `--set stage.field=value`, applied to the tree before anything reads it.

use shmake_core::Problem;
use shmake_core::tree::{self, Body, Entry, MAX_DEPTH, Node, Place};

/// Applies the argument with this index. Returns the name of the param it set, if it set one.
pub fn apply(root: &mut Node, argument: &str, index: usize) -> Result<Option<String>, Vec<Problem>> {
    let place = Place::Argument(index);
    let fail = |problem: Problem| vec![problem.at(place)];
    let Some((name, value)) = argument.split_once('=') else {
        return Err(fail(
            Problem::new("`--set` needs a value").hint("write --set name=value or --set stage.field=value"),
        ));
    };
    let value = tree::parse_argument(value, index)?;
    let steps: Vec<&str> = name.trim().split('.').collect();
    if steps.len() > MAX_DEPTH {
        return Err(fail(Problem::new(format!("this name has more than {MAX_DEPTH} parts"))));
    }
    let has = |section, steps: &[&str]| {
        root.get(section).and_then(|section| steps.iter().try_fold(section, |node, step| node.child(step))).is_some()
    };
    let section = match steps[..] {
        _ if has("params", &steps) => "params",
        ["seed"] => return set(root, &steps, value).map(|()| None).map_err(fail),
        [stage, _, ..] if has("stages", &[stage]) => "stages",
        ["slurm", _, ..] => return set(root, &steps, value).map(|()| None).map_err(fail),
        _ => return Err(fail(unknown(root, &steps))),
    };
    set(root, &[&[section], &steps[..]].concat(), value).map_err(fail)?;
    Ok((section == "params").then(|| steps[0].to_owned()))
}

fn unknown(root: &Node, steps: &[&str]) -> Problem {
    let keys = |node: Option<&Node>| {
        node.map_or(&[][..], Node::entries).iter().map(|entry| entry.key.clone()).collect::<Vec<_>>()
    };
    let (params, stages) = (root.get("params"), root.get("stages"));
    match steps {
        [name] if keys(stages).contains(&(*name).into()) => Problem::new(format!("`{name}` is a stage, not a param"))
            .hint(format!("name a field: --set {name}.FIELD=value")),
        [name] if keys(params).is_empty() => Problem::new(format!("unknown param `{name}`"))
            .hint("this study has no params; set a stage's field with --set stage.field=value"),
        [name] => Problem::unknown("param", name, &keys(params)),
        [name, field, ..] if keys(params).contains(&(*name).into()) => Problem::unknown(
            &format!("field of the param `{name}`:"),
            field,
            &keys(params.and_then(|params| params.get(name))),
        ),
        _ => Problem::unknown("stage or param", steps[0], &[keys(stages), keys(params)].concat()),
    }
}

fn set(node: &mut Node, steps: &[&str], value: Node) -> Result<(), Problem> {
    let Some((step, rest)) = steps.split_first() else {
        *node = value;
        return Ok(());
    };
    if node.is_null() {
        node.body = Body::Map(Vec::new());
    }
    let described = node.describe();
    let child = match &mut node.body {
        Body::Map(entries) => {
            let at = entries.iter().position(|entry| *entry.key == **step).unwrap_or_else(|| {
                entries.push(Entry { key: (*step).into(), place: value.place, value: Node::scalar("", value.place) });
                entries.len() - 1
            });
            if rest.is_empty() {
                entries[at].place = value.place;
            }
            Some(&mut entries[at].value)
        }
        Body::List(items) => step.parse().ok().and_then(|at: usize| items.get_mut(at)),
        Body::Scalar(_) => None,
    };
    let no_such = || Problem::new(format!("there is no `{step}` in {described}")).hint("set the whole value instead");
    set(child.ok_or_else(no_such)?, rest, value)
}
