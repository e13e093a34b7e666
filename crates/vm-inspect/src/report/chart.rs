//! Draws the report's charts of heap size and of pauses over time, as SVG paths.
//!
//! A path keeps only a few points for each column of the drawing, including the highest and the
//! lowest. Its size is therefore bounded however long the run was, and no spike is lost.

use std::collections::BTreeMap;
use std::time::Duration;

use vm_heap::Scope;

use super::history::{Collected, History, Reading};
use super::units::{Size, Time};

/// The width of the plot area, in SVG units. The labels lie outside it.
pub const WIDTH: u32 = 880;
const HEAP_HEIGHT: u32 = 170;
const PAUSE_HEIGHT: u32 = 90;

/// A label on an axis, and its coordinate along that axis.
pub struct Tick {
    pub at: u32,
    pub label: String,
}

/// One line, area or set of marks in a chart.
pub struct Series {
    pub label: &'static str,
    /// The CSS class that styles the series.
    pub style: &'static str,
    pub path: String,
}

/// A chart that is ready for the template to draw.
pub struct Chart {
    pub height: u32,
    /// The labels of the time axis.
    pub columns: Vec<Tick>,
    /// The labels of the value axis.
    pub rows: Vec<Tick>,
    pub series: Vec<Series>,
}

/// Converts times and values to SVG coordinates.
struct Scale {
    /// The time at the right edge.
    end: Duration,
    /// The difference in value between two grid lines.
    step: f64,
    /// The number of steps from zero to the top of the plot.
    steps: u32,
    height: u32,
}

impl Scale {
    fn new(end: Duration, highest: f64, step: f64, height: u32) -> Scale {
        Scale {
            end,
            step,
            steps: (highest / step).ceil().max(1.0) as u32,
            height,
        }
    }

    fn x(&self, at: Duration) -> u32 {
        (at.div_duration_f64(self.end) * f64::from(WIDTH)) as u32
    }

    fn y(&self, value: f64) -> u32 {
        (f64::from(self.height) * (1.0 - value / self.step / f64::from(self.steps))).round() as u32
    }

    /// Returns the coordinates of a line through `points`. Of the points that share an x
    /// coordinate, it keeps only the first, the highest, the lowest and the last.
    fn line(&self, points: impl Iterator<Item = (Duration, usize)>) -> String {
        let points = Vec::from_iter(points.map(|(at, value)| (self.x(at), self.y(value as f64))));
        let columns = points.chunk_by(|a, b| a.0 == b.0).flat_map(|column| {
            let mut kept = Vec::from_iter(
                [
                    column.first(),
                    column.iter().min(),
                    column.iter().max(),
                    column.last(),
                ]
                .into_iter()
                .flatten(),
            );
            kept.dedup();
            kept
        });
        columns.map(|(x, y)| format!("{x},{y} ")).collect()
    }

    /// Builds a chart from the non-empty `series`, with labels on both axes. `label` formats a
    /// value for its axis.
    fn chart(&self, label: impl Fn(f64) -> String, series: Vec<Series>) -> Chart {
        let time_step = Duration::from_secs_f64(round_step(self.end.as_secs_f64() / 8.0));
        let times = (0..)
            .map(|index| time_step * index)
            .take_while(|&at| at <= self.end);
        let values = (0..=self.steps).map(|index| self.step * f64::from(index));
        Chart {
            height: self.height,
            columns: times
                .map(|at| Tick {
                    at: self.x(at),
                    label: Time(at).to_string(),
                })
                .collect(),
            rows: values
                .map(|value| Tick {
                    at: self.y(value),
                    label: label(value),
                })
                .collect(),
            series: series
                .into_iter()
                .filter(|series| !series.path.is_empty())
                .collect(),
        }
    }
}

/// Rounds `seconds` up to 1, 2 or 5 times a power of ten, and to at least 10 µs.
fn round_step(seconds: f64) -> f64 {
    let mut steps = (-5..).flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10f64.powi(power)));
    steps.find(|&step| step >= seconds).unwrap_or(seconds)
}

/// Draws the allocated bytes and the footprint over time. No reading may be later than `end`.
pub fn heap_size(history: &History, end: Duration) -> Chart {
    // A collection contributes two readings: the heap just before it, and just after.
    let around = |&Collected { at, ref gc }| {
        let after = Reading {
            at,
            allocated: gc.usage.allocated_bytes,
            footprint: gc.usage.footprint_bytes,
        };
        [
            Reading {
                allocated: after.allocated + gc.freed_bytes,
                ..after
            },
            after,
        ]
    };
    let mut readings = Vec::from_iter(
        history
            .collections
            .iter()
            .flat_map(around)
            .chain(history.readings.iter().copied()),
    );
    readings.sort_by_key(|reading| reading.at);
    let highest = readings
        .iter()
        .map(|reading| reading.allocated.max(reading.footprint))
        .max()
        .unwrap_or(0);
    let scale = Scale::new(
        end,
        highest as f64,
        highest.div_ceil(5).next_power_of_two() as f64,
        HEAP_HEIGHT,
    );

    let allocated = scale.line(
        readings
            .iter()
            .map(|reading| (reading.at, reading.allocated)),
    );
    // The footprint changes in jumps, at collections, so it is drawn as steps: each reading's value
    // holds until the next reading.
    let limits = readings
        .windows(2)
        .flat_map(|pair| [pair[0].at, pair[1].at].map(|at| (at, pair[0].footprint)));
    let left = history
        .collections
        .iter()
        .map(|it| (scale.x(it.at), scale.y(it.gc.usage.allocated_bytes as f64)));
    let dots = BTreeMap::from_iter(left)
        .into_iter()
        .map(|(x, y)| format!("M{x},{y}h0"));
    let first = readings.first().map_or(0, |reading| scale.x(reading.at));
    let series = vec![
        Series {
            label: "allocated",
            style: "allocated",
            path: format!("M{first},{HEAP_HEIGHT} {allocated}V{HEAP_HEIGHT}"),
        },
        Series {
            label: "footprint, the soft limit",
            style: "footprint",
            path: format!("M{}", scale.line(limits)),
        },
        Series {
            label: "left by a collection",
            style: "left",
            path: dots.collect(),
        },
    ];
    scale.chart(|bytes| Size(bytes as usize).to_string(), series)
}

/// Draws a bar for the longest pause of each collection. Returns `None` if there was no collection.
pub fn pauses(history: &History, end: Duration) -> Option<Chart> {
    let longer = |it: &Collected| it.gc.pauses.iter().max().map_or(0.0, Duration::as_secs_f64);
    let highest = history.collections.iter().map(longer).reduce(f64::max)?;
    let scale = Scale::new(end, highest, round_step(highest / 3.0), PAUSE_HEIGHT);
    let bars = |scope: Scope| {
        let mut tops = BTreeMap::new();
        for it in history.collections.iter().filter(|it| it.gc.scope == scope) {
            let top = tops.entry(scale.x(it.at)).or_insert(PAUSE_HEIGHT - 1);
            *top = scale.y(longer(it)).min(*top);
        }
        let path = tops
            .into_iter()
            .map(|(x, top)| format!("M{x},{PAUSE_HEIGHT}V{top}"))
            .collect();
        Series {
            label: scope.name(),
            style: scope.name(),
            path,
        }
    };
    let series = [Scope::Young, Scope::Partial, Scope::Full].map(bars).into();
    Some(scale.chart(
        |seconds| Time(Duration::from_secs_f64(seconds)).to_string(),
        series,
    ))
}
