//! Text as a terminal would leave it: coloured, and with each progress bar at its last state.

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};
use portico_api::files::{Style, Styled};

const RED: u8 = 1;
/// So that a few bytes cannot ask for a line of any length.
const FURTHEST_JUMP: usize = 300;
const MOST_CELLS: usize = 256 << 10;
const MOST_STYLED: usize = 10_000;

#[derive(Default)]
struct Screen {
    lines: Vec<Vec<(char, Style)>>,
    cells: usize,
    row: usize,
    column: usize,
    style: Style,
}

pub fn draw(bytes: &[u8]) -> (String, Vec<Styled>) {
    let mut screen = Screen::default();
    for line in String::from_utf8_lossy(bytes).split_inclusive('\n') {
        // A sequence that is never ended must not swallow the lines after it.
        let mut parser = Parser::<DefaultCharAccumulator>::new();
        line.trim_end_matches('\n').bytes().for_each(|byte| parser.advance(&mut screen, byte));
        if line.ends_with('\n') {
            (screen.row, screen.column) = (screen.row + 1, 0);
            screen.line();
        }
    }
    let (mut text, mut styles) = (String::new(), Vec::<Styled>::new());
    for (index, line) in screen.lines.iter().enumerate() {
        text.extend((index > 0).then_some('\n'));
        let start: String = line.iter().take(48).map(|(c, _)| c).collect();
        let is_of_slurm =
            ["slurmstepd", "srun"].iter().any(|name| start.starts_with(name)) && start.contains(": error: ");
        for &(c, style) in line {
            let (from, style) = (text.len(), if is_of_slurm { Style { colour: Some(RED), ..style } } else { style });
            text.push(c);
            match styles.last_mut() {
                Some(last) if last.to == from && last.style == style => last.to = text.len(),
                _ if style != Style::default() => styles.push(Styled { from, to: text.len(), style }),
                _ => {}
            }
        }
    }
    (text, styles.split_off(styles.len().saturating_sub(MOST_STYLED)))
}

impl Screen {
    fn line(&mut self) -> &mut Vec<(char, Style)> {
        self.lines.resize(self.lines.len().max(self.row + 1), Vec::new());
        &mut self.lines[self.row]
    }

    fn restyle(&mut self, params: &Params) {
        let mut codes = params.iter().flatten().copied();
        while let Some(code) = codes.next() {
            match code {
                0 => self.style = Style::default(),
                1 | 22 => self.style.bold = code == 1,
                30..=37 | 90..=97 => self.style.colour = Some((code % 10) as u8),
                39 => self.style.colour = None,
                38 => self.style.colour = extended(&mut codes),
                48 | 58 => drop(extended(&mut codes)),
                _ => {}
            }
        }
    }
}

/// The nearest of the eight colours to one of 256, or to one given as red, green and blue.
fn extended(codes: &mut impl Iterator<Item = u16>) -> Option<u8> {
    let levels = match (codes.next()?, codes.next()?) {
        (5, basic @ ..16) => return Some((basic % 8) as u8),
        (5, cube @ ..232) => [36, 6, 1].map(|step| (cube - 16) / step % 6),
        (2, red) => [red, codes.next()?, codes.next()?],
        _ => return None,
    };
    let brightest = u32::from(*levels.iter().max()?);
    Some(levels.iter().rev().fold(0, |colour, level| colour << 1 | u8::from(u32::from(*level) * 3 > brightest * 2)))
}

impl Perform for Screen {
    fn print(&mut self, c: char) {
        let (column, style, length) = (self.column, self.style, self.line().len());
        self.cells += (column + 1).saturating_sub(length);
        if self.cells <= MOST_CELLS {
            self.line().resize(length.max(column + 1), (' ', Style::default()));
            self.line()[column] = (c, style);
            self.column += 1;
        }
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\r' => self.column = 0,
            8 => self.column = self.column.saturating_sub(1),
            b'\t' => self.print('\t'),
            0 => self.print('\u{fffd}'),
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &Params, _: &[u8], _: bool, action: u8) {
        let given = params.iter().next().and_then(|first| first.first()).map_or(0, |first| usize::from(*first));
        let steps = given.clamp(1, FURTHEST_JUMP);
        match action {
            b'm' => self.restyle(params),
            b'A' => self.row = self.row.saturating_sub(steps),
            b'B' => self.row = (self.row + steps).min(self.lines.len().saturating_sub(1)),
            b'C' => self.column += steps,
            b'D' => self.column = self.column.saturating_sub(steps),
            b'G' => self.column = steps - 1,
            b'K' => {
                let kept = if given == 0 { self.column } else { 0 };
                self.cells -= self.line().len().saturating_sub(kept).min(self.cells);
                self.line().truncate(kept);
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn text(bytes: &str) -> String {
        draw(bytes.as_bytes()).0
    }

    #[test]
    fn a_progress_bar_is_at_its_last_state() {
        assert_eq!(text("10%\r50%\r100%\r\nlong text\r\x1b[Kok\nab\x08c"), "100%\nok\nac");
        assert_eq!(text("outer 1\ninner 1\x1b[A\router 2\n\rinner 2\x1b[A"), "outer 2\ninner 2");
        assert_eq!(text("a\x1b]0;never ended\nb\0"), "a\nb\u{fffd}");
    }

    #[test]
    fn colours_are_kept_apart_from_the_text() {
        let (text, styles) =
            draw("é\x1b[1;31mbad\x1b[0m \x1b[38;5;46ma\x1b[38;2;0;40;250mb\x1b[m\nsrun: error: x".as_bytes());
        let runs: Vec<_> =
            styles.iter().map(|run| (&text[run.from..run.to], run.style.colour.unwrap(), run.style.bold)).collect();
        assert_eq!(runs, [("bad", 1, true), ("a", 2, false), ("b", 4, false), ("srun: error: x", 1, false)]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_bytes_give_text_without_controls(bytes in prop::collection::vec(prop::sample::select(&b"\x1b\x1b[[;3815mABCDGK\r\n\x08\xc3\xa9x"[..]), 0..80)) {
            let (text, styles) = draw(&bytes);
            prop_assert!(!text.contains(['\x1b', '\r']) && styles.iter().all(|run| text.get(run.from..run.to).is_some()));
        }
    }
}
