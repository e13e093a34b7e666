//! Formats counts, sizes and times for the report.

use std::fmt::{self, Display};
use std::time::Duration;

/// A count, shown with thousands separators: `43,210`.
#[derive(Clone, Copy, Default)]
pub struct Count(pub usize);

/// A number of bytes, shown in powers of 1024: `1.5 MB`.
#[derive(Clone, Copy, Default)]
pub struct Size(pub usize);

/// A duration, shown in milliseconds or seconds: `1.25 ms`.
#[derive(Clone, Copy, Default)]
pub struct Time(pub Duration);

impl Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            small @ ..1000 => write!(f, "{small}"),
            large => write!(f, "{},{:03}", Count(large / 1000), large % 1000),
        }
    }
}

impl Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let power = (self.0.max(1).ilog2() / 10).min(3);
        rounded(
            f,
            self.0 as f64 / f64::from(1 << (10 * power)),
            ["B", "KB", "MB", "GB"][power as usize],
        )
    }
}

impl Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.0.as_secs_f64();
        if seconds < 1.0 {
            rounded(f, seconds * 1e3, "ms")
        } else {
            rounded(f, seconds, "s")
        }
    }
}

/// Writes `value` to about three digits without trailing zeros, then a no-break space and `unit`.
fn rounded(f: &mut fmt::Formatter<'_>, value: f64, unit: &str) -> fmt::Result {
    let scale = if value < 10.0 {
        100.0
    } else if value < 100.0 {
        10.0
    } else {
        1.0
    };
    write!(f, "{}\u{a0}{unit}", (value * scale).round() / scale)
}

/// Returns `part` as a percentage of `whole`, rounded to one decimal, or 0 if `whole` is 0.
pub fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 {
        (1000.0 * part / whole).round() / 10.0
    } else {
        0.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_grouped_and_rounded() {
        let shown = format!(
            "{} {} {} {} {}",
            Count(1_000_043),
            Size(0),
            Size(1536),
            Size(300 << 20),
            Time(Duration::from_micros(12_345))
        );
        assert_eq!(
            shown.replace('\u{a0}', " "),
            "1,000,043 0 B 1.5 KB 300 MB 12.3 ms"
        );
    }
}
