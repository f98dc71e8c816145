//! Which cluster this is. Several may share one home, and one's job ids mean nothing to another.

use std::{path::PathBuf, time::Duration};

use portico_api::{Problem, encode};
use portico_host::{Account, blocking, host_name, private};

/// How long to wait for the controller when the name that it gave last time will do.
const PATIENCE: Duration = Duration::from_secs(2);

/// The cluster's own folder. The name is remembered, so that sessions are found while the controller is down.
pub async fn folder(
    account: &Account,
    configuration: &str,
    ask_name: impl Future<Output = Result<String, Problem>>,
) -> Result<PathBuf, Problem> {
    let (data, as_file_name) = (account.data_folder(), |text: &str| encode(text).replace('/', "%2F"));
    let memory = data.join("cluster-names").join(as_file_name(&format!("{}{configuration}.json", host_name())));
    let path = memory.clone();
    let remembered = blocking(move || Ok(private::read_json::<String>(&path).ok().flatten())).await?;
    let name = match &remembered {
        Some(name) => tokio::time::timeout(PATIENCE, ask_name).await.ok().and_then(Result::ok).unwrap_or(name.clone()),
        None => ask_name.await?,
    };
    let folder = data.join(format!("slurm-{}", as_file_name(&name)));
    if remembered.as_ref() != Some(&name) {
        let remember =
            move || private::folder(memory.parent()?).and_then(|()| private::write_json(&memory, &name)).ok();
        blocking(move || Ok(remember())).await?;
    }
    Ok(folder)
}
