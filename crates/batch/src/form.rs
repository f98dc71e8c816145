//! The job form is a view of the script. Each field reads its value from the script's options and writes it back there.

use crate::{
    Field, GpuRequest, Options, Request,
    check::{Ceilings, place_of, places},
    duration::Minutes,
    policy::{Place, Policy},
    script,
    size::Mebibytes,
    words,
};

/// A field that is typed into.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Typed {
    Name,
    Gpus,
    Cpus,
    Memory,
    Time,
}

impl Typed {
    pub fn field(self) -> Option<Field> {
        match self {
            Self::Name => None,
            Self::Gpus => Some(Field::Gpus),
            Self::Cpus => Some(Field::Cpus),
            Self::Memory => Some(Field::Memory),
            Self::Time => Some(Field::Time),
        }
    }

    fn option(self) -> &'static str {
        match self {
            Self::Name => "job-name",
            Self::Gpus => "gres",
            Self::Cpus => "cpus-per-task",
            Self::Memory => "mem",
            Self::Time => "time",
        }
    }

    /// Exact, so that typing it again would change nothing.
    pub fn show(self, options: &Options) -> String {
        let written = options.get(self.option()).unwrap_or_default();
        let read = match self {
            Self::Gpus => Some(gpus(options).map(|gpus| gpus.count.to_string()).unwrap_or_default()),
            Self::Memory => Mebibytes::from_slurm(written).map(|Mebibytes(size)| match size % 1024 {
                0 => format!("{} GB", size / 1024),
                _ => format!("{size} MB"),
            }),
            Self::Time => Minutes::from_slurm(written).map(|time| time.to_string()),
            Self::Name | Self::Cpus => None,
        };
        read.unwrap_or_else(|| written.to_owned())
    }

    /// The script with this value in it, or a sentence on why it cannot be read. Nothing typed removes the option.
    pub fn write(self, script: &str, typed: &str) -> Result<String, String> {
        let typed = typed.trim();
        let whole = || typed.parse::<u32>().map_err(|_| format!("“{typed}” is not a whole number."));
        let value = match self {
            Self::Gpus => {
                let count = if typed.is_empty() { 0 } else { whole()?.into() };
                return Ok(edit_gpus(script, |gpus| gpus.count = count));
            }
            _ if typed.is_empty() => None,
            Self::Name => Some(typed.to_owned()),
            Self::Cpus => Some(whole()?.to_string()),
            Self::Memory => Some(Mebibytes::from_typed(typed)?.to_slurm()),
            Self::Time => Some(Minutes::from_typed(typed)?.to_slurm()),
        };
        let rivals = if self == Self::Memory && value.is_some() { &["mem-per-cpu", "mem-per-gpu"][..] } else { &[] };
        Ok(rivals
            .iter()
            .fold(script::set(script, self.option(), value.as_deref()), |text, rival| script::set(&text, rival, None)))
    }

    /// How typed text is understood.
    pub fn reading(self, typed: &str) -> Option<String> {
        Some(self.show(&script::options(&self.write("", typed).ok()?).ok()?))
    }

    /// The most that may be typed, as in `Up to 32 GB`.
    pub fn limit(self, options: &Options, policy: &Policy) -> Option<String> {
        let gpus = gpus(options);
        let most = Ceilings::at(place_of(options, policy)?, gpus.as_ref().map(|gpus| gpus.model.as_str()));
        let most = match self {
            Self::Name => None,
            Self::Gpus if most.gpus == Some(0) => return Some("None here".to_owned()),
            Self::Gpus => most.gpus.map(words::number),
            Self::Cpus => most.cpus.map(words::number),
            Self::Memory => most.memory.map(|memory| memory.to_string()),
            Self::Time => most.time.filter(|time| *time != Minutes::UNLIMITED).map(|time| time.to_string()),
        };
        Some(format!("Up to {}", most?))
    }
}

const GPU_OPTIONS: [&str; 3] = ["gpus-per-node", "gpus", "gpus-per-task"];

/// Read apart from the other options, one of which may be half typed.
fn gpus(options: &Options) -> Option<GpuRequest> {
    let of_gpus = options.iter().filter(|(name, _)| *name == "gres" || GPU_OPTIONS.contains(name));
    Request::read(&Options::default().with(of_gpus)).ok()?.gpus().cloned()
}

/// In whichever option the script already uses.
fn edit_gpus(script: &str, edit: impl FnOnce(&mut GpuRequest)) -> String {
    let options = script::options(script).unwrap_or_default();
    let mut wanted = gpus(&options).unwrap_or_default();
    edit(&mut wanted);
    let in_gres = options.get("gres").and_then(GpuRequest::from_gres).is_some();
    match GPU_OPTIONS.into_iter().find(|name| !in_gres && options.get(name).is_some()) {
        Some(name) => script::set(script, name, (wanted.count > 0).then(|| wanted.to_string()).as_deref()),
        None => script::set(script, "gres", wanted.into_gres(options.get("gres")).as_deref()),
    }
}

/// A field that is chosen from a list. Each list is narrowed by the choices before it.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Picked {
    Account,
    Partition,
    Qos,
    GpuModel,
}

impl Picked {
    const OF_PLACE: [Self; 3] = [Self::Account, Self::Partition, Self::Qos];

    /// Also the name of its option.
    fn of_place<'a>(self, place: &Place<'a>) -> (&'static str, Option<&'a str>) {
        match self {
            Self::Account => ("account", place.account_name()),
            Self::Partition => ("partition", place.partition_name()),
            Self::Qos | Self::GpuModel => ("qos", place.qos_name()),
        }
    }

    pub fn field(self) -> Field {
        match self {
            Self::Account => Field::Account,
            Self::Partition => Field::Partition,
            Self::Qos => Field::Qos,
            Self::GpuModel => Field::Gpus,
        }
    }

    /// What the script says, or else Slurm's default. An empty GPU model is any.
    pub fn value(self, options: &Options, policy: &Policy) -> String {
        if self == Self::GpuModel {
            return gpus(options).unwrap_or_default().model;
        }
        let nowhere = Place { policy, association: None, partition: None, qos: None };
        let place = place_of(options, policy).or_else(|| place_of(&Options::default(), policy)).unwrap_or(nowhere);
        let (option, default) = self.of_place(&place);
        options.get(option).or(default).unwrap_or_default().to_owned()
    }

    fn is_at(self, place: &Place, value: &str) -> bool {
        self.of_place(place).1.unwrap_or_default().eq_ignore_ascii_case(value)
    }

    /// The legal values. It is empty where the site has no such thing.
    pub fn choices(self, options: &Options, policy: &Policy) -> Vec<String> {
        let earlier = Self::OF_PLACE.into_iter().filter(|other| *other < self);
        let earlier: Vec<_> = earlier.map(|other| (other, other.value(options, policy))).collect();
        let mut all = places(policy);
        all.retain(|place| earlier.iter().all(|(other, value)| other.is_at(place, value)));
        let of = |place: &Place| match self {
            Self::GpuModel => place.gpu_models().into_iter().map(str::to_owned).collect(),
            _ => Vec::from_iter(self.of_place(place).1.map(str::to_owned)),
        };
        let mut names: Vec<_> = all.iter().flat_map(of).filter(|name| !name.is_empty()).collect();
        names.sort();
        names.dedup();
        names
    }

    /// If the choice does not go with the others, as few of them change as will make the combination legal.
    pub fn write(self, script: &str, value: &str, policy: &Policy) -> String {
        if self == Self::GpuModel {
            return edit_gpus(script, |gpus| *gpus = GpuRequest { model: value.to_owned(), count: gpus.count.max(1) });
        }
        let before = script::options(script).unwrap_or_default();
        let kept = Self::OF_PLACE.map(|other| (other, other.value(&before, policy)));
        let changes = |place: &Place| kept.iter().filter(|(other, value)| !other.is_at(place, value)).count();
        let fitting = places(policy).into_iter().filter(|place| self.is_at(place, value));
        let Some(place) = fitting.min_by_key(|place| (changes(place), place.departures_from_defaults())) else {
            return script.to_owned();
        };
        let chosen = script::set(script, self.of_place(&place).0, Some(value));
        let is_enough = script::options(&chosen)
            .is_ok_and(|options| place_of(&options, policy).is_some_and(|found| found.options().eq(place.options())));
        if is_enough { chosen } else { set_all(&chosen, place.options()) }
    }
}

pub fn set_all<'n, 'v>(script: &str, options: impl IntoIterator<Item = (&'n str, &'v str)>) -> String {
    options.into_iter().fold(script.to_owned(), |text, (name, value)| script::set(&text, name, Some(value)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing;

    fn options(script: &str) -> Options {
        script::options(script).unwrap()
    }

    #[test]
    fn what_is_typed_goes_into_the_script_in_slurms_form() {
        let script = Typed::Memory.write("#!/bin/sh\nrun\n", " 1,5 GB").unwrap();
        let script = Typed::Time.write(&script, "1h30").unwrap();
        assert_eq!(script, "#!/bin/sh\n#SBATCH --mem=1536M\n#SBATCH --time=01:30:00\nrun\n");
        assert_eq!(Typed::Memory.show(&options(&script)), "1536 MB");
        assert_eq!(Typed::Time.reading("90m").unwrap(), "1 hour 30 minutes");
        assert_eq!(Typed::Memory.write("#SBATCH --mem-per-cpu=1G\n", "4G").unwrap(), "#SBATCH --mem=4G\n");
        assert!(Typed::Time.write(&script, "1:30").unwrap_err().contains("hours or minutes"));
    }

    #[test]
    fn gpus_stay_in_the_option_that_the_script_uses() {
        assert_eq!(Typed::Gpus.write("#SBATCH -G a100:1\n", "2").unwrap(), "#SBATCH --gpus=a100:2\n");
        assert_eq!(Typed::Gpus.write("#SBATCH --gres=gpu:1,tmp:5\n", "").unwrap(), "#SBATCH --gres=tmp:5\n");
    }

    #[test]
    fn a_choice_takes_the_others_along_only_where_it_must() {
        let policy = testing::policy();
        assert_eq!(Picked::Partition.write("", "gpu", &policy), "#SBATCH --partition=gpu\n");
        let moved = options(&Picked::Partition.write("", "scavenger", &policy));
        assert_eq!(moved.get("qos"), Some("scavenger"));
        assert_eq!(Picked::Qos.choices(&moved, &policy), ["scavenger"]);
    }
}
