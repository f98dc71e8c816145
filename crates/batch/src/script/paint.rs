//! A script as runs of text for an editor to colour, with what the findings are about marked.

use std::ops::Range;

use super::{Header, MARKER, header, lines};
use crate::Finding;

/// Beyond this, a script is one plain run.
const MOST_LINES: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ink {
    Plain,
    Comment,
    Marker,
    Wrong,
    Doubtful,
}

/// The runs, joined, are the script.
pub fn runs<'a>(script: &'a str, problems: &[Finding], warnings: &[Finding]) -> Vec<(Ink, &'a str)> {
    let (header, end) = (Header::read(script).ok(), header::end(script));
    let doubts = warnings.iter().filter(|warning| !warning.is_note).map(|warning| (warning, Ink::Doubtful));
    let findings: Vec<_> = problems.iter().map(|problem| (problem, Ink::Wrong)).chain(doubts).collect();
    let spans_of = |finding: &Finding| header.as_ref().map(|header| header.spans_of(finding.field.options()));
    let marked =
        findings.iter().flat_map(|(finding, ink)| spans_of(finding).into_iter().flatten().map(|at| (at, *ink)));
    let mut marked: Vec<_> = marked.collect();
    marked.sort_by_key(|(span, _)| span.start);

    let mut ends: Vec<(Ink, usize)> = Vec::new();
    let mut paint = |ink, until: usize| match ends.last_mut() {
        Some((_, end)) if *end >= until => {}
        Some((last, end)) if *last == ink => *end = until,
        _ => ends.push((ink, until)),
    };
    for (index, (offset, line)) in lines(script).take(MOST_LINES).enumerate() {
        let whole: Range<usize> = offset..offset + line.len();
        if let Some((_, ink)) = findings.iter().find(|(finding, _)| finding.line == Some(index + 1)) {
            paint(*ink, whole.end);
        } else if line.starts_with(MARKER) && offset < end {
            paint(Ink::Marker, offset + MARKER.len());
            for (span, ink) in marked.iter().filter(|(span, _)| whole.contains(&span.start)) {
                paint(Ink::Plain, span.start);
                paint(*ink, span.end);
            }
        } else if line.trim_start().starts_with('#') {
            paint(Ink::Comment, whole.end);
        }
        paint(Ink::Plain, whole.end);
    }
    paint(Ink::Plain, script.len());
    ends.into_iter().scan(0, |start, (ink, end)| Some((ink, &script[std::mem::replace(start, end)..end]))).collect()
}

#[cfg(test)]
mod tests {
    use super::{Ink::*, *};
    use crate::Field;

    #[test]
    fn only_the_option_at_fault_is_marked() {
        let painted = runs("#!/bin/sh\n#SBATCH -c 9 -t 5\nrun\n", &[Finding::new(Field::Cpus, "")], &[]);
        let expected =
            [(Comment, "#!/bin/sh\n"), (Marker, "#SBATCH"), (Plain, " "), (Wrong, "-c 9"), (Plain, " -t 5\nrun\n")];
        assert_eq!(painted, expected);
    }
}
