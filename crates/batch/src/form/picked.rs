//! Fields that are chosen from a list.

use super::{MEMORY_OPTIONS, edit_gpus, gpus, memory_option};
use crate::{
    Field, GpuRequest, Options,
    check::{place_of, places, usable_reservations},
    policy::{Place, Policy},
    script::{self, set_all},
};

/// Each list is narrowed by the choices before it.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Picked {
    Account,
    Partition,
    Qos,
    GpuModel,
    Reservation,
    MemoryPer,
}

impl Picked {
    const OF_PLACE: [Self; 3] = [Self::Account, Self::Partition, Self::Qos];

    /// Also the name of its option.
    fn of_place<'a>(self, place: &Place<'a>) -> (&'static str, Option<&'a str>) {
        match self {
            Self::Account => ("account", place.account_name()),
            Self::Partition => ("partition", place.partition_name()),
            _ => ("qos", place.qos_name()),
        }
    }

    pub fn field(self) -> Field {
        match self {
            Self::Account => Field::Account,
            Self::Partition => Field::Partition,
            Self::Qos => Field::Qos,
            Self::GpuModel => Field::Gpus,
            Self::Reservation => Field::Reservation,
            Self::MemoryPer => Field::Memory,
        }
    }

    /// What the script says, or else Slurm's default. An empty GPU model is any.
    pub fn value(self, options: &Options, policy: &Policy) -> String {
        match self {
            Self::GpuModel => return gpus(options).unwrap_or_default().model,
            Self::Reservation => return options.get("reservation").unwrap_or_default().to_owned(),
            Self::MemoryPer => return memory_option(options).1.to_owned(),
            _ => {}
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
        if self == Self::MemoryPer {
            let kinds = MEMORY_OPTIONS.iter().filter(|(name, _)| *name != "mem-per-gpu" || gpus(options).is_some());
            return kinds.map(|(_, per)| per.to_string()).collect();
        }
        let earlier = Self::OF_PLACE.into_iter().filter(|other| *other < self);
        let earlier: Vec<_> = earlier.map(|other| (other, other.value(options, policy))).collect();
        let mut all = places(policy);
        all.retain(|place| earlier.iter().all(|(other, value)| other.is_at(place, value)));
        let of = |place: &Place| match self {
            Self::GpuModel => place.gpu_models().into_iter().map(str::to_owned).collect(),
            Self::Reservation => usable_reservations(*place).into_iter().map(str::to_owned).collect(),
            _ => Vec::from_iter(self.of_place(place).1.map(str::to_owned)),
        };
        let mut names: Vec<_> = all.iter().flat_map(of).filter(|name| !name.is_empty()).collect();
        names.sort();
        names.dedup();
        names
    }

    /// If the choice does not go with the others, as few of them change as will make the combination legal.
    pub fn write(self, script: &str, value: &str, policy: &Policy) -> String {
        let before = script::options(script).unwrap_or_default();
        match self {
            Self::GpuModel if self.value(&before, policy) == value => return script.to_owned(),
            Self::GpuModel => {
                return edit_gpus(script, |gpus| {
                    *gpus = GpuRequest { model: value.to_owned(), count: gpus.count.max(1) }
                });
            }
            Self::Reservation => {
                return script::set(script, "reservation", Some(value).filter(|name| !name.is_empty()));
            }
            Self::MemoryPer => return with_memory_per(script, &before, value),
            _ => {}
        }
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

/// The amount stays as it was typed.
fn with_memory_per(script: &str, options: &Options, per: &str) -> String {
    let (old, _) = memory_option(options);
    match MEMORY_OPTIONS.into_iter().find(|(name, known)| *known == per && *name != old) {
        Some((new, _)) => script::set(&script::set(script, new, Some(options.get(old).unwrap_or("1G"))), old, None),
        None => script.to_owned(),
    }
}
