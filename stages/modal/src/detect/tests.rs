use rand::RngExt;
use rand_distr::{StandardNormal, StudentT};
use shmake_core::testing::{Bench, stage, table};
use shmake_core::{Generator, Main, Seed};

use super::*;

fn normal(random: &mut Generator) -> f64 {
    random.sample(StandardNormal)
}

/// Three frequencies that follow the temperature, with correlated scatter. The second is missing in a fifth.
fn rows(name: &str, count: usize, scatter: fn(&mut Generator) -> f64) -> Table {
    let random = &mut Seed::new(0, 0, name).generator();
    let mut table = Table::new(["day", "heat", "frequency_1", "frequency_2", "frequency_3"]);
    for day in 1..=count {
        let (heat, common) = (random.random_range(-5.0..25.0), scatter(random));
        let mut cells =
            [1.0, 2.5, 7.0].map(|f| Value::from(f * (1.0 - 2e-3 * heat + 1e-3 * (common + scatter(random)))));
        cells[1] = if random.random_bool(0.2) { Value::Null } else { cells[1].clone() };
        table.push([day.into(), heat.into()].into_iter().chain(cells));
    }
    table
}

fn detect(yaml: &str, input: Table) -> std::result::Result<(Table, Vec<String>), String> {
    let bench = Bench::default();
    let output = bench.run(&*stage::<Detect>(yaml)?, &[table("", &[], input)]).map_err(|error| error.to_string())?;
    let Main::Table(table) = output.main else { panic!("not a table") };
    Ok((table, bench.cautions.into_inner().unwrap()))
}

fn column(table: &Table, name: &str) -> Vec<f64> {
    table.column(name).unwrap().map(|cell| cell.number().unwrap()).collect()
}

#[test]
fn the_stated_rate_holds_on_unseen_healthy_rows_even_with_heavy_tails() {
    let heavy = |random: &mut Generator| random.sample(StudentT::new(2.5).unwrap());
    for (baseline, asked, scatter) in [(19, 0.05, normal as fn(&mut Generator) -> f64), (199, 0.01, heavy)] {
        let yaml = format!("{{baseline: {{day: {{max: {baseline}}}}}, compensate: heat, false_alarms: {asked}}}");
        let rate = |trial: usize| {
            let (table, _) = detect(&yaml, rows(&trial.to_string(), baseline + 200, scatter)).unwrap();
            column(&table, "alarm")[baseline..].iter().sum::<f64>() / 200.0
        };
        // The mean over 200 baselines has a standard error of about 7 % of the rate.
        let rate = (0..200).map(rate).sum::<f64>() / 200.0;
        assert!(0.3 * asked < rate && rate < 1.2 * asked, "{rate} for {asked}");
    }
}

#[test]
fn a_baseline_row_scores_as_if_it_had_been_left_out_and_later_rows_change_nothing() {
    let scores = |last: usize, input: Table| {
        let (table, _) = detect(&format!("{{baseline: {{day: {{max: {last}}}}}, compensate: heat}}"), input).unwrap();
        (column(&table, "score"), column(&table, "threshold")[0])
    };
    let (all, threshold) = scores(40, rows("a", 60, normal));
    assert!((all[39] - scores(39, rows("a", 60, normal)).0[39]).abs() < 1e-9);
    let mut changed = rows("a", 60, normal);
    changed.rows[50..].iter_mut().for_each(|row| row[2] = 99.0.into());
    let (after, same) = scores(40, changed);
    assert_eq!((&all[..50], threshold), (&after[..50], same));
    assert!(after[50..].iter().all(|&score| score > threshold));
}

#[test]
fn a_drop_that_the_weather_hides_is_found_once_that_is_taken_out() {
    let mut input = rows("b", 300, normal);
    for cell in input.rows[200..].iter_mut().flat_map(|row| &mut row[2..]) {
        *cell = cell.number().map(|frequency| 0.99 * frequency).into();
    }
    let alarms = |more: &str| {
        let (table, cautions) = detect(&format!("{{baseline: {{day: {{max: 200}}}}{more}}}"), input.clone()).unwrap();
        assert_eq!(cautions, [""; 0]);
        column(&table, "alarm")[200..].iter().sum::<f64>()
    };
    assert!(alarms("") < 10.0 && alarms(", compensate: heat") > 95.0);
}

#[test]
fn a_baseline_that_cannot_carry_the_model_is_named() {
    let said = |yaml: &str| detect(yaml, rows("c", 60, normal)).map_or_else(|error| error, |done| done.1.concat());
    assert!(said("{baseline: {day: {max: 6}}}").contains("has 6 usable rows, and needs 7"));
    assert!(said("{baseline: {day: {max: 50}}}").contains("with fewer than 99"));
    assert!(said("{baseline: {heat: {max: 5}}, compensate: heat}").contains("far outside"));
    assert!(said("{baseline: {day: 1}}").contains("does not vary"));
    let mut twice = rows("c", 60, normal);
    twice.rows.iter_mut().for_each(|row| row[4] = row[2].clone());
    assert!(detect("{baseline: {day: {max: 50}}}", twice).unwrap_err().contains("follows exactly"));
}
