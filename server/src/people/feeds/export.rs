//! A list of jobs as CSV.

use portico_api::jobs::{Exit, Job};

const COLUMNS: [&str; 21] = [
    "id",
    "name",
    "user",
    "account",
    "partition",
    "qos",
    "state",
    "exit_code",
    "signal",
    "submitted",
    "started",
    "ended",
    "run_seconds",
    "limit_seconds",
    "nodes",
    "cpus",
    "memory_bytes",
    "gpus",
    "gpu_model",
    "billing",
    "folder",
];

/// The byte-order mark is what tells Excel that the file is UTF-8.
pub fn csv<'a>(jobs: impl Iterator<Item = &'a Job>) -> csv::Result<Vec<u8>> {
    let mut table =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::from("\u{feff}"));
    table.write_record(COLUMNS)?;
    for job in jobs {
        table.write_record(row(job).map(inert))?;
    }
    table.into_inner().map_err(|error| error.into_error().into())
}

fn row(job: &Job) -> [String; COLUMNS.len()] {
    fn cell(value: Option<impl ToString>) -> String {
        value.map(|value| value.to_string()).unwrap_or_default()
    }
    let (code, signal) = match job.exit {
        Some(Exit::Code(code)) => (Some(code), None),
        Some(Exit::Signal(signal)) => (None, Some(signal)),
        None => (None, None),
    };
    [
        job.id.to_string(),
        job.name.clone(),
        job.user.clone(),
        cell(job.account.as_ref()),
        cell(job.partition.as_ref()),
        cell(job.qos.as_ref()),
        job.state.as_str().to_owned(),
        cell(code),
        cell(signal),
        cell(job.submitted),
        cell(job.started),
        cell(job.ended),
        cell(job.run_time(None)),
        cell(job.time_limit),
        cell(job.nodes.as_ref()),
        cell(job.cpus),
        cell(job.memory),
        job.gpus.to_string(),
        job.gpu_model.clone(),
        cell(job.billing),
        job.workdir.to_string(),
    ]
}

/// A spreadsheet runs a cell that starts like a formula. Where its list separator is not the comma, it starts new cells
/// at semicolons, tabs and line breaks, whatever the quotes say.
fn inert(text: String) -> String {
    let is_formula = |piece: &str| {
        piece
            .trim_start_matches(|c: char| c.is_whitespace() || c == '"')
            .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
    };
    let guarded = |piece: &str| if is_formula(piece) { format!("'{piece}") } else { piece.to_owned() };
    text.split_inclusive([';', '\t', '\n', '\r']).map(guarded).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_becomes_a_formula_or_a_row() {
        assert_eq!(
            ["=1+1", " @x", "a;-2", "a\n+b", "run-1"].map(|name| inert(name.into())),
            ["'=1+1", "' @x", "a;'-2", "a\n'+b", "run-1"]
        );
        let written = csv([Job { name: "é,\"x\"\n7".into(), ..Job::default() }].iter()).unwrap();
        let rows: Vec<_> = csv::Reader::from_reader(&written[..]).into_records().map(Result::unwrap).collect();
        assert_eq!((rows.len(), &rows[0][1]), (1, "é,\"x\"\n7"));
    }
}
