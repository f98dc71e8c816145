//! Slurm's "trackable resources": amounts by name, such as `cpu=4,mem=8G,gres/gpu=1`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Field, size::Mebibytes, words};

/// Memory is in MiB. A typed GPU entry, `gres/gpu:a100`, is part of the untyped one and not an addition to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tres(BTreeMap<String, u64>);

impl Tres {
    pub const CPU: &str = "cpu";
    pub const MEMORY: &str = "mem";
    pub const NODE: &str = "node";
    pub const GPU: &str = "gres/gpu";
    pub const BILLING: &str = "billing";
    const TYPED_GPU: &str = "gres/gpu:";

    /// Entries that cannot be read are left out.
    pub fn parse(text: &str) -> Self {
        let entry = |entry: &str| {
            let (name, value) = entry.split_once('=')?;
            let value = if name == Self::MEMORY { Mebibytes::from_slurm(value)?.0 } else { value.parse().ok()? };
            Some((name.to_owned(), value))
        };
        Self(text.trim().split(',').filter_map(entry).collect())
    }

    pub fn get(&self, name: &str) -> Option<u64> {
        self.0.get(name).copied()
    }

    pub fn set(&mut self, name: &str, value: u64) {
        self.0.insert(name.to_owned(), value);
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.iter().map(|(name, value)| (name.as_str(), *value))
    }

    pub fn set_gpus(&mut self, model: &str, amount: u64) {
        self.set(Self::GPU, amount);
        if !model.is_empty() {
            self.set(&format!("{}{model}", Self::TYPED_GPU), amount);
        }
    }

    /// The number of GPUs, and their model if there is just one.
    pub fn gpus(&self) -> (u64, &str) {
        let typed = self.iter().filter_map(|(name, value)| Some((value, name.strip_prefix(Self::TYPED_GPU)?)));
        let typed: Vec<_> = typed.collect();
        let total = self.get(Self::GPU).unwrap_or_else(|| typed.iter().map(|entry| entry.0).sum());
        (total, if let [(_, model)] = typed[..] { model } else { "" })
    }

    /// The form's field for a resource, and an amount of it in words.
    pub fn describe(name: &str, amount: u64) -> (Field, String) {
        match name {
            Self::CPU => (Field::Cpus, words::count(amount, "CPU")),
            Self::MEMORY => (Field::Memory, format!("{} of memory", Mebibytes(amount))),
            Self::NODE => (Field::Nodes, words::count(amount, "node")),
            Self::GPU => (Field::Gpus, words::count(amount, "GPU")),
            Self::BILLING => (Field::Script, words::count(amount, "billing unit")),
            _ => match name.strip_prefix(Self::TYPED_GPU) {
                Some(model) => (Field::Gpus, words::gpus(amount, model)),
                None => (Field::Script, format!("{amount} of {name}")),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typed_gpus_are_counted_once() {
        let tres = Tres::parse("cpu=4,mem=62.50G,gres/gpu=1,gres/gpu:a100=1,gres/gpumem=4G");
        assert_eq!((tres.gpus(), tres.get(Tres::MEMORY)), ((1, "a100"), Some(64_000)));
        assert_eq!(Tres::parse("gres/gpu:a100=1,gres/gpu:p100=2").gpus(), (3, ""));
        assert_eq!(Tres::parse("(null)").gpus(), (0, ""));
    }
}
