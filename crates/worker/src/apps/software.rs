//! Where each app's program and modules come from, found with no configuration.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
    time::Duration,
};

use portico_api::{Code, Problem};
use portico_host::{Account, Environment, blocking, command, private};

use super::App;
use crate::modules::Modules;

const PROBE_TIMEOUT: Duration = Duration::from_secs(30);
const INSTALL_TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// Written last, so that an interrupted installation is never taken for a whole one.
const INSTALLED: &str = "installed-by-portico";

/// How to get a program onto the path.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Provider {
    pub modules: Vec<String>,
    pub folder: Option<PathBuf>,
}

#[derive(PartialEq)]
pub struct Software {
    pub modules: Arc<Modules>,
    /// By app.
    pub providers: BTreeMap<String, Provider>,
    /// What to load for each module that a preset names.
    pub defaults: BTreeMap<String, Vec<String>>,
}

fn private_environment(account: &Account, app: &App) -> PathBuf {
    account.data_folder().join("environments").join(&app.id)
}

pub fn installed_provider(account: &Account, app: &App) -> Provider {
    Provider { modules: Vec::new(), folder: Some(private_environment(account, app).join("bin")) }
}

pub async fn survey(account: Arc<Account>, apps: Arc<[App]>) -> Result<Software, Problem> {
    let modules = Modules::read(&*account.login_environment().await).await?;
    let mut folders = Vec::new();
    for app in apps.iter() {
        folders.push(account.find_program(&app.program).await.and_then(|path| path.parent().map(Path::to_owned)));
    }
    blocking(move || {
        let providers = apps.iter().zip(folders).filter_map(|(app, folder)| {
            let of_module =
                modules.providing(&app.program).map(|module| Provider { modules: module.chain.clone(), folder: None });
            let of_path = || folder.map(|folder| Provider { modules: Vec::new(), folder: Some(folder) });
            let own = || {
                private_environment(&account, app).join(INSTALLED).exists().then(|| installed_provider(&account, app))
            };
            Some((app.id.clone(), of_module.or_else(of_path).or_else(own)?))
        });
        let wanted = apps.iter().flat_map(|app| &app.presets).flat_map(|preset| &preset.modules);
        let defaults = wanted.filter_map(|name| Some((name.clone(), modules.default_of(name)?.chain.clone())));
        Ok(Software { providers: providers.collect(), defaults: defaults.collect(), modules: modules.into() })
    })
    .await
}

/// Debian and Ubuntu leave `ensurepip` out of their own Python, which may not be the only one.
async fn able_python(login: &Environment) -> Option<PathBuf> {
    for environment in [login, &Environment::inherited()] {
        let Some(python) = environment.find("python3").await else { continue };
        let mut probe = login.command(&python);
        probe.args(["-c", "import ensurepip, venv"]);
        if command::run(probe, b"", PROBE_TIMEOUT).await.is_ok_and(|output| output.status.success()) {
            return Some(python);
        }
    }
    None
}

/// Makes a virtual environment with the app in it, and writes its progress to `log`. It runs on this machine,
/// since compute nodes often cannot reach a package index. Dropping the future stops it.
pub async fn install(account: &Account, app: &App, log: PathBuf) -> Result<(), Problem> {
    let failed = |why: &str| Problem::new(Code::Internal, format!("{} could not be installed: {why}.", app.name));
    let folder = private_environment(account, app);
    let marker = folder.join(INSTALLED);
    if tokio::fs::try_exists(&marker).await.unwrap_or(false) {
        return Ok(());
    }
    let login = account.login_environment().await;
    let no_python =
        || failed("no python3 on your PATH can make a virtual environment. On Debian, that takes python3-venv");
    let python = able_python(&login).await.ok_or_else(no_python)?;
    let mut create = login.command(python);
    create.args(["-m", "venv", "--clear"]).arg(&folder);
    let mut fill = login.command(folder.join("bin/python"));
    fill.args(["-u", "-m", "pip", "install", "--no-input", "--progress-bar=off", "--disable-pip-version-check"]);
    fill.args(app.install.iter().flat_map(|install| &install.pip));
    fill.envs(Environment::inherited().only(|name| login.get(name).is_none() && reaches_the_index(name)).iter());

    for (mut step, failure) in [(create, "Python could not make a virtual environment"), (fill, "pip failed")] {
        let log = log.clone();
        let open = move || private::open_to_append(&log).and_then(|file| Ok((file.try_clone()?, file)));
        let (stdout, stderr) = blocking(move || open().map_err(|error| Problem::io("write the log", &error))).await?;
        step.stdin(Stdio::null()).stdout(stdout).stderr(stderr).kill_on_drop(true);
        let status =
            tokio::time::timeout(INSTALL_TIMEOUT, step.status()).await.map_err(|_| failed("it took too long"))?;
        if !status.is_ok_and(|status| status.success()) {
            return Err(failed(&format!("{failure}, as its log shows")));
        }
    }
    blocking(move || fs::write(marker, "").map_err(|error| Problem::io("finish the installation", &error))).await
}

fn reaches_the_index(variable: &str) -> bool {
    ["PIP_", "SSL_CERT_"].iter().any(|prefix| variable.starts_with(prefix))
        || variable.to_ascii_lowercase().ends_with("_proxy")
        || variable.ends_with("_CA_BUNDLE")
}
