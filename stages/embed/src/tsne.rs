//! t-SNE (van der Maaten and Hinton, "Visualizing Data using t-SNE"), with attraction between near neighbours
//! and exact repulsion between all pairs. Each point sums its own forces in a fixed order, so the map does not
//! depend on the number of cores, as those of the crates for it do.

use std::collections::BTreeMap;

use shmake_core::{Context, Result, cores};
use shmake_eigen::{Mat, multiply_add};

/// Points that one piece of parallel work covers.
const BLOCK: usize = 128;
/// Sums that run side by side, so that the loop over pairs is vectorised.
const LANES: usize = 8;
/// For the first quarter of the steps, attraction is this many times stronger.
const EXAGGERATION: f32 = 12.0;

pub type Point = [f32; 2];

/// For each point, its neighbours and their joint probabilities. They are symmetric and add up to 1 in all.
pub struct Affinities(Vec<Vec<(usize, f32)>>);

impl Affinities {
    /// `features` is `[feature, point]`, with more than `perplexity + 1` points.
    pub fn new(mut features: Mat<f64>, perplexity: f64, cx: &dyn Context) -> Result<Affinities> {
        let points = features.ncols();
        // Distances come from products, which an offset would drown.
        let origin = features.col_as_slice(0).to_vec();
        (0..points)
            .for_each(|point| features.col_as_slice_mut(point).iter_mut().zip(&origin).for_each(|(x, o)| *x -= o));
        let squares: Vec<f64> =
            (0..points).map(|point| features.col_as_slice(point).iter().map(|x| x * x).sum()).collect();
        let neighbours = ((3.0 * perplexity) as usize).min(points - 1);
        let blocks = cores::try_map(points.div_ceil(BLOCK), |block| {
            cx.proceed()?;
            let (first, size) = (block * BLOCK, BLOCK.min(points - block * BLOCK));
            let mut distances = Mat::from_fn(points, size, |other, at| squares[other] + squares[first + at]);
            multiply_add(distances.as_mut(), -2.0, features.transpose(), features.subcols(first, size));
            let nearest = |at: usize| {
                let all = distances.col_as_slice(at).iter().copied().enumerate();
                let mut others: Vec<(usize, f64)> = all.filter(|other| other.0 != first + at).collect();
                others.sort_by(|a, b| a.1.total_cmp(&b.1));
                conditional(&others[..neighbours], perplexity)
            };
            Ok((0..size).map(nearest).collect::<Vec<_>>())
        })?;
        let mut joint = vec![BTreeMap::new(); points];
        for (point, shares) in blocks.into_iter().flatten().enumerate() {
            for (other, share) in shares {
                for (from, to) in [(point, other), (other, point)] {
                    *joint[from].entry(to).or_insert(0.0) += (share / (2 * points) as f64) as f32;
                }
            }
        }
        Ok(Affinities(joint.into_iter().map(Vec::from_iter).collect()))
    }

    /// The gradient of the Kullback-Leibler divergence at `map`, with attraction scaled by `exaggeration`.
    fn gradient(&self, map: &[Point], exaggeration: f32) -> Vec<Point> {
        // Padding lies so far away that it has no force.
        let axes = [0, 1].map(|axis| {
            let padded = map.iter().map(|point| point[axis]).chain(std::iter::repeat(1e9));
            padded.take(map.len().next_multiple_of(LANES)).collect::<Vec<f32>>()
        });
        let mut pushes = vec![[0.0; 3]; map.len()];
        cores::for_each(pushes.chunks_mut(BLOCK).zip(map.chunks(BLOCK)), |(pushes, points)| {
            pushes.iter_mut().zip(points).for_each(|(push, &point)| *push = repulsion(point, &axes));
        });
        let total = pushes.iter().map(|push| f64::from(push[2]) - 1.0).sum::<f64>().max(1e-12) as f32;
        let slope = |at: usize| {
            let (point, neighbours, push) = (map[at], &self.0[at], pushes[at]);
            let pull = neighbours.iter().fold([0.0; 2], |[x, y], &(other, share)| {
                let [dx, dy] = [point[0] - map[other][0], point[1] - map[other][1]];
                let weight = share / (1.0 + dx * dx + dy * dy);
                [x + weight * dx, y + weight * dy]
            });
            [0, 1].map(|axis| 4.0 * (exaggeration * pull[axis] - push[axis] / total))
        };
        (0..map.len()).map(slope).collect()
    }

    /// Moves `map` downhill, with momentum and a gain for each coordinate.
    pub fn descend(&self, map: &mut [Point], steps: usize, cx: &dyn Context) -> Result<()> {
        let rate = (map.len() as f32 / EXAGGERATION / 4.0).max(50.0);
        let mut motion = vec![(0.0f32, 1.0f32); 2 * map.len()];
        for step in 0..steps {
            cx.proceed()?;
            cx.progress(step, steps);
            let (exaggeration, momentum) = if step < steps / 4 { (EXAGGERATION, 0.5) } else { (1.0, 0.8) };
            let gradient = self.gradient(map, exaggeration);
            let coordinates = map.as_flattened_mut().iter_mut().zip(gradient.as_flattened());
            for ((x, slope), (speed, gain)) in coordinates.zip(&mut motion) {
                *gain = if slope * *speed < 0.0 { *gain + 0.2 } else { (*gain * 0.8).max(0.01) };
                *speed = momentum * *speed - rate * *gain * slope;
                *x += *speed;
            }
        }
        Ok(())
    }
}

/// Gaussian shares of the `nearest` (rising squared distances), as wide as gives them this `perplexity`.
fn conditional(nearest: &[(usize, f64)], perplexity: f64) -> Vec<(usize, f64)> {
    let (least, span) = (nearest[0].1, (nearest[nearest.len() - 1].1 - nearest[0].1).max(f64::MIN_POSITIVE));
    let shares = |log_sharpness: f64| {
        let weight = |distance: f64| (-(distance - least) / span * log_sharpness.exp()).exp();
        let total: f64 = nearest.iter().map(|near| weight(near.1)).sum();
        nearest.iter().map(|&(other, distance)| (other, weight(distance) / total)).collect::<Vec<_>>()
    };
    let [mut low, mut high] = [-20.0, 80.0];
    for _ in 0..30 {
        let middle = (low + high) / 2.0;
        let entropy: f64 =
            shares(middle).iter().filter(|share| share.1 > 0.0).map(|share| -share.1 * share.1.ln()).sum();
        *(if entropy > perplexity.ln() { &mut low } else { &mut high }) = middle;
    }
    shares(low)
}

/// `Σ w² d` along both axes and `Σ w`, over all points and itself, where `w = 1 / (1 + |d|²)`.
fn repulsion([x, y]: Point, [xs, ys]: &[Vec<f32>; 2]) -> [f32; 3] {
    let mut sums = [[0.0f32; LANES]; 3];
    for (xs, ys) in xs.as_chunks::<LANES>().0.iter().zip(ys.as_chunks::<LANES>().0) {
        for lane in 0..LANES {
            let [dx, dy] = [x - xs[lane], y - ys[lane]];
            let weight = 1.0 / (1.0 + dx * dx + dy * dy);
            sums[0][lane] += weight * dx * weight;
            sums[1][lane] += weight * dy * weight;
            sums[2][lane] += weight;
        }
    }
    sums.map(|lanes| lanes.iter().sum())
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use shmake_core::Seed;
    use shmake_core::testing::Bench;

    use super::*;

    #[test]
    fn shares_have_the_perplexity_asked_for_at_any_scale() {
        for scale in [1e-12, 1.0, 1e9] {
            let nearest: Vec<(usize, f64)> = (0..60).map(|at| (at, scale * (5.0 + (at as f64).powf(1.5)))).collect();
            let entropy: f64 = conditional(&nearest, 20.0).iter().map(|share| -share.1 * share.1.ln()).sum();
            assert!((entropy.exp() - 20.0).abs() < 1e-3, "{}", entropy.exp());
        }
        assert_eq!(conditional(&[(3, 0.0), (4, 0.0)], 1.5), [(3, 0.5), (4, 0.5)], "equal rows");
    }

    #[test]
    fn the_gradient_is_that_of_the_divergence() {
        let mut random = Seed::new(0, 0, "").generator();
        let features = Mat::from_fn(5, 150, |_, _| random.random::<f64>());
        let affinities = Affinities::new(features, 10.0, &Bench::default()).unwrap();
        let map: Vec<Point> = (0..150).map(|_| [(); 2].map(|()| random.random_range(-3.0..3.0))).collect();
        let divergence = |moved: usize, axis: usize, by: f64| -> f64 {
            let mut map: Vec<[f64; 2]> = map.iter().map(|point| point.map(f64::from)).collect();
            map[moved][axis] += by;
            let kernel =
                |i: usize, j: usize| 1.0 / (1.0 + (map[i][0] - map[j][0]).powi(2) + (map[i][1] - map[j][1]).powi(2));
            let total = (0..150 * 150).map(|at| kernel(at / 150, at % 150)).sum::<f64>() - 150.0;
            let pairs = affinities
                .0
                .iter()
                .enumerate()
                .flat_map(|(i, near)| near.iter().map(move |&(j, p)| (i, j, f64::from(p))));
            pairs.map(|(i, j, p)| p * (p * total / kernel(i, j)).ln()).sum()
        };
        let gradient = affinities.gradient(&map, 1.0);
        for (point, axis) in [(0, 0), (77, 1), (149, 0)] {
            let slope = (divergence(point, axis, 1e-5) - divergence(point, axis, -1e-5)) / 2e-5;
            assert!((f64::from(gradient[point][axis]) / slope - 1.0).abs() < 1e-3, "{:?} and {slope}", gradient[point]);
        }
    }
}
