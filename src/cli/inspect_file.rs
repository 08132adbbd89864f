//! `shmake inspect`: what a data file holds, and a stage that loads it.

use std::io::Write;
use std::path::PathBuf;

use shmake_core::{Error, Problem, listing};
use shmake_load::yaml_scalar;

use super::Outcome;
use super::text::{self, printable};

const SHOWN_VARIABLES: usize = 200;

#[derive(clap::Args)]
pub struct InspectArgs {
    /// A file of any format that `load` reads
    file: PathBuf,
}

pub fn inspect(args: &InspectArgs, out: &mut impl Write) -> Outcome {
    let bytes = fs_err::read(&args.file)
        .map_err(|error| Problem::new(error.to_string()).hint("give the path of a data file"))?;
    let (name, mut found) = (args.file.display().to_string(), shmake_load::inspect(&args.file, &bytes));
    let mut about = format!("{}: {}, {}\n", printable(&name), found.format, bytesize::ByteSize(bytes.len() as u64));
    if !found.contents.rows.is_empty() {
        let hidden = found.contents.rows.len().saturating_sub(SHOWN_VARIABLES);
        found.contents.rows.truncate(SHOWN_VARIABLES);
        about += &format!("\n{}", text::table(&found.contents));
        about.extend((hidden > 0).then(|| format!("and {hidden} more\n")));
    }
    if let Ok(loaded) = &found.loaded {
        about += &format!("\nThis stage loads {loaded}:\n{}\n", printable(&listing(&loaded.channels)));
        about.extend(loaded.cautions.iter().map(|caution| format!("Caution: {caution}\n")));
    }
    // As comments, so that the whole output is a study.
    about.lines().try_for_each(|line| writeln!(out, "{}", format!("# {line}").trim_end()))?;
    found.loaded.map_err(Error::from)?;
    // Brackets alone are also tried as part of a name.
    let literal = |c: char| if "*?[{".contains(c) { format!("[{c}]") } else { c.into() };
    let name = if name.contains(['*', '?', '{']) { name.chars().map(literal).collect() } else { name };
    writeln!(out, "stages:\n  records:\n    kind: load\n    files: {}", yaml_scalar(&name))?;
    Ok(found.fields.iter().try_for_each(|field| writeln!(out, "    {}", printable(field)))?)
}
