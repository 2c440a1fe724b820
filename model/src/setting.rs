//! A value for every factor.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Factor, FactorSet};

/// Each factor's value is a number, which the sandbox turns into a host name, a layout, a date and so on.
/// The meaning of a number does not depend on the study, so a setting that exposed a fault can be tried again.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "BTreeMap<Factor, u32>", into = "BTreeMap<Factor, u32>")]
pub struct Setting([u32; Factor::COUNT]);

impl Setting {
    pub const BASELINE: Self = Self([Self::HELD; Factor::COUNT]);
    /// The baseline's value. For `scheduling` it lets the build run in parallel as it likes.
    pub const HELD: u32 = 0;
    /// The moved value most likely to expose a fault. Every other number is a seed for a value unlike the baseline's.
    pub const FIRST: u32 = 1;
    /// Where a factor has few values, the one far from the first: a modern CPU, a umask that takes permissions away.
    pub const SECOND: u32 = 2;
    /// The value of `scheduling` that runs one task at a time, in a repeatable order.
    pub const SERIAL: u32 = u32::MAX;
    /// Numbers from here on carry a parameter in their decimal digits. Drawn seeds are all lower.
    const EXPLICIT_BASE: u32 = 3_000_000_000;
    /// The value of `locale` that sets no locale variable.
    pub const NO_LOCALE: u32 = Self::encode_parameter(0);
    /// The value of `locale` with the character set ISO 8859-1.
    pub const LATIN1_LOCALE: u32 = Self::encode_parameter(1);

    /// The value that stands for `parameter`: days ahead for `clock`, a count for `cpu-count`.
    pub const fn encode_parameter(parameter: u32) -> u32 {
        Self::EXPLICIT_BASE + parameter
    }

    /// The inverse of [`Self::encode_parameter`]. None if `value` is a seed.
    pub fn decode_parameter(value: u32) -> Option<u32> {
        value.checked_sub(Self::EXPLICIT_BASE)
    }

    /// The value of `umask` for `mask`. Its last three decimal digits are the mask's octal digits.
    pub const fn encode_umask(mask: u32) -> u32 {
        Self::encode_parameter((mask >> 6 & 7) * 100 + (mask >> 3 & 7) * 10 + (mask & 7))
    }

    /// The inverse of [`Self::encode_umask`]. None if `value` is a seed.
    pub fn decode_umask(value: u32) -> Option<u32> {
        Self::decode_parameter(value)
            .map(|digits| (digits / 100 % 10 * 64 + digits / 10 % 10 * 8 + digits % 10) & 0o777)
    }

    pub fn get(&self, factor: Factor) -> u32 {
        self.0[factor as usize]
    }

    #[must_use]
    pub fn with(mut self, factor: Factor, value: u32) -> Self {
        self.0[factor as usize] = value;
        self
    }

    /// This setting, with `other`'s values for `factors`.
    #[must_use]
    pub fn taking(self, factors: FactorSet, other: &Self) -> Self {
        factors.iter().fold(self, |setting, factor| setting.with(factor, other.get(factor)))
    }

    /// Whether other settings are compared with this one: it is the baseline, run in parallel or one task at a time.
    pub fn is_base(&self) -> bool {
        *self == Self::BASELINE || *self == Self::BASELINE.with(Factor::Scheduling, Self::SERIAL)
    }

    /// The factors whose values are not `other`'s.
    pub fn differences(&self, other: &Self) -> FactorSet {
        Factor::ALL.into_iter().filter(|factor| self.get(*factor) != other.get(*factor)).collect()
    }
}

/// Derives a well-spread number from a seed and a salt (SplitMix64's finaliser).
pub fn mix(seed: u64, salt: u64) -> u64 {
    let mut bits = (seed ^ salt.wrapping_mul(0x9e37_79b9_7f4a_7c15)).wrapping_add(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

impl From<BTreeMap<Factor, u32>> for Setting {
    fn from(values: BTreeMap<Factor, u32>) -> Self {
        values.into_iter().fold(Self::BASELINE, |setting, (factor, value)| setting.with(factor, value))
    }
}

impl From<Setting> for BTreeMap<Factor, u32> {
    fn from(setting: Setting) -> Self {
        setting.differences(&Setting::BASELINE).iter().map(|factor| (factor, setting.get(factor))).collect()
    }
}

impl fmt::Debug for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        BTreeMap::from(*self).fmt(f)
    }
}
