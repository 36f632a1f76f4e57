//! A length of time that is not known for certain.

use std::ops::Add;

/// In seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Estimate {
    /// The mean with full budgets.
    pub full: f64,
    /// The mean with the shortest budgets.
    pub least: f64,
    /// About `least`.
    pub variance: f64,
}

impl Estimate {
    pub fn exactly(seconds: f64) -> Self {
        Self { full: seconds, least: seconds, variance: 0.0 }
    }

    /// That of this many, one after another.
    pub fn times(self, count: f64) -> Self {
        Self { full: self.full * count, least: self.least * count, variance: self.variance * count }
    }

    /// That of repeating it this often on average, each time with the same chance of going round again.
    pub fn repeated(self, count: f64) -> Self {
        let mean = self.times(count);
        Self { variance: mean.variance + count * (1.0 + count) * self.least.powi(2), ..mean }
    }

    /// That of what is left after a part at its start.
    pub fn beyond(self, part: Self) -> Self {
        let less = |whole: f64, part: f64| (whole - part).max(0.0);
        Self {
            full: less(self.full, part.full),
            least: less(self.least, part.least),
            variance: less(self.variance, part.variance),
        }
    }

    /// That of one of several ways, each taken with its probability. What is missing from 1 takes no time.
    pub fn one_of(ways: impl Iterator<Item = (f64, Self)> + Clone) -> Self {
        let total = ways.clone().map(|(probability, _)| probability).sum::<f64>().max(1.0);
        let squared = |way: Self| Self { variance: way.variance + way.least.powi(2), ..way };
        let mean =
            ways.map(|(probability, way)| squared(way).times(probability / total)).fold(Self::default(), Add::add);
        Self { variance: (mean.variance - mean.least.powi(2)).max(0.0), ..mean }
    }

    /// That of the later of two that run side by side, after Clark (1961). They have `shared` of their variance in common.
    pub fn later(self, other: Self, shared: f64) -> Self {
        let (lead, spread) =
            (self.least - other.least, (self.variance + other.variance - 2.0 * shared).max(1e-18).sqrt());
        let weight = normal_cdf(lead / spread);
        let density = (-0.5 * (lead / spread).powi(2)).exp() / std::f64::consts::TAU.sqrt();
        let least = (other.least + weight * lead + spread * density).max(self.least).max(other.least);
        Self {
            full: self.full.max(other.full) + least - self.least.max(other.least),
            least,
            variance: weight * self.variance + (1.0 - weight) * other.variance,
        }
    }

    /// What is left of it after `elapsed`. The more erratic a task, the less it means that it has been long under way.
    pub fn after(self, elapsed: f64) -> Self {
        let left = |mean: f64| (mean - elapsed).max(self.variance.sqrt().min(mean + elapsed));
        Self { full: left(self.full), least: left(self.least), ..self }
    }

    /// The probability that it is over within `seconds`, if it is log-normal and budgets are cut as far as needed.
    pub fn chance_within(self, seconds: f64) -> f64 {
        if seconds <= 0.0 || self.least <= 0.0 || self.variance <= 0.0 {
            return f64::from(u8::from(self.least <= seconds));
        }
        let log_variance = (self.variance / self.least.powi(2)).ln_1p();
        normal_cdf(((seconds / self.least).ln() + log_variance / 2.0) / log_variance.sqrt())
    }
}

impl Add for Estimate {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { full: self.full + other.full, least: self.least + other.least, variance: self.variance + other.variance }
    }
}

/// Right to within 0.0002 (Page, 1977).
fn normal_cdf(z: f64) -> f64 {
    1.0 / (1.0 + (-1.5976 * z - 0.070_566 * z.powi(3)).exp())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn near(actual: f64, expected: f64) {
        assert!((actual - expected).abs() < 0.002, "{actual} for {expected}");
    }

    #[test]
    fn the_formulas_give_textbook_values() {
        // A log-normal with a median of 1 and a sigma of 1.
        let (mean, e) = (0.5_f64.exp(), std::f64::consts::E);
        let log_normal = Estimate { full: mean, least: mean, variance: (e - 1.0) * e };
        near(log_normal.chance_within(1.0), 0.5);
        near(log_normal.chance_within(e), 0.8413);
        // The greater of two standard normals has a mean of 1 / sqrt(pi).
        let normal = Estimate { variance: 1.0, ..Estimate::exactly(10.0) };
        near(normal.later(normal, 0.0).least, 10.5642);
        near(normal.later(normal, 1.0).least, 10.0);
        let coin = Estimate::one_of([(0.5, Estimate::exactly(4.0))].into_iter());
        assert_eq!((coin.least, coin.variance), (2.0, 4.0));
    }
}
