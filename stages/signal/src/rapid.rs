use std::sync::OnceLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shmake_core::{About, Check, Context, Outline, Problem, Result, RowWise, Stage, Work, count, find_column};
use shmake_data::{Axis, Channel, Layout, Part, Value};

use crate::array::{Array, Point, bounds, distance};
use crate::measure::extremes;
use crate::rows::{add_labels, require_room};
use crate::sdc::named_paths;

const MAX_PIXELS: usize = 2001;

/// Makes a tomogram of each row of `sdc` values, by the reconstruction algorithm for probabilistic
/// inspection of damage.
///
/// Each path spreads its coefficient over an ellipse around it, with a weight that falls from 1 on the
/// path to 0 where a detour is `beta` times as long; the paths are summed. Samples run along x and
/// channels along y. The new columns `found_x` and `found_y` hold the centroid of the patch around the peak
/// that lies above `threshold`, in metres. `shmake export` draws the tomograms into a `.png` file.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Rapid {
    /// Where the sensors are.
    sensors: Array,
    /// The two sensors of each value, as in `[[1, 2], [1, 5]]`. If left out, those that the channels before `sdc`
    /// were named after, as in `1-2` or `S1_S5`; or else every pair once, in the order 1-2, 1-3, ..., 2-3, ...
    #[serde(default)]
    paths: Vec<[usize; 2]>,
    /// How wide the ellipses are.
    #[serde(default = "default_beta")]
    beta: f64,
    /// Pixels along the picture's longer side. It covers the sensors.
    #[serde(default = "default_pixels")]
    pixels: usize,
    /// The share of a tomogram's peak above which a pixel counts as damaged.
    #[serde(default = "default_threshold")]
    threshold: f64,
    /// Two columns with the damage's true x and y. The new column `miss` is then its distance from what was found.
    actual: Option<[String; 2]>,
    /// A channel for each line of pixels, and each sensor's distance from each pixel.
    #[serde(skip)]
    grid: OnceLock<(Vec<Channel>, Vec<Vec<f32>>)>,
}

fn default_beta() -> f64 {
    1.05
}

fn default_pixels() -> usize {
    101
}

fn default_threshold() -> f64 {
    0.9
}

/// Square pixels, row by row from the lowest y.
struct Picture {
    corner: Point,
    step: f64,
    size: [usize; 2],
}

/// Rounds a length to nanometres, so that it reads as it would be typed.
fn tidy(metres: f64) -> f64 {
    (metres * 1e9).round() / 1e9 + 0.0
}

impl Picture {
    fn at(&self, axis: usize, pixel: usize) -> f64 {
        tidy(self.corner[axis] + self.step * pixel as f64)
    }

    fn points(&self) -> impl Iterator<Item = Point> {
        (0..self.size[1]).flat_map(move |y| (0..self.size[0]).map(move |x| [self.at(0, x), self.at(1, y)]))
    }
}

impl Stage for Rapid {
    fn about() -> About {
        About::signals("rapid", 1)
    }

    fn check(&mut self, check: &mut Check) -> Outline {
        check.require(self.beta > 1.0 && self.beta <= 10.0, "beta", "be above 1 and at most 10, such as 1.05");
        check.require((2..=MAX_PIXELS).contains(&self.pixels), "pixels", &format!("be from 2 to {MAX_PIXELS}"));
        check.require((0.0..1.0).contains(&self.threshold), "threshold", "be a share from 0 to below 1");
        self.actual.iter().flatten().for_each(|column| check.column("actual", column));
        if self.sensors.check(check, 0.0) {
            check.problems.extend(self.require_sensors(&self.paths).err());
        }
        Outline { time: Some(false), columns: check.input.columns.clone(), ..Outline::default() }
            .with_columns(self.columns())
    }

    fn work(&self) -> Work<'_> {
        Work::Rows(self)
    }

    fn memory(&self, input_bytes: u64) -> u64 {
        let pictures = input_bytes / self.sensors.count() as u64 + self.sensors.count() as u64;
        pictures.saturating_mul(3 * self.pixels.pow(2) as u64)
    }
}

impl Rapid {
    fn columns(&self) -> &'static [&'static str] {
        &["found_x", "found_y", "miss"][..if self.actual.is_some() { 3 } else { 2 }]
    }

    fn require_sensors(&self, paths: &[[usize; 2]]) -> std::result::Result<(), Problem> {
        let sensors = 1..=self.sensors.count();
        match paths.iter().find(|[a, b]| a == b || !sensors.contains(a) || !sensors.contains(b)) {
            Some([a, b]) => {
                Err(Problem::new(format!("the path {a}-{b} does not join two sensors from 1 to {}", sensors.end()))
                    .hint("list all sensors in `sensors`, and each value's two in `paths`")
                    .field("paths"))
            }
            None => Ok(()),
        }
    }

    /// The two sensors of each of a row's values, counted from 1.
    fn paths(&self, layout: &Layout, values: usize) -> std::result::Result<Vec<[usize; 2]>, Problem> {
        let [channel] = &layout.channels[..] else {
            let message = format!("`rapid` takes one channel of coefficients, not {}", layout.channels.len());
            return Err(Problem::new(message).hint("put an `sdc` stage before it").field("input"));
        };
        let every_pair = || self.sensors.paths().iter().map(|path| path.map(|sensor| sensor + 1)).collect();
        let paths =
            if self.paths.is_empty() { named_paths(channel).unwrap_or_else(every_pair) } else { self.paths.clone() };
        if paths.len() != values {
            let message =
                format!("there are {}, but each row has {}", count(paths.len(), "path"), count(values, "value"));
            return Err(Problem::new(message).hint("list each value's two sensors in `paths`").field("sensors"));
        }
        self.require_sensors(&paths).map(|()| paths)
    }

    /// Covers the sensors and, if they lie on a line, the width of their ellipse.
    fn picture(&self, sensors: &[Point]) -> Picture {
        let [low, high] = bounds(sensors, 0.0);
        let least = distance(low, high) * (self.beta.powi(2) - 1.0).sqrt().min(0.5);
        let sides = [0, 1].map(|axis| (high[axis] - low[axis]).max(least));
        let step = sides[0].max(sides[1]) / (self.pixels - 1) as f64;
        let steps = sides.map(|side| (side / step - 1e-6).ceil());
        let corner = [0, 1].map(|axis| (low[axis] + high[axis] - step * steps[axis]) / 2.0);
        Picture { corner, step, size: steps.map(|steps| steps as usize + 1) }
    }

    /// Equations 5 to 7 of "Identification of Crack Length and Angle at the Center Weld Seam of Offshore
    /// Platforms Using a Neural Network Approach". `ranges` holds each sensor's distance from each pixel.
    fn tomogram(&self, paths: &[[usize; 2]], coefficients: &[f32], sensors: &[Point], ranges: &[Vec<f32>]) -> Vec<f32> {
        let mut sums = vec![0.0; ranges[0].len()];
        for (&[from, to], &coefficient) in paths.iter().zip(coefficients) {
            let length = distance(sensors[from - 1], sensors[to - 1]);
            let (longest, gain) = ((self.beta * length) as f32, coefficient / ((self.beta - 1.0) * length) as f32);
            for ((sum, there), back) in sums.iter_mut().zip(&ranges[from - 1]).zip(&ranges[to - 1]) {
                *sum += gain * (longest - (there + back)).max(0.0);
            }
        }
        sums
    }

    /// `None` if nothing lies above 0.
    fn locate(&self, tomogram: &[f32], picture: &Picture) -> Option<Point> {
        let peak = f64::from(extremes(tomogram).1);
        let (floor, [width, height]) = (self.threshold * peak, picture.size);
        let top = tomogram.iter().position(|&value| f64::from(value) == peak).filter(|_| peak > 0.0)?;
        let (mut sums, mut seen, mut open) = ([0.0; 3], vec![false; tomogram.len()], vec![[top % width, top / width]]);
        while let Some([x, y]) = open.pop() {
            let weight = f64::from(tomogram[y * width + x]) - floor;
            if weight > 0.0 && !std::mem::replace(&mut seen[y * width + x], true) {
                sums = [sums[0] + weight * picture.at(0, x), sums[1] + weight * picture.at(1, y), sums[2] + weight];
                let around = |at: usize, end: usize| at.saturating_sub(1)..end.min(at + 2);
                open.extend(around(x, width).flat_map(|x| around(y, height).map(move |y| [x, y])));
            }
        }
        Some([sums[0], sums[1]].map(|sum| tidy(sum / sums[2])))
    }
}

impl RowWise for Rapid {
    fn map(&self, mut part: Part, cx: &dyn Context) -> Result<Part> {
        let (sensors, columns) = (self.sensors.points(), part.layout.columns());
        let picture = self.picture(&sensors);
        require_room(&part, part.rows.len(), picture.size[0] * picture.size[1], "pixels", "use fewer `pixels`")?;
        let (channels, ranges) = self.grid.get_or_init(|| {
            let pixels: Vec<[f32; 2]> = picture.points().map(|point| point.map(|x| x as f32)).collect();
            let range = |at: &Point| {
                let [x, y] = at.map(|x| x as f32);
                pixels.iter().map(|pixel| ((pixel[0] - x).powi(2) + (pixel[1] - y).powi(2)).sqrt()).collect()
            };
            let channels = (0..picture.size[1]).map(|y| Channel::new(format!("y={}", picture.at(1, y)), ""));
            (channels.collect(), sensors.iter().map(range).collect())
        });
        let mut layout = Layout {
            channels: channels.clone(),
            axis: Axis::Plane { x: picture.at(0, 0), y: picture.at(1, 0), step: picture.step },
            ..part.layout.clone()
        };
        add_labels(&mut layout, self.columns())?;
        let actual = self.actual.iter().flatten().map(|name| find_column(&columns, name, "actual"));
        let actual = actual.collect::<std::result::Result<Vec<usize>, _>>()?;

        for row in &mut part.rows {
            cx.proceed()?;
            let paths = self.paths(&part.layout, row.samples(&part.layout))?;
            if row.values.iter().any(|&coefficient| coefficient < 0.0) {
                let problem = Problem::new(format!("`{}` has a negative value, which no `sdc` is", part.record));
                return Err(problem.hint("take the coefficients before they are scaled").field("input").into());
            }
            row.values = self.tomogram(&paths, &row.values, &sensors, ranges);
            let (found, cells) = (self.locate(&row.values, &picture), row.cells(&part.record));
            row.labels.extend([0, 1].map(|axis| Value::from(found.map(|found| found[axis]))));
            if let [x, y] = actual[..] {
                let truth = cells[x].number().zip(cells[y].number());
                row.labels.push(found.zip(truth).map(|(found, truth)| distance(found, truth.into())).into());
            }
        }
        Ok(Part { layout, ..part })
    }
}

#[cfg(test)]
mod tests {
    use shmake_core::testing::{Bench, record, stage};

    use super::*;

    fn run(yaml: &str, coefficients: &[f32]) -> std::result::Result<Part, String> {
        let part = record("a", 1.0, &[("x", "4"), ("y", "5")], &[coefficients.to_vec()]);
        Bench::default().map(&*stage::<Rapid>(yaml)?, part).map_err(|error| error.to_string())
    }

    #[test]
    fn a_path_fades_to_its_ellipse() {
        // From (0, 0) to (8, 0) by way of (4, 3) is 1.25 times as far.
        let part = run("{sensors: [[0, 0], [8, 0], [0, 8]], paths: [[2, 1]], beta: 1.5, pixels: 9}", &[0.4]).unwrap();
        let pixel = |x: usize, y: usize| part.rows[0].values[9 * y + x];
        assert_eq!(part.layout.axis, Axis::Plane { x: 0.0, y: 0.0, step: 1.0 });
        assert!((pixel(2, 0) - 0.4).abs() < 1e-6 && (pixel(4, 3) - 0.2).abs() < 1e-6 && pixel(4, 5) == 0.0);
    }

    #[test]
    fn damage_is_found_where_two_paths_cross() {
        let yaml = "{sensors: [[0, 0], [2, 0], [2, 2], [0, 2]], actual: [x, y]}";
        let labels = run(yaml, &[0.0, 1.0, 0.0, 0.0, 1.0, 0.0]).unwrap().rows.remove(0).labels;
        for (found, expected) in labels[2..].iter().zip([1.0, 1.0, 5.0]) {
            assert!((found.number().unwrap() - expected).abs() < 1e-4, "{labels:?}");
        }
        assert!(run(yaml, &[0.0; 6]).unwrap().rows[0].labels[2..].iter().all(Value::is_null));
    }

    #[test]
    fn of_two_paths_apart_the_stronger_is_found_and_channel_names_say_which() {
        let mut part = record("a", 1.0, &[], &[vec![1.0, 0.95]]);
        part.layout.channels[0].name = "sdc S3_S4;1-2".into();
        let stage = stage::<Rapid>("{sensors: [[0, 0], [2, 0], [2, 2], [0, 2]]}").unwrap();
        let labels = Bench::default().map(&*stage, part).unwrap().rows.remove(0).labels;
        assert!(labels[1].number().unwrap() > 1.9, "{labels:?}");
    }

    #[test]
    fn slips_are_named() {
        let circle = "sensors: {radius: 1, count: 3}";
        assert!(run(&format!("{{{circle}}}"), &[0.0; 4]).unwrap_err().contains("3 paths, but each row has 4 values"));
        assert!(run(&format!("{{{circle}}}"), &[-1.0; 3]).unwrap_err().contains("before they are scaled"));
        assert!(run(&format!("{{{circle}, paths: [[0, 1]]}}"), &[0.0]).unwrap_err().contains("from 1 to 3"));
        assert!(run("{sensors: [[1, 1], [0, 0], [1, 1]]}", &[0.0; 3]).unwrap_err().contains("sensors 1 and 3 lie"));
    }
}
