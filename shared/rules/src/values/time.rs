//! Instants and calendar nights.

use std::{
    fmt,
    ops::{Add, RangeInclusive, Sub},
    str::FromStr,
    time::Duration,
};

use jiff::{Timestamp, civil::Date, tz::TimeZone};

use super::{as_string, inline_schema};

/// Years whose dates sort as text and leave room for arithmetic.
const YEARS: RangeInclusive<i16> = 1970..=9000;

/// An instant, to the millisecond.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(i64);

impl Time {
    pub const fn from_millis(millis: i64) -> Self {
        Self(millis)
    }

    pub const fn millis(self) -> i64 {
        self.0
    }

    pub const fn micros(self) -> u64 {
        self.0.unsigned_abs() * 1000
    }

    /// Zero if `earlier` is not earlier.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis((self.0 - earlier.0).try_into().unwrap_or(0))
    }

    fn timestamp(self) -> Timestamp {
        Timestamp::from_millisecond(self.0).unwrap_or(Timestamp::MAX)
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0 + span.as_millis() as i64)
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self(self.0 - span.as_millis() as i64)
    }
}

/// Always with three decimals, so that times sort as text.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:.3}", self.timestamp())
    }
}

impl FromStr for Time {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = text.parse::<Timestamp>().ok();
        if parsed.is_none() && text.replace(' ', "+").parse::<Timestamp>().is_ok() {
            return Err("has a space before its offset; in a URL, write + as %2B");
        }
        parsed
            .filter(|time| YEARS.contains(&TimeZone::UTC.to_datetime(*time).year()))
            .map(|time| Self(time.as_millisecond()))
            .ok_or("must be an RFC 3339 time such as 2031-06-10T19:30:00Z, from 1970 to 9000")
    }
}

as_string!(Time);
inline_schema!([] Time, {"type": "string", "format": "date-time"});

/// The night that begins on a calendar date.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Night(Date);

impl Night {
    /// Until this hour, a guest who arrives still sleeps yesterday's night.
    const DAWN: i8 = 6;

    pub fn in_progress(now: Time, zone: &TimeZone) -> Self {
        let local = zone.to_datetime(now.timestamp());
        let today = local.date();
        Self(if local.hour() < Self::DAWN { today.yesterday().unwrap_or(today) } else { today })
    }

    /// When its calendar day begins.
    pub fn start_of_day(self, zone: &TimeZone) -> Option<Time> {
        let midnight = zone.to_timestamp(self.0.at(0, 0, 0, 0)).ok()?;
        Some(Time(midnight.as_millisecond()))
    }

    pub fn next(self) -> Self {
        Self(self.0.tomorrow().unwrap_or(self.0))
    }

    /// The nights from this one up to, and without, `end`.
    pub fn until(self, end: Self) -> impl Iterator<Item = Self> + Clone {
        std::iter::successors(Some(self), |night| Some(night.next()))
            .take_while(move |night| *night < end)
    }

    /// Negative if `end` comes first.
    pub fn nights_until(self, end: Self) -> i64 {
        self.0.duration_until(end.0).as_hours() / 24
    }

    pub fn first_of_month(self) -> Self {
        Self(self.0.first_of_month())
    }

    pub fn nights_in_month(self) -> usize {
        self.0.days_in_month() as usize
    }

    pub fn index_in_month(self) -> usize {
        self.0.day() as usize - 1
    }
}

impl fmt::Display for Night {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Night {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // The parser would also take a time of day, and silently drop it.
        let parsed = text.parse::<Date>().ok().filter(|_| text.len() == "2031-06-10".len());
        parsed
            .filter(|date| YEARS.contains(&date.year()))
            .map(Self)
            .ok_or("must be a date such as 2031-06-10, from 1970 to 9000")
    }
}

as_string!(Night);
inline_schema!([] Night, {"type": "string", "format": "date"});
