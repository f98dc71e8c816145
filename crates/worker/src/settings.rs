//! How cost is worded and charged: from a site's front, or else from the user's own file.

use std::{sync::Arc, time::Duration};

use portico_api::{Code, Problem, account::JobSettings};
use portico_batch::policy::{Charging, Policy};
use portico_host::{Account, blocking, command};
use portico_launcher::config_file;
use serde::Deserialize;

const BUDGET_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct OwnFile {
    jobs: JobSettings,
}

pub struct Source {
    account: Arc<Account>,
    of_site: Option<JobSettings>,
}

impl Source {
    pub fn new(account: &Arc<Account>, of_site: Option<&JobSettings>) -> Self {
        Self { account: account.clone(), of_site: of_site.cloned() }
    }

    /// The user's file is read each time, since a worker outlives its front.
    pub async fn read(&self) -> Result<JobSettings, Problem> {
        if let Some(settings) = &self.of_site {
            return Ok(settings.clone());
        }
        let path = self.account.config_folder().join("portico.toml");
        let place_of = |key: &str| config_file::has_key::<JobSettings>(key).then_some("under [jobs]");
        blocking(move || {
            let read = || config_file::parse::<OwnFile>(&config_file::read(&path)?, place_of);
            let settings = if path.exists() { read().map(|file| file.jobs) } else { Ok(JobSettings::default()) };
            let checked =
                settings.map_err(|error| format!("{error:#}")).and_then(|read| read.slip().map_or(Ok(read), Err));
            checked.map_err(|why| Problem::new(Code::InvalidRequest, format!("{} is not used: {why}.", path.display())))
        })
        .await
    }

    /// And a sentence on each part that could not be had.
    pub async fn charging(&self) -> (Charging, Vec<String>) {
        let settings = match self.read().await {
            Ok(settings) => settings,
            Err(problem) => return (Charging::default(), vec![problem.detail]),
        };
        let budgets = self.budgets(&settings.budget_command).await;
        let gap = budgets.as_ref().err().map(|why| format!("The budget command failed: {why}."));
        let smallest_shares = settings.smallest_share.into_iter().collect();
        (
            Charging { unit: settings.unit, smallest_shares, budgets: budgets.unwrap_or_default() },
            gap.into_iter().collect(),
        )
    }

    async fn budgets(&self, words: &[String]) -> Result<Vec<(String, f64)>, String> {
        let Some((program, arguments)) = words.split_first() else { return Ok(Vec::new()) };
        let mut report = self.account.login_environment().await.command(program);
        report.args(arguments);
        let output = command::run(report, b"", BUDGET_TIMEOUT).await.map_err(|error| format!("{program}: {error}"))?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            return Err(said
                .lines()
                .next()
                .map_or(output.status.to_string(), |line| line.trim_end_matches('.').to_owned()));
        }
        parse_budgets(&String::from_utf8_lossy(&output.stdout))
    }

    pub fn complete(&self, policy: &mut Policy, (charging, gaps): (Charging, Vec<String>)) {
        let is_unknown = |name: &&String| !policy.partitions.iter().any(|partition| partition.name == **name);
        let unknown = charging.smallest_shares.iter().map(|(name, _)| name).find(is_unknown);
        policy
            .gaps
            .extend(unknown.map(|name| format!("jobs.smallest_share names {name}, which is no partition here.")));
        policy.gaps.extend(gaps);
        (policy.charging, policy.home) = (charging, self.account.home.to_string_lossy().into_owned());
    }
}

/// A line is an amount, or an account and an amount. Any other is refused, or a wrong figure could pass for the budget.
fn parse_budgets(output: &str) -> Result<Vec<(String, f64)>, String> {
    let budget = |line: &str| {
        let (account, amount) = line.trim().split_once(char::is_whitespace).unwrap_or(("", line));
        let amount = amount.trim().parse::<f64>().ok().filter(|amount| amount.is_finite());
        let amount = amount.filter(|_| !account.contains(':'));
        amount.map(|amount| (account.to_owned(), amount.max(0.0))).ok_or_else(|| {
            format!("it printed “{}”, and a line must be a plain number, or an account and one", line.trim())
        })
    };
    let budgets = output.lines().filter(|line| !line.trim().is_empty()).map(budget).collect::<Result<Vec<_>, _>>()?;
    if budgets.is_empty() { Err("it printed nothing".to_owned()) } else { Ok(budgets) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_budget_is_a_plain_number_or_is_not_believed() {
        assert_eq!(
            parse_budgets("vision\t3860.5\r\n\n -2 \n"),
            Ok(vec![("vision".into(), 3860.5), (String::new(), 0.0)])
        );
        assert!(["", "3,860", "Used: 12", "vision 12 SBU", "NaN"].iter().all(|output| parse_budgets(output).is_err()));
    }
}
