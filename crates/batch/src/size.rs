//! Amounts of memory. Like Slurm, Portico takes a GB of memory to be 1,024 MB.

use std::fmt;

use crate::words::{decimal, split_number};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mebibytes(pub u64);

fn scale(unit: &str) -> Option<f64> {
    let power = match unit.trim_end_matches("ib").trim_end_matches('b') {
        "k" => -1,
        "m" => 0,
        "g" => 1,
        "t" => 2,
        "p" => 3,
        _ => return None,
    };
    Some(1024f64.powi(power))
}

impl Mebibytes {
    /// Reads what Slurm prints: `4096`, `32G` or `62.50G`.
    pub fn from_slurm(text: &str) -> Option<Self> {
        let (amount, unit) = split_number(text);
        let scale = if unit.is_empty() { 1.0 } else { scale(&unit.to_lowercase())? };
        Some(Self((amount.parse::<f64>().ok()? * scale).ceil() as u64))
    }

    /// Reads `32G`, `32 GB` or `1,5 GiB`. The error is a sentence for the user.
    pub fn from_typed(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (amount, unit) = split_number(text);
        match scale(&unit.to_lowercase()) {
            Some(scale) if !amount.is_empty() => Ok(Self((decimal(amount)? * scale).ceil() as u64)),
            _ if amount == "0" && unit.is_empty() => Ok(Self(0)),
            _ if !amount.is_empty() && unit.is_empty() => Err(format!("Add a unit: {amount} GB or {amount} MB.")),
            _ => Err(format!("“{text}” is not an amount of memory. Try 500 MB or 32 GB.")),
        }
    }

    pub fn to_slurm(self) -> String {
        match self.0 {
            0 => "0".to_owned(),
            size if size.is_multiple_of(1024) => format!("{}G", size / 1024),
            size => format!("{size}M"),
        }
    }
}

impl fmt::Display for Mebibytes {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (unit, name) = match self.0 {
            0..1024 => (1, "MB"),
            1024..1_048_576 => (1024, "GB"),
            _ => (1_048_576, "TB"),
        };
        // Rounded down, so that a limit as shown is always within the limit.
        match (self.0 / unit, self.0 % unit * 10 / unit) {
            (whole, 0) | (whole @ 100.., _) => write!(out, "{whole} {name}"),
            (whole, tenths) => write!(out, "{whole}.{tenths} {name}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn typed_sizes_are_understood() {
        for (text, size) in [("32G", 32_768), (" 32 gb ", 32_768), ("1,5 GB", 1536), ("500MiB", 500), ("0", 0)] {
            assert_eq!(Mebibytes::from_typed(text), Ok(Mebibytes(size)), "{text}");
        }
    }

    #[test]
    fn an_ambiguous_size_is_not_guessed() {
        assert_eq!(Mebibytes::from_typed("32"), Err("Add a unit: 32 GB or 32 MB.".into()));
        assert_eq!(Mebibytes::from_typed("1,500 MB"), Err("1,500 could be 1500 or 1.500. Write one of those.".into()));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn what_is_written_reads_back(size in 0..1u64 << 40) {
            prop_assert_eq!(Mebibytes::from_slurm(&Mebibytes(size).to_slurm()), Some(Mebibytes(size)));
            prop_assert!(Mebibytes::from_typed(&Mebibytes(size).to_string()).unwrap() <= Mebibytes(size));
        }
    }
}
