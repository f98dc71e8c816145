//! Slurm's lists of node names, such as `n[01-04,07],g1`.

/// More than the largest cluster has.
const MOST_NAMES: usize = 50_000;

/// The names in order. `None` if the list cannot be read, or is absurdly long.
pub fn expand(list: &str) -> Option<Vec<String>> {
    let (mut names, mut stems, mut rest) = (Vec::new(), vec![String::new()], list);
    loop {
        let (text, after) = rest.split_at(rest.find([',', ' ', '[', ']']).unwrap_or(rest.len()));
        if stems[0].len() + text.len() > 255 {
            return None;
        }
        stems.iter_mut().for_each(|stem| stem.push_str(text));
        if let Some(inside) = after.strip_prefix('[') {
            let (ranges, after) = inside.split_once(']')?;
            let numbers = numbers(ranges, (MOST_NAMES - names.len()) / stems.len())?;
            stems = stems.iter().flat_map(|stem| numbers.iter().map(move |number| format!("{stem}{number}"))).collect();
            rest = after;
            continue;
        }
        names.extend(std::mem::replace(&mut stems, vec![String::new()]).into_iter().filter(|name| !name.is_empty()));
        match after.chars().next() {
            _ if names.len() > MOST_NAMES => return None,
            None => return Some(names),
            Some(']') => return None,
            Some(_) => rest = &after[1..],
        }
    }
}

/// Each is as wide as the first of its range.
fn numbers(ranges: &str, most: usize) -> Option<Vec<String>> {
    let mut numbers = Vec::new();
    for range in ranges.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (from, to) = (first.parse::<u32>().ok()?, last.parse::<u32>().ok()?);
        if first.len() > 10 || to.checked_sub(from)? as usize >= most - numbers.len() {
            return None;
        }
        numbers.extend((from..=to).map(|number| format!("{number:0width$}", width = first.len())));
    }
    Some(numbers)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn ranges_keep_their_width() {
        assert_eq!(expand("n[08-10,3],g1 r[1-2]x[0-1]").unwrap().join(" "), "n08 n09 n10 n3 g1 r1x0 r1x1 r2x0 r2x1");
        assert_eq!(["n[1", "n]", "n[2-1]", "n[]", "n[0-999][0-999]"].map(expand), [const { None }; 5]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_text_gives_plain_names_or_none(list in "[né0-9,\\[\\] -]{0,16}") {
            let names = expand(&list).unwrap_or_default();
            prop_assert!(names.iter().all(|name| !name.is_empty() && !name.contains([',', '[', ']'])));
        }
    }
}
