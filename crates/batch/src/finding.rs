//! What a check has to say about a job.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Options, cost::Cost, script};

/// The part of a job that a finding is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Field {
    Workdir,
    Account,
    Partition,
    Qos,
    Reservation,
    Nodes,
    Cpus,
    Memory,
    Gpus,
    Time,
    Features,
    NodeNames,
    Array,
    Dependency,
    Begin,
    Mail,
    Output,
    Modules,
    #[serde(other)]
    Script,
}

impl Field {
    pub(crate) fn options(self) -> &'static [&'static str] {
        match self {
            Self::Workdir => &["chdir"],
            Self::Account => &["account"],
            Self::Partition => &["partition"],
            Self::Qos => &["qos"],
            Self::Reservation => &["reservation"],
            Self::Nodes => &["nodes"],
            Self::Cpus => &["cpus-per-task", "cpus-per-gpu", "ntasks", "ntasks-per-node", "exclusive"],
            Self::Memory => &["mem", "mem-per-cpu", "mem-per-gpu"],
            Self::Gpus => &["gres", "gpus", "gpus-per-node", "gpus-per-task"],
            Self::Time => &["time", "time-min"],
            Self::Features => &["constraint"],
            Self::NodeNames => &["nodelist", "exclude"],
            Self::Array => &["array"],
            Self::Dependency => &["dependency"],
            Self::Begin => &["begin"],
            Self::Mail => &["mail-type", "mail-user"],
            Self::Output => &["output", "error"],
            Self::Modules | Self::Script => &[],
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub field: Field,
    pub message: String,
    /// Of the script, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// A warning that is good to know, and casts no doubt on whether the job runs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_note: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix: Option<Box<Fix>>,
}

impl Finding {
    pub fn new(field: Field, message: impl Into<String>) -> Self {
        Self { field, message: message.into(), line: None, is_note: false, fix: None }
    }

    pub fn note(field: Field, message: impl Into<String>) -> Self {
        Self { is_note: true, ..Self::new(field, message) }
    }

    /// About the line of `script` that holds this offset.
    pub fn at(script: &str, offset: usize, message: impl AsRef<str>) -> Self {
        let line = script[..offset].matches('\n').count() + 1;
        Self { line: Some(line), ..Self::new(Field::Script, format!("Line {line}: {}", message.as_ref())) }
    }

    pub fn with_fix(self, fix: impl Into<Option<Fix>>) -> Self {
        Self { fix: fix.into().map(Box::new), ..self }
    }
}

/// A change to the script that removes a problem. `edit` comes first, and then the options.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Fix {
    pub label: String,
    /// New values for sbatch options.
    pub options: Vec<(String, String)>,
    /// Options to take out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remove: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edit: Option<Edit>,
}

/// Text in place of a range of the script's bytes, counted once Windows line ends and a byte-order mark are gone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Edit {
    from: usize,
    to: usize,
    text: String,
}

impl Fix {
    pub fn setting(label: impl Into<String>, name: &str, value: impl Into<String>) -> Self {
        Self { label: label.into(), options: vec![(name.to_owned(), value.into())], ..Self::default() }
    }

    pub fn removing(name: &str) -> Self {
        Self { label: format!("Remove --{name}"), remove: vec![name.to_owned()], ..Self::default() }
    }

    /// It keeps only the part in which the two scripts differ.
    pub fn rewriting(label: impl Into<String>, old: &str, new: &str) -> Self {
        fn shared(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
            a.zip(b).take_while(|(a, b)| a == b).map(|(c, _)| c.len_utf8()).sum()
        }
        let from = shared(old.chars(), new.chars());
        let kept = shared(old[from..].chars().rev(), new[from..].chars().rev());
        let edit = Edit { from, to: old.len() - kept, text: new[from..new.len() - kept].to_owned() };
        Self { label: label.into(), edit: Some(edit), ..Self::default() }
    }

    /// Of a fix that moves a job: `partition gpu and QoS high`.
    pub fn destination(&self) -> String {
        crate::words::list(self.options.iter().map(|(name, value)| format!("{} {value}", name.replace("qos", "QoS"))))
    }

    pub fn apply(&self, script: &str) -> String {
        let mut text = script::clean(script);
        if let Some(edit) = self.edit.as_ref().filter(|edit| text.get(edit.from..edit.to).is_some()) {
            text.replace_range(edit.from..edit.to, &edit.text);
        }
        let text = self.remove.iter().fold(text, |text, name| script::set(&text, name, None));
        script::set_all(&text, self.options.iter().map(|(name, value)| (name.as_str(), value.as_str())))
    }

    pub fn apply_to_options(&self, options: &Options) -> Options {
        let mut options = options.clone();
        self.remove.iter().for_each(|name| options.remove(name));
        options.with(self.options.iter().cloned())
    }
}

/// A problem means that the job is certain never to run. A doubt is only a warning.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Verdict {
    pub problems: Vec<Finding>,
    pub warnings: Vec<Finding>,
    /// Absent where no nodes could hold the job, and on a single machine.
    #[serde(default)]
    pub cost: Option<Cost>,
    /// The script's directives by their long names, as they were read.
    #[serde(default)]
    pub options: Options,
}

impl Verdict {
    pub fn is_legal(&self) -> bool {
        self.problems.is_empty()
    }

    pub fn refuse(&mut self, field: Field, message: impl Into<String>) {
        self.problems.push(Finding::new(field, message));
    }

    pub fn warn(&mut self, field: Field, message: impl Into<String>) {
        self.warnings.push(Finding::new(field, message));
    }

    pub fn add(&mut self, other: Self) {
        self.problems.extend(other.problems);
        self.warnings.extend(other.warnings);
    }
}

impl From<Finding> for Verdict {
    fn from(problem: Finding) -> Self {
        Self { problems: vec![problem], ..Self::default() }
    }
}
