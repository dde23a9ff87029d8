//! Charts over time, as SVG. Positions are percentages, so the text keeps its size on any screen.

use askama::Template;
use askama::filters::HtmlSafe;

/// How far apart a time axis' lines may be, in seconds.
pub const TIME_STEPS: &[f64] = &[
    0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 30.0, 120.0, 300.0, 600.0, 1200.0, 1800.0, 7200.0, 21_600.0,
    43_200.0, 172_800.0,
];

/// A vertical axis, from zero.
pub struct Axis {
    top: f64,
    /// Each line's position and label.
    ticks: Vec<(f64, String)>,
}

impl Axis {
    /// Reaches `highest` in at most `lines` steps: the least of `steps`, or of 1, 2, 5, 10 and so
    /// on times the last of them.
    pub fn new(highest: f64, lines: f64, steps: &[f64], label: impl Fn(f64) -> String) -> Self {
        let last = steps.last().copied().unwrap_or(1.0);
        let more =
            (0..).flat_map(|power| [2.0, 5.0, 10.0].map(|it| last * it * 10_f64.powi(power)));
        let step = steps.iter().copied().chain(more).find(|step| step * lines >= highest);
        let step = step.expect("the steps have no end");
        let count = (highest / step).ceil().max(1.0);
        let tick =
            |index| (100.0 - 100.0 * f64::from(index) / count, label(f64::from(index) * step));
        Self { top: count * step, ticks: (0..=count as u32).map(tick).collect() }
    }

    fn height(&self, value: f64) -> f64 {
        100.0 * value / self.top
    }
}

/// One period.
pub struct Column {
    /// Under the axis.
    pub label: String,
    /// Under the pointer.
    pub title: String,
    /// One for each of the chart's series, or none if the period has no data.
    pub values: Vec<f64>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Marks {
    StackedBars,
    Lines,
}

#[derive(Template)]
#[template(source = r#"{% include "src/admin/pages/chart.html" %}"#, ext = "html")]
pub struct Chart {
    /// For those who cannot see it.
    pub description: String,
    pub marks: Marks,
    pub axis: Axis,
    pub columns: Vec<Column>,
}

impl HtmlSafe for Chart {}

/// One value's place.
struct Mark {
    series: usize,
    x: f64,
    y: f64,
    height: f64,
    /// The same series' y in the column before, if it has one.
    previous_y: Option<f64>,
}

impl Chart {
    fn pitch(&self) -> f64 {
        100.0 / self.columns.len() as f64
    }

    fn placed(&self) -> Vec<Mark> {
        let mut marks = Vec::new();
        for (index, column) in self.columns.iter().enumerate() {
            let before = index.checked_sub(1).map_or(&[][..], |it| &self.columns[it].values);
            let mut floor = 100.0;
            for (series, &value) in column.values.iter().enumerate() {
                let (x, height) = ((index as f64 + 0.5) * self.pitch(), self.axis.height(value));
                let previous_y = before.get(series).map(|&it| 100.0 - self.axis.height(it));
                marks.push(Mark { series, x, y: floor - height, height, previous_y });
                if self.marks == Marks::StackedBars {
                    floor -= height;
                }
            }
        }
        marks
    }

    /// Each column with its left edge.
    fn edges(&self) -> impl Iterator<Item = (f64, &Column)> {
        self.columns.iter().enumerate().map(|(index, it)| (index as f64 * self.pitch(), it))
    }
}
