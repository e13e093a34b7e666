//! The charts of heap size and pauses over time, as SVG paths. However long the run, a path has a few points for each
//! column of the drawing, and keeps the extremes.

use std::collections::BTreeMap;
use std::time::Duration;

use vm_heap::Scope;

use super::history::{Collected, History, Reading};
use super::units::{Size, Time};

/// The plot's size, in the drawing's units. The labels lie outside it.
pub const WIDTH: u32 = 880;
const HEAP_HEIGHT: u32 = 170;
const PAUSE_HEIGHT: u32 = 90;

pub struct Tick {
    pub at: u32,
    pub label: String,
}

pub struct Series {
    pub label: &'static str,
    /// Its class in the style sheet.
    pub style: &'static str,
    pub path: String,
}

pub struct Chart {
    pub height: u32,
    pub columns: Vec<Tick>,
    pub rows: Vec<Tick>,
    pub series: Vec<Series>,
}

/// From values to the drawing's units.
struct Scale {
    end: Duration,
    /// Between two lines of the grid, of which the last is at the top.
    step: f64,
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

    /// Through the first, highest, lowest and last point of each column.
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

/// The least of 1, 2 and 5 times a power of ten that is not below `seconds`, nor too small to label.
fn round_step(seconds: f64) -> f64 {
    let mut steps = (-5..).flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10f64.powi(power)));
    steps.find(|&step| step >= seconds).unwrap_or(seconds)
}

/// `end` is after every reading.
pub fn heap_size(history: &History, end: Duration) -> Chart {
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
    // The limit moves at a collection, so it is drawn in steps, from the readings that follow them.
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

/// A bar for the longer pause of each collection. `None` if there was no collection.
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
