//! The values that a recipe or an archive's profile chooses for a factor. Each is stored as it is written.

use serde::{Deserialize, Serialize};

use crate::calendar::DEFAULT_DAYS_AHEAD;

const MAX_YEARS_AHEAD: u32 = 100;

/// A distance such as `16y` or `500d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ClockAhead {
    pub days: u32,
}

/// A mask in octal, such as `002`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Umask(pub u32);

impl TryFrom<String> for ClockAhead {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let span: Option<jiff::Span> = text.trim().parse().ok();
        let start = jiff::civil::date(2000, 1, 1);
        let days = span.and_then(|span| u32::try_from((start.checked_add(span).ok()? - start).get_days()).ok());
        // A shorter distance can leave the year unchanged, and a build that records the year would pass.
        let is_valid = |days: &u32| (DEFAULT_DAYS_AHEAD..=MAX_YEARS_AHEAD * 366).contains(days);
        days.filter(is_valid).map(|days| Self { days }).ok_or_else(|| {
            format!(
                "clock_ahead must be from {DEFAULT_DAYS_AHEAD}d to {MAX_YEARS_AHEAD}y, such as \"16y\", got {text:?}"
            )
        })
    }
}

impl From<ClockAhead> for String {
    fn from(distance: ClockAhead) -> Self {
        format!("{}d", distance.days)
    }
}

impl TryFrom<String> for Umask {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mask = u32::from_str_radix(text.trim(), 8).ok().filter(|mask| *mask <= 0o077 && *mask != 0o022);
        mask.map(Self).ok_or_else(|| {
            format!("umasks takes octal masks from \"000\" to \"077\" other than the baseline's \"022\", got {text:?}")
        })
    }
}

impl From<Umask> for String {
    fn from(mask: Umask) -> Self {
        format!("{:03o}", mask.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clock_ahead_accepts_years_and_days_within_its_range() {
        let parse = |text: &str| ClockAhead::try_from(text.to_owned()).map(|distance| distance.days).ok();
        assert_eq!(
            ["16y", "16 years", " 500d", "30d", "-2y", "101y", "16"].map(parse),
            [Some(5844), Some(5844), Some(500), None, None, None, None]
        );
    }

    #[test]
    fn umask_accepts_only_octal_masks_that_differ_from_the_baseline() {
        let parse = |text: &str| Umask::try_from(text.to_owned()).map(|mask| mask.0).ok();
        assert_eq!(["002", "0027", "022", "777", "9"].map(parse), [Some(0o002), Some(0o027), None, None, None]);
    }
}
