use plotters::style::text_anchor::HPos;

use crate::axis::Range;
use crate::canvas::{At, Canvas, EM, Shape, width};
use crate::*;

fn curve(points: impl IntoIterator<Item = [f64; 2]>, scale: Scale) -> Figure {
    let series = Series::new("a", Form::Curve, Ink::nth(0), points);
    Figure::new("", "", [Panel::new("", Axis::linear("time (s)"), Axis::new("y", scale), [series])])
}

/// Each text with the corners of its box.
fn texts(canvas: &Canvas) -> Vec<(&str, [At; 2])> {
    let boxes = canvas.all().into_iter().filter_map(|(origin, shape)| {
        let Shape::Text { at, text, size, side, is_turned, .. } = shape else { return None };
        let length = width(text) * size / EM;
        let start = match side {
            HPos::Left => 0.0,
            HPos::Center => -length / 2.0,
            HPos::Right => -length,
        };
        let corners = [[start, -size / 2.0], [start + length, size / 2.0]];
        let corners = if *is_turned { [[corners[0][1], -corners[1][0]], [corners[1][1], -start]] } else { corners };
        Some((&**text, corners.map(|by| [0, 1].map(|i| origin[i] + at[i] + by[i]))))
    });
    boxes.collect()
}

#[track_caller]
fn assert_legible(figure: &Figure) {
    let sheet = figure.sheet();
    let texts = texts(&sheet);
    for (at, (text, [from, to])) in texts.iter().enumerate() {
        assert!((0..2).all(|i| from[i] >= 0.0 && to[i] <= sheet.size[i]), "`{text}` is off the sheet");
        for (other, theirs) in &texts[..at] {
            assert!((0..2).any(|i| to[i] <= theirs[0][i] || from[i] >= theirs[1][i]), "`{text}` lies on `{other}`");
        }
    }
    assert!(!figure.svg().contains("NaN"));
}

#[test]
fn thinning_keeps_every_lone_peak_in_its_place() {
    let value = |at: usize| match at {
        123_457 => 9.0,
        800_001 => -7.0,
        500_000 => f64::NAN,
        _ => (at as f64).sin(),
    };
    let kept = thin(1_000_000, 300, value);
    assert!(kept.len() <= 602 && kept.is_sorted());
    assert!([0, 123_457, 800_001, 999_999].iter().all(|at| kept.contains(at)));
    assert_eq!(thin(5, 300, value), [0, 1, 2, 3, 4]);
}

#[test]
fn ticks_are_round_and_say_their_own_value() {
    let ticks = |scale, ends: [f64; 2]| {
        let axis = Axis::new("", scale);
        Vec::from_iter(Range::new(&axis, ends.into_iter(), 0.0).ticks(5).into_iter().map(|tick| tick.1)).join(" ")
    };
    assert_eq!(ticks(Scale::Linear, [-0.21, 0.65]), "−0.2 0 0.2 0.4 0.6");
    assert_eq!(ticks(Scale::Linear, [0.0, 1.6e-7]), "0 5e-8 1e-7 1.5e-7");
    assert_eq!(ticks(Scale::Whole, [1.0, 2.0]), "1 2");
    assert_eq!(ticks(Scale::Log, [0.9e-8, 2.0]), "1e-8 1e-6 1e-4 1e-2 1e0");
    assert_eq!(ticks(Scale::Log, [0.09, 1.5]), "0.1 0.2 0.5 1");
}

#[test]
fn any_range_of_values_is_drawn_legibly() {
    let ranges = [[0.0, 0.0], [5.0, 5.0], [1e-30, 3e-30], [-1e38, 3e38], [1e9, 1e9 + 2.0], [f64::NAN, f64::INFINITY]];
    for ([low, high], scale) in ranges.into_iter().flat_map(|ends| [Scale::Linear, Scale::Log].map(|it| (ends, it))) {
        assert_legible(&curve([[low, low], [high, high]], scale));
    }
    assert_legible(&curve([], Scale::Linear));
}

#[test]
fn many_long_names_neither_overlap_nor_leave_the_sheet() {
    for (count, length) in [(2, 3), (3, 60), (17, 2), (17, 12), (300, 400)] {
        let names = Vec::from_iter((0..count).map(|at| format!("{}{at}", "W".repeat(length))));
        let diagonal = || (0..count).map(|at| Point::at(at as f64, at as f64).holding(1234.0));
        let named = || Axis::names(&names[0], &names);
        let series = |form| names.iter().take(12).map(move |name| Series::new(name, form, Ink::nth(0), diagonal()));
        let panels = [
            Panel::new(&names[1], named(), named(), series(Form::Cells).take(1)),
            Panel::new("", Axis::linear(&names[0]), named(), series(Form::Dots)),
            Panel::new("", Axis::linear("x"), Axis::linear("y"), series(Form::Curve)).with_lanes(names.iter().take(9)),
        ];
        assert_legible(&Figure::new("", "", panels));
    }
}

#[test]
fn a_picture_is_the_right_way_up_in_the_png() {
    let pixels = [(0.0, 0.0, 0.0), (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (1.0, 1.0, 5.0)];
    let picture =
        Series::new("", Form::Picture(2), Ink::DARK, pixels.map(|(x, y, value)| Point::at(x, y).holding(value)));
    let figure = Figure::new("", "", [Panel::new("", Axis::linear("x"), Axis::linear("y"), [picture]).map()]);
    let mut reader = png::Decoder::new(std::io::Cursor::new(figure.png())).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let across = reader.next_frame(&mut pixels).unwrap().width as usize;
    let middle = |is_it: fn(&[u8]) -> bool| {
        let found = Vec::from_iter(pixels.chunks(3).enumerate().filter(|pixel| is_it(pixel.1)).map(|pixel| pixel.0));
        [found.iter().map(|at| at % across).sum::<usize>(), found.iter().map(|at| at / across).sum()]
            .map(|sum| sum / found.len())
    };
    let (peak, floor) = (middle(|rgb| rgb[0] > 240 && rgb[2] < 60), middle(|rgb| rgb[1] < 10 && rgb[2] > 70));
    assert!(peak[0] > floor[0] + 100 && peak[1] + 100 < floor[1], "{peak:?} and {floor:?}");
}

#[test]
fn the_csv_names_its_axes_and_holds_no_formula() {
    let dots = Series::new("=1+1", Form::Dots, Ink::nth(0), [Point::at(-2.5, 1.0).between(-3.0, 10.0)]);
    let figure =
        Figure::new("", "", [Panel::new("", Axis::linear("x (m)"), Axis::names("state", ["a", "@b,c"]), [dots])]);
    let expected = "series,x_axis,x,y_axis,y,low,high\n'=1+1,x (m),-2.5,state,\"'@b,c\",-3,10\n";
    assert_eq!(String::from_utf8(figure.csv()).unwrap(), expected);
}
