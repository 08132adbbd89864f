//! Tables as aligned text.

use shmake_data::Table;
pub use shmake_figures::printable;

use crate::report::table::{Column, columns};
pub use crate::report::table::{scores, three_digits};

pub fn table(table: &Table) -> String {
    let mut lines = vec![String::new(); table.rows.len() + 1];
    for Column { texts, is_text } in columns(table) {
        let width = texts.iter().map(|text| text.chars().count()).max().unwrap_or(0);
        for (line, text) in lines.iter_mut().zip(texts) {
            *line += &if is_text { format!("{text:<width$}  ") } else { format!("{text:>width$}  ") };
        }
    }
    lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
}
