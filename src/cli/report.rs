//! `shmake report`.

use std::io::Write;
use std::path::{Path, PathBuf};

use shmake_core::{Problem, count};

use super::args::StudyArgs;
use super::{Outcome, note, select};
use crate::report::{Options, Report};

#[derive(clap::Args)]
pub struct ReportArgs {
    #[command(flatten)]
    study: StudyArgs,
    /// Report only on these stages or cells, and what they need
    #[arg(value_name = "STAGE")]
    stages: Vec<String>,
    /// The page to write [default: the study's name with .html, in the current folder]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Also write each figure as SVG, PNG and CSV, and each table as Markdown and LaTeX, into this folder
    #[arg(long, value_name = "DIR")]
    figures: Option<PathBuf>,
    /// The most panels in a figure; of a larger sweep, some are picked
    #[arg(long, value_name = "N", default_value_t = 6, value_parser = clap::value_parser!(u8).range(1..=60))]
    panels: u8,
}

fn write(path: &Path, content: &[u8]) -> shmake_core::Result<()> {
    super::export::replace(path, |file| Ok(file.write_all(content)?))
}

pub fn report(args: &ReportArgs) -> Outcome {
    let engine = args.study.engine()?;
    let named = || Path::new(args.study.study.file_name().unwrap_or_default()).with_extension("html");
    let page = args.output.clone().unwrap_or_else(named);
    if !page.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("html") || ending.eq_ignore_ascii_case("htm"))
    {
        let problem = Problem::new(format!("a report is a web page, and {} is not named like one", page.display()));
        return Err(problem.hint("end it in .html; for a PDF, print the page from a browser").into());
    }
    let cells = engine.study.closure(&engine.study.targets(&args.stages)?);
    let what = if args.stages.is_empty() { "the study".into() } else { format!("`{}`", args.stages.join("`, `")) };
    let results = select::current(&engine, &args.study, &cells, &what)?.results;
    note(&super::run::cautions(&engine, &cells, &results));

    let options = Options { panels: args.panels.into(), settings: &args.study.set };
    let report = select::healing(&engine, &cells, &results, |results| Report::new(&engine, &cells, results, &options))?;
    write(&page, report.page.as_bytes())?;
    note(&format!("wrote {}\n", page.display()));
    if let Some(folder) = &args.figures {
        let files = report.files(|name, content| write(&folder.join(name), content))?;
        note(&format!("wrote {} into {}\n", count(files, "file"), folder.display()));
    }
    Ok(())
}
