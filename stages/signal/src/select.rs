use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{About, Check, Context, Data, Filter, Outline, Problem, Result, RowWise, Stage, Summary, Work};
use shmake_data::Part;

/// Keeps some rows, some channels, or both.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Select {
    /// The rows to keep. All, if left out.
    #[serde(default, rename = "where")]
    filter: Filter,
    /// The channels to keep, by name and in the order given. All, if left out.
    #[serde(default)]
    channels: Vec<String>,
}

impl Stage for Select {
    fn about() -> About {
        About::signals("select", 1)
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        if self.filter.is_empty() && self.channels.is_empty() {
            check.problem(Problem::new("this `select` keeps everything").hint("give `where`, `channels` or both"));
        }
        check.filter("where", &self.filter);
        check.distinct("channels", &self.channels);
        let channels = if self.channels.is_empty() { check.input.channels } else { Some(self.channels.len()) };
        Outline { channels, ..check.input.clone() }
    }

    fn work(&self) -> Work<'_> {
        Work::Rows(self)
    }
}

impl RowWise for Select {
    fn map(&self, mut part: Part, _: &dyn Context) -> Result<Part> {
        let mut kept = self.filter.test(&part.index(), "where")?.into_iter();
        part.rows.retain(|_| kept.next() == Some(true));
        if self.channels.is_empty() {
            return Ok(part);
        }
        let names: Vec<&str> = part.layout.channels.iter().map(|channel| &*channel.name).collect();
        let find = |name: &String| {
            let at = names.iter().position(|known| known == name);
            at.ok_or_else(|| Problem::unknown("channel", name, &names).field("channels").into())
        };
        let places = self.channels.iter().map(find).collect::<Result<Vec<usize>>>()?;
        for row in &mut part.rows {
            let channels: Vec<&[f32]> = row.channels(&part.layout).collect();
            row.values = places.iter().map(|&at| channels[at]).collect::<Vec<_>>().concat();
        }
        part.layout.channels = places.iter().map(|&at| part.layout.channels[at].clone()).collect();
        Ok(part)
    }

    fn finish(&self, before: &Data, _: &[Summary], cx: &dyn Context) -> Result<()> {
        if !self.filter.is_empty() {
            self.filter.select(&before.index(cx)?, "where")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use shmake_core::testing::{Bench, record, stage};

    use super::*;

    #[test]
    fn channels_come_in_the_order_asked_for() {
        let map = |yaml| {
            let part = record("a", 1.0, &[("state", "ok")], &[vec![1.0, 2.0], vec![3.0, 4.0], vec![5.0, 6.0]]);
            Bench::default().map(&*stage::<Select>(yaml).unwrap(), part)
        };
        let part = map("{channels: [c2, c0], where: {state: ok}}").unwrap();
        assert_eq!(part.rows[0].values, [5.0, 6.0, 1.0, 2.0]);
        assert_eq!(part.layout.channels[0].name, "c2");
        assert!(map("{where: {state: {not: ok}}}").unwrap().rows.is_empty());
        assert!(map("{channels: [C1]}").unwrap_err().to_string().contains("did you mean `c1`"));
    }
}
