//! sbatch's options: their names, and a set of values for them.

use std::{collections::BTreeMap, sync::LazyLock};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Options that need a value, across Slurm's releases. A letter before `|` is the short form.
const WITH_VALUE: &str = "A|account acctg-freq a|array batch bb bbf b|begin D|chdir cluster-constraint M|clusters \
    comment C|constraint container container-id S|core-spec cores-per-socket cpu-freq cpus-per-gpu c|cpus-per-task \
    deadline delay-boot d|dependency m|distribution e|error x|exclude export export-file extra B|extra-node-info gid \
    gpu-bind gpu-freq G|gpus gpus-per-node gpus-per-socket gpus-per-task gres gres-flags hint i|input J|job-name \
    kill-on-invalid-dep L|licenses mail-type mail-user mcs-label mem mem-bind mem-per-cpu mem-per-gpu mincpus network \
    F|nodefile w|nodelist N|nodes n|ntasks ntasks-per-core ntasks-per-gpu ntasks-per-node ntasks-per-socket open-mode \
    o|output p|partition power prefer priority profile q|qos reservation segment signal sockets-per-node switches \
    tasks tasks-per-node thread-spec threads-per-core t|time time-min tmp tres-bind tres-per-task uid wait-all-nodes \
    wckey wrap";

/// Options that stand alone, or take a value only after `=`.
const SWITCHES: &str = "contiguous exclusive get-user-env h|help H|hold ignore-pbs nice k|no-kill no-requeue \
    O|overcommit s|oversubscribe parsable propagate Q|quiet reboot requeue spread-job test-only usage use-min-nodes \
    v|verbose V|version W|wait";

#[derive(Clone, Copy)]
pub(crate) struct Known {
    pub name: &'static str,
    pub needs_value: bool,
    short: Option<char>,
}

impl Known {
    fn all() -> impl Iterator<Item = Self> {
        static ALL: LazyLock<Vec<Known>> = LazyLock::new(|| {
            let tables = [(WITH_VALUE, true), (SWITCHES, false)].into_iter();
            let known = tables.flat_map(|(table, needs_value)| {
                table.split(' ').map(move |entry| match entry.split_once('|') {
                    Some((short, name)) => Known { name, needs_value, short: short.chars().next() },
                    None => Known { name: entry, needs_value, short: None },
                })
            });
            known.collect()
        });
        ALL.iter().copied()
    }

    pub fn short(letter: char) -> Option<Self> {
        Self::all().find(|option| option.short == Some(letter))
    }

    /// By its whole name, or by any start of it that no other option shares.
    pub fn long(name: &str) -> Option<Self> {
        let found = Self::all().find(|option| option.name == name).or_else(|| {
            let mut matches = Self::starting_with(name);
            matches.next().filter(|_| matches.next().is_none())
        })?;
        match found.name {
            "tasks" => Self::long("ntasks"),
            "tasks-per-node" => Self::long("ntasks-per-node"),
            _ => Some(found),
        }
    }

    pub fn starting_with(start: &str) -> impl Iterator<Item = Self> {
        Self::all().filter(move |option| option.name.starts_with(start))
    }

    pub fn nearest(name: &str) -> Option<&'static str> {
        crate::words::nearest(name, Self::all().map(|option| option.name))
    }
}

/// Values by long option name. A switch has an empty value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Options(BTreeMap<String, String>);

impl Options {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.0.insert(name.to_owned(), value.into());
    }

    pub fn remove(&mut self, name: &str) {
        self.0.remove(name);
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// These options, with `changes` in place of any of the same name.
    pub fn with<N: AsRef<str>, V: Into<String>>(&self, changes: impl IntoIterator<Item = (N, V)>) -> Self {
        let mut changed = self.clone();
        for (name, value) in changes {
            changed.set(name.as_ref(), value);
        }
        changed
    }
}
