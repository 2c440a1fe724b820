//! Date arithmetic for the factor `clock`. All dates are in UTC.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;

pub const SECONDS_PER_DAY: i64 = 86_400;
/// The default distance of the varied clock: more than a year and a month, so that every field of a date can differ.
pub const DEFAULT_DAYS_AHEAD: u32 = 398;
/// The most days that a seed adds. Much later, certificates expire in builds that are sound.
pub const MAX_SEEDED_EXTRA_DAYS: u32 = 700;

/// The date `days_ahead` days after the Unix time `epoch`. None if it is out of range.
pub fn add_days(epoch: i64, days_ahead: u32) -> Option<Date> {
    let seconds = epoch.checked_add(i64::from(days_ahead) * SECONDS_PER_DAY)?;
    Some(Offset::UTC.to_datetime(Timestamp::from_second(seconds).ok()?).date())
}

/// The first number of days from `min_days` on at which the month, the day and the weekday all differ from `epoch`'s.
pub fn find_distinct_day(epoch: i64, min_days: u32) -> u32 {
    let shares_field = |(start, later): (Date, Date)| {
        start.month() == later.month() || start.day() == later.day() || start.weekday() == later.weekday()
    };
    (min_days..)
        .find(|days| !add_days(epoch, 0).zip(add_days(epoch, *days)).is_some_and(shares_field))
        .unwrap_or(min_days)
}
