//! Whether the times of a data set can be compared with each other.
//!
//! Two lists of times can lie far apart for honest reasons, so their distance proves little. But a
//! date has a size of its own in each unit, so a list's usual times show which unit it has.

use std::ops::Range;

use graphfeed_graph::Graph;

use crate::{Error, Result};

const SECONDS: Unit = ("seconds since 1970", 1e8..1e10);
/// The first that fits is taken. Counts since 1970 cover the years 1973 to 2286.
static UNITS: [Unit; 10] = [
    ("years", 1800.0..2200.0),
    ("serial dates", 2e4..6e4),
    ("months like 202403", 1.8e5..2.2e5),
    ("dates like 20240301", 1.8e7..2.2e7),
    SECONDS,
    ("times like 202403011200", 1.9e11..2.1e11),
    ("milliseconds since 1970", 1e11..1e13),
    ("times like 20240301120000", 1.8e13..2.2e13),
    ("microseconds since 1970", 1e14..1e16),
    ("nanoseconds since 1970", 1e17..1e19),
];
/// A counter can pass through the sizes below this, so they prove no unit against it.
const SURELY_A_DATE: f64 = 1e7;
/// Times that fit no unit count something else if they are this many times smaller or larger.
const OTHER_SIZE: f64 = 1000.0;
/// The few times of one relation among many may fit a unit by chance.
const LEAST_EDGES: usize = 30;
const SAMPLE: usize = 1024;

type Unit = (&'static str, Range<f64>);

/// What is known of the unit of one list of times.
pub(crate) struct Scale {
    place: String,
    /// The file's key in a config, if it takes a `time_format`.
    pub key: Option<String>,
    /// Whether the times are known to be seconds since 1970.
    pub has_dates: bool,
    all: [f64; 2],
    /// The range without the outer tenths and without zeros, where placeholders lie.
    usual: [f64; 2],
}

impl Scale {
    pub fn of(place: impl ToString, times: &[f64]) -> Self {
        let widen = |[least, most]: [f64; 2], &time: &f64| [least.min(time), most.max(time)];
        let spaced = times.iter().step_by(times.len().div_ceil(SAMPLE).max(1));
        let mut sample = Vec::from_iter(spaced.copied().filter(|&time| time != 0.0));
        sample.sort_by(f64::total_cmp);
        let middle = &sample[sample.len() / 10..sample.len() - sample.len() / 10];
        Self {
            place: place.to_string(),
            key: None,
            has_dates: false,
            all: times.iter().fold([f64::MAX, f64::MIN], widen),
            usual: [middle.first(), middle.last()].map(|time| time.copied().unwrap_or(0.0)),
        }
    }

    /// The scale of one relation among several that share a file, if it has enough edges to tell.
    pub fn of_relation(name: &str, times: &[f64]) -> Option<Self> {
        (times.len() >= LEAST_EDGES).then(|| Self::of(format!("the relation `{name}`"), times))
    }

    /// The scales of edges whose files are not known.
    pub fn of_edges(graph: &Graph) -> Vec<Self> {
        let timed =
            graph.relations().iter().filter_map(|edges| Some((edges.name(), edges.times()?)));
        match Vec::from_iter(timed)[..] {
            [(_, times)] => vec![Self::of("the graph's edges", times)],
            ref all => {
                all.iter().filter_map(|(name, times)| Self::of_relation(name, times)).collect()
            }
        }
    }

    /// As [`check_alike`](Self::check_alike), for a graph whose files are not known.
    pub fn check_graph(graph: &Graph) -> Result<()> {
        let nodes = graph.node_sets().iter().filter_map(|set| {
            Some(Self::of(format!("the node type `{}`", set.name()), set.times()?))
        });
        let mut scales = Vec::from_iter(nodes);
        if !scales.is_empty() || graph.relations().len() > 1 {
            scales.extend(Self::of_edges(graph));
        }
        Self::check_alike(&scales)
    }

    fn unit(&self) -> Option<&'static str> {
        let fits = |(_, sizes): &&Unit| self.usual.iter().all(|time| sizes.contains(time));
        if self.has_dates { Some(SECONDS.0) } else { UNITS.iter().find(fits).map(|unit| unit.0) }
    }

    /// Whether its times are not in the unit of `known`, which has one.
    fn differs_from(&self, known: &Self) -> bool {
        if self.unit().is_some() {
            return self.unit() != known.unit();
        }
        // Dates of birth reach back past 1970, but the latest of them still fits.
        if known.has_dates && self.key.is_some() {
            return !SECONDS.1.contains(&self.all[1]);
        }
        let ([least, most], [known_least, known_most]) = (self.usual, known.usual);
        let size = least.abs().max(most.abs());
        // Digits such as 20240301 have a narrow range, outside which nothing is such a date.
        let is_narrow =
            |(name, sizes): &Unit| Some(*name) == known.unit() && sizes.end < 2.0 * sizes.start;
        let other_size = if UNITS.iter().any(is_narrow) { 1.0 } else { OTHER_SIZE };
        // One time for all, such as 0, stands for "before" or "after" in any unit.
        least < most
            && known_least < known_most
            && known_least >= SURELY_A_DATE
            && (size * other_size <= known_least || least >= known_most * other_size)
    }

    fn describe(&self) -> String {
        let [earliest, latest] = self.all;
        let kind = match self.unit() {
            _ if self.has_dates => "dates, as seconds since 1970".into(),
            Some(unit) => format!("the size of {unit}"),
            None => "plain numbers".into(),
        };
        format!("the times of {} run from {earliest} to {latest} ({kind})", self.place)
    }

    /// Fails if one list of times cannot be compared with another.
    pub fn check_alike(all: &[Self]) -> Result<()> {
        // Any two units differ, so the list that is surest of its own can stand for the rest.
        let with_unit = all.iter().rev().filter(|scale| scale.unit().is_some());
        let Some(known) = with_unit.max_by_key(|scale| scale.has_dates) else { return Ok(()) };
        let Some(odd) = all.iter().find(|scale| scale.differs_from(known)) else { return Ok(()) };
        let keys = [odd, known].map(|scale| scale.key.as_ref().filter(|_| !scale.has_dates));
        let mut keys =
            Vec::from_iter(keys.iter().flatten().map(|key| format!("`{key}.time_format`")));
        keys.dedup();
        let advice = match keys.is_empty() {
            true => String::new(),
            false => format!(
                ", or set {} to say what the numbers are: \"%Y%m%d\" for dates like 20240301, \
                 \"spreadsheet\" for serial dates, or \"%s\" to take them as they are, as seconds",
                keys.join(" and ")
            ),
        };
        Err(Error::Invalid(format!(
            "{}, but {}, so they cannot be compared: save both in one unit{advice}",
            odd.describe(),
            known.describe()
        )))
    }
}
