//! The site's software modules, from Lmod's spider.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use axum::{Router, extract::State};
use portico_api::{
    Code, Page, Problem,
    modules::{self as api, ListModules, ModuleList},
    serve::Routes,
};
use portico_batch::{script::software, words};
use portico_host::{Environment, command};
use serde::Deserialize;
use serde_json::Value;

use crate::{Shared, Worker};

/// The spider evaluates every module file, which takes long on a large site.
const SPIDER_TIMEOUT: Duration = Duration::from_secs(180);

const DESCRIPTION_CHARS: usize = 160;

#[derive(PartialEq)]
pub struct Module {
    name: String,
    description: String,
    /// What to load, in order: the shortest chain that reveals the module, and then the module itself.
    pub chain: Vec<String>,
    /// What it adds to `PATH`.
    folders: Vec<PathBuf>,
    /// Lmod's own sort key. The greatest of a name is its default.
    weight: String,
}

/// Lua writes an empty table as a list, and a missing value as `false`, so most fields are read loosely.
#[derive(Default, Deserialize)]
#[serde(default)]
struct SpiderEntry {
    #[serde(rename = "fullName")]
    full_name: String,
    #[serde(rename = "wV")]
    weight: Value,
    #[serde(rename = "pathA")]
    folders: Value,
    #[serde(rename = "parentAA")]
    parents: Value,
    hidden: Value,
    #[serde(rename = "Description")]
    description: Value,
    whatis: Value,
}

#[derive(Default, PartialEq)]
pub struct Modules(Vec<Module>);

impl Modules {
    /// None, where there is no Lmod.
    pub async fn read(login: &Environment) -> Result<Self, Problem> {
        let (Some(lmod), Some(search_path)) = (login.get("LMOD_DIR"), login.get("MODULEPATH")) else {
            return Ok(Self::default());
        };
        let failed =
            |why: String| Problem::new(Code::Internal, format!("Lmod could not list the site's modules: {why}"));
        let mut spider = login.command(Path::new(lmod).join("spider"));
        spider.args(["-o", "spider-json"]).arg(search_path);
        let output = command::run(spider, b"", SPIDER_TIMEOUT).await.map_err(|error| failed(error.to_string()))?;
        if !output.status.success() {
            return Err(failed(String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or_default().to_owned()));
        }
        Self::parse(&String::from_utf8_lossy(&output.stdout)).map_err(|error| failed(error.to_string()))
    }

    fn parse(json: &str) -> serde_json::Result<Self> {
        if json.trim() == "[]" {
            return Ok(Self::default());
        }
        let mut modules = Vec::new();
        for (name, files) in serde_json::from_str::<BTreeMap<String, BTreeMap<String, SpiderEntry>>>(json)? {
            for entry in files.into_values().filter(|entry| entry.hidden != true && !entry.full_name.is_empty()) {
                let chains = Vec::<Vec<String>>::deserialize(entry.parents).unwrap_or_default();
                let mut chain = chains.into_iter().min_by_key(Vec::len).unwrap_or_default();
                chain.push(entry.full_name);
                let folders =
                    entry.folders.as_object().into_iter().flat_map(|folders| folders.keys()).map(PathBuf::from);
                let weight = entry.weight.as_str().unwrap_or_default().to_owned();
                let description = entry.description.as_str().or(entry.whatis[0].as_str()).unwrap_or_default();
                let description = description.split_whitespace().collect::<Vec<_>>().join(" ");
                let description = description.chars().take(DESCRIPTION_CHARS).collect();
                modules.push(Module { name: name.clone(), description, chain, folders: folders.collect(), weight });
            }
        }
        Ok(Self(modules))
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The default version of a module, whatever the letter case of its name, and in whatever category.
    pub fn default_of(&self, name: &str) -> Option<&Module> {
        let is_named =
            |module: &&Module| module.name.rsplit('/').next().is_some_and(|last| last.eq_ignore_ascii_case(name));
        self.0
            .iter()
            .filter(is_named)
            .max_by_key(|module| (module.is_marked(), Reverse(module.chain.len()), &module.weight))
    }

    /// What `module load` would load for this name, which may lack its version or the end of it.
    pub fn named(&self, name: &str) -> Option<&Module> {
        let is_meant = |module: &&Module| {
            module.full_name().strip_prefix(name).is_some_and(|rest| {
                rest.is_empty() || rest.starts_with('/') || name.contains('/') && rest.starts_with(['.', '-'])
            })
        };
        self.0.iter().filter(is_meant).max_by_key(|module| (Reverse(module.chain.len()), &module.weight))
    }

    /// For a name that is not known: the one that it is a slip for, or else another version.
    pub fn nearest(&self, name: &str) -> Option<&Module> {
        let stem = name.rsplit_once('/').map_or(name, |(stem, _)| stem);
        let exact = self.0.iter().find(|module| module.full_name().eq_ignore_ascii_case(name));
        let of_stem = || self.named(words::nearest(stem, self.0.iter().map(|module| &*module.name))?);
        let in_version = |module: &Module| self.named(&format!("{}{}", module.name, &name[stem.len()..]));
        exact.or_else(|| of_stem().map(|module| in_version(module).unwrap_or(module)))
    }

    fn search(&self, text: &str) -> Vec<&Module> {
        let text = text.trim().to_lowercase();
        let closeness = |module: &Module| match module.full_name().to_lowercase().find(&text) {
            Some(at) => Some(at.min(1)),
            None => module.description.to_lowercase().contains(&text).then_some(2),
        };
        let mut found: Vec<_> = self.0.iter().filter_map(|module| Some((closeness(module)?, module))).collect();
        found
            .sort_by_key(|(closeness, module)| (*closeness, &module.name, Reverse(&module.weight), module.chain.len()));
        found.dedup_by_key(|(_, module)| module.full_name());
        found.into_iter().map(|(_, module)| module).collect()
    }

    /// The module that puts a program on the path: a default version if possible, then the simplest to load,
    /// then the latest installed. Blocks.
    pub fn providing(&self, program: &str) -> Option<&Module> {
        let mut defaults = HashMap::new();
        for module in &self.0 {
            defaults
                .entry(&module.name)
                .and_modify(|best: &mut &String| *best = (&module.weight).max(best))
                .or_insert(&module.weight);
        }
        let installed = |module: &Module| {
            let path =
                module.folders.iter().map(|folder| folder.join(program)).find(|path| Environment::is_program(path))?;
            path.metadata().and_then(|status| status.modified()).ok()
        };
        let providers = self.0.iter().filter_map(|module| Some((module, installed(module)?)));
        let is_default = |module: &Module| defaults.get(&module.name) == Some(&&module.weight);
        let best =
            providers.max_by_key(|(module, installed)| (is_default(module), Reverse(module.chain.len()), *installed));
        best.map(|(module, _)| module)
    }
}

pub fn routes() -> Router<Arc<Worker>> {
    Router::new().json(list_modules)
}

async fn list_modules(State(worker): Shared, request: ListModules) -> Result<ModuleList, Problem> {
    let (page, modules) = (Page::new(request.offset, request.limit)?, worker.apps.modules().await?);
    let found = modules.search(&request.search);
    let describe = |module: &&Module| api::Module {
        name: module.full_name().to_owned(),
        description: module.description.clone(),
        needs: module.needs().to_vec(),
    };
    Ok(ModuleList { total: found.len(), modules: page.of(&found).iter().map(describe).collect() })
}

impl Module {
    pub fn full_name(&self) -> &str {
        self.chain.last().map_or("", String::as_str)
    }

    pub fn needs(&self) -> &[String] {
        self.chain.split_last().map_or(&[], |(_, needs)| needs)
    }

    /// The script with this module, after what it needs, in place of `other`.
    pub fn in_place_of(&self, other: &str, script: &str) -> String {
        let loaded = software::modules(script);
        let needs = self.needs().iter().map(String::as_str).filter(|need| !loaded.contains(need));
        software::replace_module(script, other, &needs.chain([self.full_name()]).collect::<Vec<_>>().join(" "))
    }

    /// Chosen as the default by a link, by the site or by the user, and not merely the highest version.
    fn is_marked(&self) -> bool {
        self.weight.starts_with(['^', 's', 'u'])
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_marked_default_wins_over_a_higher_or_hidden_version() {
        let listing = json!({"nvidia/Cuda": {
            "a": {"fullName": "nvidia/Cuda/12.6", "wV": "000000012.000000006", "pathA": []},
            "b": {"fullName": "nvidia/Cuda/12.4", "wV": "^00000012.000000004", "parentAA": [["x/1", "y/1"], ["gcc/12"]]},
            "c": {"fullName": "nvidia/Cuda/.13", "wV": "u00000013", "hidden": true, "Version": false},
        }});
        let modules = Modules::parse(&listing.to_string()).unwrap();
        assert_eq!(modules.default_of("cuda").unwrap().chain, ["gcc/12", "nvidia/Cuda/12.4"]);
        assert!(modules.default_of("cudnn").is_none());
    }

    #[test]
    fn a_slip_in_a_name_or_a_version_finds_its_module() {
        let listing = json!({"CUDA": {
            "a": {"fullName": "CUDA/11.8", "wV": "000000011.000000008", "Description": "A GPU\n  toolkit"},
            "b": {"fullName": "CUDA/12.4", "wV": "000000012.000000004"},
        }});
        let modules = Modules::parse(&listing.to_string()).unwrap();
        let named = ["CUDA", "CUDA/11", "CUDA/1", "CUD"].map(|name| modules.named(name).map(Module::full_name));
        assert_eq!(named, [Some("CUDA/12.4"), Some("CUDA/11.8"), None, None]);
        let nearest =
            ["cuda/11.8", "CDUA/11.8", "CUDA/9", "R"].map(|name| modules.nearest(name).map(Module::full_name));
        assert_eq!(nearest, [Some("CUDA/11.8"), Some("CUDA/11.8"), Some("CUDA/12.4"), None]);
        assert_eq!((modules.search("cud").len(), modules.search("gpu toolkit").len()), (2, 1));
    }

    #[test]
    fn a_program_is_found_by_its_path_and_not_by_the_modules_name() {
        let listing = json!({
            "sh": {"a": {"fullName": "sh/1", "pathA": {"/nowhere": 1}}},
            "toolbox": {"b": {"fullName": "toolbox/1", "pathA": {"/bin": 1}}},
        });
        assert_eq!(Modules::parse(&listing.to_string()).unwrap().providing("sh").unwrap().chain, ["toolbox/1"]);
    }
}
