//! The tasks of an array, such as `1-9:2,12%3`.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tasks {
    /// A task that is listed twice counts twice, though it runs once.
    pub count: u64,
    pub highest: u64,
    /// How many may run at once.
    pub throttle: Option<u64>,
}

impl Tasks {
    /// As `--array` takes them, or as a job's id shows them.
    pub fn parse(text: &str) -> Option<Self> {
        let number = |text: &str| text.parse::<u32>().ok().map(u64::from);
        let (ranges, throttle) = split(text);
        let throttle = if throttle.is_empty() { None } else { Some(number(throttle)?).filter(|most| *most > 0) };
        let mut tasks = Self { count: 0, highest: 0, throttle };
        for range in ranges.split(',') {
            let (span, step) = range.split_once(':').unwrap_or((range, "1"));
            let (first, last) = span.split_once('-').unwrap_or((span, span));
            let steps = number(last)?.checked_sub(number(first)?)?.checked_div(number(step)?)?;
            tasks.count += steps + 1;
            tasks.highest = tasks.highest.max(number(first)? + steps * number(step)?);
        }
        Some(tasks)
    }
}

/// The ranges and the throttle.
pub(crate) fn split(text: &str) -> (&str, &str) {
    let (ranges, throttle) = text.split_once('%').unwrap_or((text, ""));
    (ranges.trim_start_matches('[').trim_end_matches(']'), throttle.trim_end_matches(']'))
}

/// `[1, 2, 3, 7]` as `1-3,7`.
pub fn ranges(mut tasks: Vec<u32>) -> String {
    tasks.sort_unstable();
    tasks.dedup();
    let run = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    tasks.chunk_by(|a, b| a + 1 == *b).map(run).collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn ranges_are_counted() {
        let count = |text| Tasks::parse(text).map(|tasks| tasks.count);
        assert_eq!(["7", "[3-6%2]", "[1-3]%2", "1-9:2,12,20-21"].map(count), [1, 4, 3, 8].map(Some));
        assert_eq!(["", "5-1", "1-2:0", "1-3%x", "1..9"].map(count), [None; 5]);
        assert_eq!(Tasks::parse("0-10:4%3"), Some(Tasks { count: 3, highest: 8, throttle: Some(3) }));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn written_ranges_read_back(tasks in prop::collection::btree_set(0..40u32, 1..30)) {
            let read = Tasks::parse(&ranges(tasks.iter().copied().collect())).unwrap();
            prop_assert_eq!((read.count, read.highest), (tasks.len() as u64, u64::from(*tasks.last().unwrap())));
        }
    }
}
