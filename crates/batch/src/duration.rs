//! Time limits: as Slurm writes them, as people type them, and as people read them.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::words::{decimal, split_number};

const HOUR: u64 = 60;
const DAY: u64 = 24 * HOUR;

/// A time limit. Slurm keeps these in whole minutes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Minutes(pub u32);

impl Minutes {
    pub const UNLIMITED: Self = Self(u32::MAX);

    /// Reads `M`, `M:S`, `H:M:S`, `D-H`, `D-H:M`, `D-H:M:S` or `UNLIMITED`. As in Slurm, zero is no limit.
    pub fn from_slurm(text: &str) -> Option<Self> {
        if ["unlimited", "infinite", "-1"].iter().any(|word| text.eq_ignore_ascii_case(word)) {
            return Some(Self::UNLIMITED);
        }
        let whole = |part: &str| part.parse::<u32>().ok().filter(|_| !part.starts_with('+')).map(u64::from);
        let (days, clock) = match text.split_once('-') {
            Some((days, clock)) => (Some(whole(days)?), clock),
            None => (None, text),
        };
        let parts = clock.split(':').map(whole).collect::<Option<Vec<_>>>()?;
        let (hours, minutes, seconds) = match (days, parts.as_slice()) {
            (_, &[hours, minutes, seconds]) => (hours, minutes, seconds),
            (Some(_), &[hours, minutes]) => (hours, minutes, 0),
            (Some(_), &[hours]) => (hours, 0, 0),
            (None, &[minutes, seconds]) => (0, minutes, seconds),
            (None, &[minutes]) => (0, minutes, 0),
            _ => return None,
        };
        match days.unwrap_or(0) * DAY + hours * HOUR + minutes + seconds.div_ceil(60) {
            0 => Some(Self::UNLIMITED),
            total => u32::try_from(total).ok().map(Self),
        }
    }

    /// Reads `90m`, `1h30`, `1,5 hours`, `2 days` or one of Slurm's forms. The error is a sentence for the user.
    pub fn from_typed(text: &str) -> Result<Self, String> {
        let text = text.trim().to_lowercase();
        if let Some((first, second)) = text.split_once(':')
            && [first, second].iter().all(|part| part.parse::<u32>().is_ok())
        {
            return Err(format!("{text} could be hours or minutes. Write {first}h{second} or {first}m{second}s."));
        }
        if let Some(limit) = Self::from_slurm(&text) {
            return Ok(limit);
        }
        let unreadable = || format!("“{text}” is not a length of time. Try 90m, 12h or 2 days.");
        let (mut rest, mut seconds, mut next_unit) = (text.as_str(), 0.0, None);
        while !rest.is_empty() {
            let (amount, after) = split_number(rest);
            let (unit, after) = after.split_at(after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len()));
            if amount.is_empty() {
                return Err(unreadable());
            }
            let (scale, smaller) = match unit {
                "w" | "week" | "weeks" => (604_800.0, Some(86_400.0)),
                "d" | "day" | "days" => (86_400.0, Some(3600.0)),
                "h" | "hr" | "hrs" | "hour" | "hours" => (3600.0, Some(60.0)),
                "m" | "min" | "mins" | "minute" | "minutes" => (60.0, Some(1.0)),
                "s" | "sec" | "secs" | "second" | "seconds" => (1.0, None),
                "" => (next_unit.ok_or_else(unreadable)?, None),
                _ => return Err(unreadable()),
            };
            seconds += decimal(amount)? * scale;
            next_unit = smaller;
            rest = after.trim_start_matches([' ', ',']);
        }
        let minutes = (seconds.round() / 60.0).ceil();
        if (1.0..f64::from(u32::MAX)).contains(&minutes) { Ok(Self(minutes as u32)) } else { Err(unreadable()) }
    }

    pub fn to_slurm(self) -> String {
        let total = u64::from(self.0);
        let clock = format!("{:02}:{:02}:00", total % DAY / HOUR, total % HOUR);
        match total / DAY {
            _ if self == Self::UNLIMITED => "UNLIMITED".to_owned(),
            0 => clock,
            days => format!("{days}-{clock}"),
        }
    }

    /// Rounded up, as Slurm does.
    pub fn of_seconds(seconds: u64) -> Self {
        Self(u32::try_from(seconds.div_ceil(60).max(1)).unwrap_or(u32::MAX))
    }

    /// `None` for no limit.
    pub fn seconds(self) -> Option<u64> {
        (self != Self::UNLIMITED).then(|| u64::from(self.0) * 60)
    }
}

/// Exact, in full words: `1 day 12 hours`.
impl fmt::Display for Minutes {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if *self == Self::UNLIMITED {
            return out.write_str("unlimited");
        }
        let total = u64::from(self.0);
        let parts = [(total / DAY, "day"), (total % DAY / HOUR, "hour"), (total % HOUR, "minute")];
        let word = |(value, unit)| format!("{value} {unit}{}", if value == 1 { "" } else { "s" });
        let parts: Vec<_> = parts.into_iter().filter(|part| part.0 > 0).map(word).collect();
        out.write_str(&parts.join(" "))
    }
}

/// Short and rounded down to two units: `2 h 41 min`.
pub fn brief(seconds: u64) -> String {
    let minutes = seconds / 60;
    match (minutes / DAY, minutes % DAY / HOUR, minutes % HOUR) {
        (0, 0, 0) => format!("{seconds} s"),
        (0, 0, minutes) => format!("{minutes} min"),
        (0, hours, 0) => format!("{hours} h"),
        (0, hours, minutes) => format!("{hours} h {minutes} min"),
        (days, 0, _) => format!("{days} d"),
        (days, hours, _) => format!("{days} d {hours} h"),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn slurm_forms_are_read_as_slurm_reads_them() {
        for (text, minutes) in [("90", 90), ("1:30", 2), ("12:00:00", 720), ("1-12", 2160), ("1-0:30", 1470)] {
            assert_eq!(Minutes::from_slurm(text), Some(Minutes(minutes)), "{text}");
        }
        assert_eq!(Minutes::from_slurm("0"), Some(Minutes::UNLIMITED));
        assert_eq!(["", "1h", "1:2:3:4", "NONE"].map(Minutes::from_slurm), [None; 4]);
    }

    #[test]
    fn typed_forms_are_understood() {
        let cases = [("90m", 90), (" 1h30 ", 90), ("1,5 h", 90), ("1.1h", 66), ("2 Days", 2880), ("1-12:00:00", 2160)];
        for (text, minutes) in cases {
            assert_eq!(Minutes::from_typed(text), Ok(Minutes(minutes)), "{text}");
        }
    }

    #[test]
    fn an_ambiguous_time_is_not_guessed() {
        assert_eq!(Minutes::from_typed("1:30"), Err("1:30 could be hours or minutes. Write 1h30 or 1m30s.".into()));
        assert!(["", "soon", "1.5", "0h", "3 months"].iter().all(|text| Minutes::from_typed(text).is_err()));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn what_is_written_reads_back(minutes in 1..10_000_000u32) {
            prop_assert_eq!(Minutes::from_slurm(&Minutes(minutes).to_slurm()), Some(Minutes(minutes)));
            prop_assert_eq!(Minutes::from_typed(&Minutes(minutes).to_string()), Ok(Minutes(minutes)));
        }

        #[test]
        fn no_text_gives_a_limit_of_zero(text in "[0-9:., dhmé-]{0,16}") {
            prop_assert_ne!(Minutes::from_typed(&text), Ok(Minutes(0)));
        }
    }
}
