//! Tests of whether paired differences are centred on 0.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};
use statrs::statistics::Statistics;

/// The most differences for which the signed-rank distribution is counted out.
const EXACT_UP_TO: usize = 50;

/// A statistic, and the chances of one at most and at least as large if there is no difference.
pub struct Tails {
    pub statistic: f64,
    pub below: f64,
    pub above: f64,
}

/// Student's test. `None` with fewer than two differences, or if they do not vary.
pub fn t_test(differences: &[f64]) -> Option<Tails> {
    let (n, mean, deviation) = (differences.len() as f64, differences.mean(), differences.std_dev());
    let statistic = (deviation > 1e-12 * mean.abs()).then(|| mean / deviation * n.sqrt())?;
    let student = StudentsT::new(0.0, 1.0, n - 1.0).ok()?;
    Some(Tails { statistic, below: student.cdf(statistic), above: student.sf(statistic) })
}

/// Wilcoxon's signed-rank test, whose statistic is the sum of the positive differences' ranks. Zeros are
/// dropped and ties share their mean rank. `None` if all differences are 0.
pub fn signed_rank(differences: &[f64]) -> Option<Tails> {
    // Differences of shares that are equal on paper can differ in their last bits.
    let margin = 1e-12 * differences.abs_max();
    let mut sorted: Vec<f64> = differences.iter().copied().filter(|x| x.abs() > margin).collect();
    sorted.sort_by(|a, b| a.abs().total_cmp(&b.abs()));
    // Doubled, mean ranks are whole numbers.
    let (mut ranks, mut positive) = (Vec::new(), 0);
    for tied in sorted.chunk_by(|a, b| b.abs() - a.abs() <= margin) {
        let rank = 2 * ranks.len() + tied.len() + 1;
        positive += rank * tied.iter().filter(|&&x| x > 0.0).count();
        ranks.extend(vec![rank; tied.len()]);
    }
    let (total, statistic) = (ranks.iter().sum::<usize>(), positive as f64 / 2.0);
    if ranks.len() > EXACT_UP_TO {
        let deviation = ranks.iter().map(|&rank| (rank as f64).powi(2)).sum::<f64>().sqrt() / 2.0;
        let normal = Normal::new(total as f64 / 2.0, deviation).ok()?;
        return Some(Tails { statistic, below: normal.cdf(positive as f64), above: normal.sf(positive as f64) });
    }
    let mut chances = vec![0.0; total + 1];
    chances[0] = 1.0;
    for &rank in &ranks {
        for sum in (0..=total).rev() {
            chances[sum] = (chances[sum] + sum.checked_sub(rank).map_or(0.0, |without| chances[without])) / 2.0;
        }
    }
    let (below, above) = (chances[..=positive].iter().sum(), chances[positive..].iter().sum());
    (total > 0).then_some(Tails { statistic, below, above })
}

/// Holm's adjustment of p-values for the number of tests. NaN stands for a test that was not made.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..p_values.len()).filter(|&at| !p_values[at].is_nan()).collect();
    order.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let (mut adjusted, mut highest) = (p_values.to_vec(), 0.0f64);
    for (rank, &at) in order.iter().enumerate() {
        highest = highest.max(p_values[at] * (order.len() - rank) as f64).min(1.0);
        adjusted[at] = highest;
    }
    adjusted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tails_match_closed_forms() {
        // With one degree of freedom, Student's distribution is Cauchy's.
        let tails = t_test(&[1.0, 3.0]).unwrap();
        assert!((tails.statistic - 2.0).abs() < 1e-12);
        assert!((tails.above - (0.5 - 2f64.atan() / std::f64::consts::PI)).abs() < 1e-10);
        assert!(t_test(&[0.1; 7]).is_none() && t_test(&[1.0]).is_none() && t_test(&[]).is_none());

        // Ranks 1.5, 1.5, 3, 4: of the 16 patterns of signs, three reach 8.5.
        let tails = signed_rank(&[0.0, -1.0, 1.0, 2.0, 3.0]).unwrap();
        assert_eq!((tails.statistic, tails.above, tails.below), (8.5, 3.0 / 16.0, 15.0 / 16.0));
        assert!(signed_rank(&[0.0, 0.0]).is_none());
    }

    #[test]
    fn holm_keeps_the_order_of_the_tests() {
        assert_eq!(holm(&[0.5, f64::NAN, 0.125, 0.15625])[2..], [0.375, 0.375]);
    }
}
