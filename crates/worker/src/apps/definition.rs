//! An app is a folder with `app.toml` and a script template. Nothing else in Portico knows any one app.

use anyhow::Context;
use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior, context};
use portico_batch::{duration::Minutes, pick::Size, size::Mebibytes};
use serde::{Deserialize, Deserializer, de};

use super::Provider;

const PRELUDE: &str = include_str!("../../apps/prelude.sh.j2");
const BUILT_IN: [(&str, &str, &str); 1] =
    [("jupyter", include_str!("../../apps/jupyter/app.toml"), include_str!("../../apps/jupyter/script.sh.j2"))];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct App {
    /// The folder's name.
    #[serde(skip)]
    pub id: String,
    #[serde(skip)]
    template: String,
    pub name: String,
    pub icon: String,
    pub program: String,
    pub access: Access,
    pub install: Option<Install>,
    pub presets: Vec<Preset>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Access {
    pub probe: String,
    /// The `Authorization` header that the app wants, with `{secret}` for the session's secret.
    pub authorization: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Install {
    pub pip: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Preset {
    pub id: String,
    pub title: String,
    #[serde(default)]
    gpus: u64,
    cpus: u64,
    #[serde(deserialize_with = "typed_memory")]
    memory: Mebibytes,
    #[serde(deserialize_with = "typed_time")]
    time: Minutes,
    #[serde(default)]
    pub modules: Vec<String>,
}

fn typed_memory<'de, D: Deserializer<'de>>(text: D) -> Result<Mebibytes, D::Error> {
    Mebibytes::from_typed(&String::deserialize(text)?).map_err(de::Error::custom)
}

fn typed_time<'de, D: Deserializer<'de>>(text: D) -> Result<Minutes, D::Error> {
    Minutes::from_typed(&String::deserialize(text)?).map_err(de::Error::custom)
}

impl Preset {
    pub fn size(&self) -> Size {
        Size { gpus: self.gpus, cpus: self.cpus, memory: self.memory, time: self.time }
    }
}

impl App {
    pub fn built_in() -> anyhow::Result<Vec<Self>> {
        let read = |(id, definition, template): (&str, &str, &str)| {
            let app = toml::from_str(definition).with_context(|| format!("{id}/app.toml"))?;
            Ok(Self { id: id.to_owned(), template: format!("{PRELUDE}{template}"), ..app })
        };
        BUILT_IN.into_iter().map(read).collect()
    }

    /// Every value is quoted for the shell on its way in, so a template cannot turn data into code by mistake.
    pub fn script(&self, provider: &Provider, modules: Vec<String>, base_path: &str) -> Result<String, Error> {
        let mut templates = Environment::new();
        templates.set_undefined_behavior(UndefinedBehavior::Strict);
        templates.set_formatter(|out, _, value| {
            let text = value.to_string();
            let quoted =
                shlex::try_quote(&text).map_err(|error| Error::new(ErrorKind::InvalidOperation, error.to_string()))?;
            Ok(out.write_str(&quoted)?)
        });
        let folder = provider.folder.as_ref().map(|folder| folder.to_string_lossy().into_owned()).unwrap_or_default();
        templates.render_str(&self.template, context! { modules, folder, base_path, program => self.program.as_str() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_reach_the_script_as_data() {
        let jupyter = App::built_in().unwrap().remove(0);
        let script = jupyter.script(&Provider::default(), vec!["$(touch x); y".to_owned()], "/").unwrap();
        assert!(
            script.contains("module load '$(touch x); y' || fail \"The module \"'$(touch x); y'\" could not"),
            "{script}"
        );
    }
}
