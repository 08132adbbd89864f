//! Records in Excel's workbooks. A sheet is read as the text that it would be saved as.

use shmake_core::{Context, Problem, Result};
use shmake_formats::xlsx::Workbook;

use crate::columns::{Record, flow};
use crate::delimited::Separator;
use crate::load::{Load, unreadable};
use crate::pattern;

/// The name and the text of each sheet that is not empty, among those that `wanted` accepts.
pub fn sheets(
    name: &str,
    bytes: &[u8],
    wanted: impl Fn(&str) -> bool,
) -> std::result::Result<Vec<(String, String)>, Problem> {
    let mut workbook = Workbook::open(bytes).map_err(|error| unreadable(name, error))?;
    let mut sheets = Vec::new();
    for sheet in workbook.sheets().into_iter().filter(|sheet| wanted(sheet)) {
        let text = workbook.text(&sheet).map_err(|error| unreadable(name, error))?;
        sheets.extend((!text.is_empty()).then_some((sheet, text)));
    }
    Ok(sheets)
}

pub fn read(load: &Load, name: &str, bytes: &[u8], cx: &dyn Context) -> Result<Record> {
    let patterns: Vec<_> = load.variables.iter().map(|wanted| pattern::name_matcher(wanted)).collect();
    let mut found = sheets(name, bytes, |sheet| patterns.is_empty() || patterns.iter().any(|matches| matches(sheet)))?;
    // Notes often have a sheet of their own.
    let has_numbers = |text: &String| {
        text.lines().filter(|line| line.split('\t').any(|cell| cell.parse::<f64>().is_ok())).nth(1).is_some()
    };
    if found.iter().any(|(_, text)| has_numbers(text)) {
        found.retain(|(_, text)| has_numbers(text));
    }
    match &found[..] {
        [(_, text)] => Ok(crate::text::read(load, name, text, &[Separator::Byte(b'\t')], cx)?.into_record(load, cx)?),
        [] if patterns.is_empty() => {
            Err(Problem::new(format!("{name}: the workbook is empty")).hint("leave it out with `exclude`").into())
        }
        [] => {
            let known: Vec<String> = sheets(name, bytes, |_| true)?.into_iter().map(|(sheet, _)| sheet).collect();
            Err(crate::columns::within(name, Problem::unknown("sheet", &load.variables[0], &known))
                .field("variables")
                .into())
        }
        [(first, _), ..] => {
            let problem = Problem::new(format!(
                "{name}: any of the sheets {} may hold the record",
                flow(found.iter().map(|(sheet, _)| sheet))
            ));
            Err(problem.hint(format!("say which: `variables: {}`", flow([first]))).into())
        }
    }
}
