//! Fields that are typed into. They take what people type, and write it in Slurm's form.

use super::{edit_gpus, gpus, memory_option};
use crate::{
    Field, Options, Request,
    array::{self, Tasks},
    check::{Ceilings, place_of},
    dependency,
    duration::Minutes,
    policy::Policy,
    script::{self, software::Environment},
    size::Mebibytes,
    words::{self, count},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Typed {
    Name,
    Gpus,
    Cpus,
    Memory,
    Time,
    Nodes,
    Tasks,
    TasksPerNode,
    Array,
    Throttle,
    Dependency,
    MailUser,
    Output,
    Errors,
    Features,
    WantedNodes,
    ExcludedNodes,
    Environment(Environment),
}

impl Typed {
    /// Its option, and the findings that are about it.
    fn describe(self, options: &Options) -> (&'static str, Option<Field>) {
        match self {
            Self::Name => ("job-name", None),
            Self::Gpus => ("gres", Some(Field::Gpus)),
            Self::Cpus => ("cpus-per-task", Some(Field::Cpus)),
            Self::Memory => (memory_option(options).0, Some(Field::Memory)),
            Self::Time => ("time", Some(Field::Time)),
            Self::Nodes => ("nodes", Some(Field::Nodes)),
            Self::Tasks => ("ntasks", Some(Field::Cpus)),
            Self::TasksPerNode => ("ntasks-per-node", Some(Field::Cpus)),
            Self::Array => ("array", Some(Field::Array)),
            Self::Throttle => ("array", None),
            Self::Dependency => ("dependency", Some(Field::Dependency)),
            Self::MailUser => ("mail-user", None),
            Self::Output => ("output", None),
            Self::Errors => ("error", None),
            Self::Features => ("constraint", Some(Field::Features)),
            Self::WantedNodes => ("nodelist", Some(Field::NodeNames)),
            Self::ExcludedNodes => ("exclude", Some(Field::NodeNames)),
            Self::Environment(_) => ("", None),
        }
    }

    pub fn field(self) -> Option<Field> {
        self.describe(&Options::default()).1
    }

    /// Exact, so that typing it again would change nothing. `options` are the script's.
    pub fn show(self, script: &str, options: &Options) -> String {
        let written = options.get(self.describe(options).0).unwrap_or_default();
        let read = match self {
            Self::Gpus => Some(gpus(options).map(|gpus| gpus.count.to_string()).unwrap_or_default()),
            Self::Memory => Mebibytes::from_slurm(written).map(|Mebibytes(size)| match size % 1024 {
                0 => format!("{} GB", size / 1024),
                _ => format!("{size} MB"),
            }),
            Self::Time => Minutes::from_slurm(written).map(|time| time.to_string()),
            Self::Array => Some(array::split(written).0.to_owned()),
            Self::Throttle => Some(array::split(written).1.to_owned()),
            Self::Environment(kind) => kind.name(script),
            _ => None,
        };
        read.unwrap_or_else(|| written.to_owned())
    }

    /// The script with this value in it, or a sentence on why it cannot be read. Nothing typed removes the option.
    pub fn write(self, script: &str, typed: &str) -> Result<String, String> {
        let options = script::options(script).unwrap_or_default();
        let (option, _) = self.describe(&options);
        if typed == self.show(script, &options) {
            return Ok(script.to_owned());
        }
        let typed = typed.trim();
        let whole = || typed.parse::<u32>().map_err(|_| format!("“{typed}” is not a whole number."));
        let (tasks, throttle) = array::split(options.get("array").unwrap_or_default());
        let value = match self {
            Self::Gpus => {
                let count = if typed.is_empty() { 0 } else { whole()?.into() };
                return Ok(edit_gpus(script, |gpus| gpus.count = count));
            }
            Self::Environment(_) if !script::is_for_shell(script) => {
                return Err("Only a bash or sh script can activate one.".to_owned());
            }
            Self::Environment(kind) => return kind.set(script, typed),
            Self::Throttle if tasks.is_empty() && !typed.is_empty() => {
                return Err("Give the array's tasks first.".to_owned());
            }
            Self::Throttle if typed.is_empty() => tasks.to_owned(),
            Self::Throttle => format!("{tasks}%{}", whole()?),
            _ if typed.is_empty() => String::new(),
            Self::Cpus | Self::Tasks | Self::TasksPerNode => whole()?.to_string(),
            Self::Memory => Mebibytes::from_typed(typed)?.to_slurm(),
            Self::Time => Minutes::from_typed(typed)?.to_slurm(),
            Self::Array if throttle.is_empty() || typed.contains('%') => as_list(typed),
            Self::Array => format!("{}%{throttle}", as_list(typed)),
            Self::Nodes | Self::Dependency | Self::MailUser | Self::WantedNodes | Self::ExcludedNodes => as_list(typed),
            Self::Features => as_list(typed).replace(',', "&"),
            Self::Name | Self::Output | Self::Errors => typed.to_owned(),
        };
        if !value.is_empty() && !matches!(self, Self::Memory | Self::Time) {
            Request::read(&Options::default().with([(option, &value)])).map_err(|slip| {
                let advice = slip.message.rsplit_once("cannot be read. ").map(|(_, advice)| advice.to_owned());
                advice.unwrap_or(slip.message)
            })?;
        }
        Ok(script::set(script, option, Some(&*value).filter(|value| !value.is_empty())))
    }

    /// How typed text is understood, in a field of this script.
    pub fn reading(self, script: &str, typed: &str) -> Option<String> {
        let written = self.write(script, typed).ok()?;
        Some(self.show(&written, &script::options(&written).ok()?))
    }

    /// What goes under the field: the most that may be typed, as in `Up to 32 GB`, or what its value comes to.
    pub fn hint(self, options: &Options, policy: &Policy) -> Option<String> {
        match self {
            Self::Array => return Some(count(Tasks::parse(options.get("array")?)?.count, "task")),
            Self::Dependency => {
                return Some(format!("Starts when {}", dependency::in_words(options.get("dependency")?)?));
            }
            _ => {}
        }
        let (gpus, place) = (gpus(options), place_of(options, policy)?);
        let most = || Ceilings::at(place, gpus.as_ref().map(|gpus| gpus.model.as_str()));
        let number = |name| options.get(name).and_then(|value| value.parse::<u64>().ok()).filter(|value| *value > 0);
        let tasks =
            number("ntasks-per-node").or(number("ntasks").map(|all| all.div_ceil(number("nodes").unwrap_or(1))));
        let most = match self {
            Self::Gpus if most().gpus == Some(0) => return Some("None in this partition".to_owned()),
            Self::Gpus => words::number(most().gpus?),
            Self::Cpus if tasks > Some(1) => format!("{} per task", words::number(most().cpus? / tasks?)),
            Self::Cpus => words::number(most().cpus?),
            Self::TasksPerNode => words::number(most().cpus? / number("cpus-per-task").unwrap_or(1)),
            Self::Tasks => words::number(most().cpus_in_all? / number("cpus-per-task").unwrap_or(1)),
            Self::Nodes => words::number(most().nodes?),
            Self::Memory if memory_option(options).0 == "mem" => most().memory?.to_string(),
            Self::Memory => format!("{} per node", most().memory?),
            Self::Time => most().time.filter(|time| *time != Minutes::UNLIMITED)?.to_string(),
            Self::Features => {
                let features: std::collections::BTreeSet<_> =
                    place.shapes().flat_map(|shape| &shape.features).collect();
                return (!features.is_empty()).then(|| format!("Here: {}", words::list(features)));
            }
            _ => return None,
        };
        Some(format!("Up to {most}"))
    }
}

/// `1 – 9, 12` as `1-9,12`.
fn as_list(typed: &str) -> String {
    let joined = typed.replace(['–', '—'], "-").split_whitespace().collect::<Vec<_>>().join(" ");
    let tight = "-,:%&|?".chars().fold(joined, |text, mark| {
        text.replace(&format!(" {mark}"), &mark.to_string()).replace(&format!("{mark} "), &mark.to_string())
    });
    tight.replace(' ', ",").trim_matches(',').to_owned()
}
