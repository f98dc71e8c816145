//! From who the provider says that someone is, to the name of a Unix account. The launcher then has the last word.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use portico_host::{Environment, command};
use portico_launcher::config_file;
use serde_json::Value;

use super::config::Accounts;

const MAP_COMMAND_TIMEOUT: Duration = Duration::from_secs(10);
const MAP_COMMAND_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
const EMAIL_CLAIMS: [&str; 2] = ["email", "mail"];

/// The value of the claim that the site has chosen, or a sentence on why it does not count.
pub fn identity(claims: &Value, claim: &str) -> Result<String, String> {
    let value = match &claims[claim] {
        // Claims that come from a directory are often lists of one.
        Value::Array(values) if values.len() == 1 => &values[0],
        value => value,
    };
    let identity = match value {
        Value::String(text) if !text.is_empty() => text.clone(),
        Value::Number(number) => number.to_string(),
        Value::Null => return Err(format!("The sign-in provider did not send your “{claim}”.")),
        _ => return Err(format!("The sign-in provider sent no single name as your “{claim}”.")),
    };
    // Some providers copy the address into other claims.
    let is_address = claims["email"].as_str().is_some_and(|address| address.eq_ignore_ascii_case(&identity));
    let is_doubtful = match claims["email_verified"].as_bool() {
        _ if claim == "mail" && !is_address => true,
        Some(is_verified) => !is_verified && (is_address || claim == "email"),
        None => EMAIL_CLAIMS.contains(&claim),
    };
    if is_doubtful {
        return Err(format!("The sign-in provider has not verified your e-mail address, {identity}."));
    }
    Ok(identity)
}

/// `None` if the site's map has no account for them.
pub async fn name_for(accounts: &Accounts, identity: &str) -> Result<Option<String>> {
    if let Some(path) = accounts.map_file.clone() {
        let identity = identity.to_owned();
        let read = move || look_up(&config_file::read(&path)?, &identity).with_context(|| path.display().to_string());
        return tokio::task::spawn_blocking(read).await?;
    }
    if let Some([program, arguments @ ..]) = accounts.map_command.as_deref() {
        return ask(program, arguments, identity).await.with_context(|| format!("map_command {program}"));
    }
    Ok(Some(without_domain(identity, accounts.domain.as_deref()).to_owned()))
}

/// Any other domain stays, and so matches only an account that is named with it.
fn without_domain<'a>(identity: &'a str, domain: Option<&str>) -> &'a str {
    let is_ours =
        |found: &str| domain.is_some_and(|ours| ours.trim().trim_start_matches('@').eq_ignore_ascii_case(found));
    identity.split_once('@').filter(|(_, domain)| is_ours(domain)).map_or(identity, |(name, _)| name)
}

/// Each line is an identity, in quotes if need be, and then an account. Every line is checked, whoever is asked for.
pub(super) fn look_up(map: &str, identity: &str) -> Result<Option<String>> {
    let mut found: Option<(usize, String)> = None;
    for (line, number) in map.lines().flat_map(|line| line.split('\r')).zip(1..) {
        let Some((listed, account)) = entry(line).with_context(|| format!("line {number}"))? else { continue };
        match &found {
            _ if listed != identity => {}
            Some((first, other)) if other != account => {
                bail!("lines {first} and {number} give {identity} two accounts")
            }
            _ => found = Some((number, account.to_owned())),
        }
    }
    Ok(found.map(|(_, account)| account))
}

fn entry(line: &str) -> Result<Option<(&str, &str)>> {
    let line = line.trim();
    if line.is_empty() || line.starts_with('#') {
        return Ok(None);
    }
    let parts =
        line.strip_prefix('"').map_or_else(|| line.split_once(char::is_whitespace), |rest| rest.split_once('"'));
    let words =
        parts.map(|(_, rest)| rest.split_whitespace().take_while(|word| !word.starts_with('#')).collect::<Vec<_>>());
    match (parts, words.as_deref()) {
        (Some((identity, _)), Some([account])) => Ok(Some((identity, account))),
        _ => bail!("write an identity, a space and an account. An identity with spaces goes in double quotes"),
    }
}

async fn ask(program: &str, arguments: &[String], identity: &str) -> Result<Option<String>> {
    // The command would take it for an option.
    if identity.starts_with('-') || identity.contains(char::is_control) {
        return Ok(None);
    }
    let mut map = Environment::default().set("PATH", MAP_COMMAND_PATH).command(program);
    map.args(arguments).arg(identity).current_dir("/");
    let output = command::run(map, b"", MAP_COMMAND_TIMEOUT).await?;
    let said = String::from_utf8_lossy(&output.stdout);
    match (output.status.success(), said.trim()) {
        (true, "") => Ok(None),
        (true, name) if name.lines().count() == 1 => Ok(Some(name.to_owned())),
        (true, _) => bail!("it printed more than one line"),
        (false, _) => bail!("it ended with {}: {}", output.status, String::from_utf8_lossy(&output.stderr).trim()),
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_configured_domain_is_stripped() {
        assert_eq!(without_domain("j.doe@Example.ORG", Some("example.org")), "j.doe");
        for other in ["ada@example.com", "ada@sub.example.org", "ada@example.com@example.org", "ada"] {
            assert_eq!(without_domain(other, Some("example.org")), other);
        }
        assert_eq!(without_domain("ada@example.org", None), "ada@example.org");
    }

    #[test]
    fn an_address_counts_only_if_it_is_verified() {
        let counts = |claim, verified: Value| {
            let claims = json!({"email": "a@x.org", "upn": "A@x.org", "mail": "b@x.org", "uid": [7], "email_verified": verified});
            identity(&claims, claim).is_ok()
        };
        assert!(counts("email", true.into()) && !counts("email", false.into()) && !counts("email", Value::Null));
        assert!(counts("upn", Value::Null) && !counts("upn", false.into()) && !counts("mail", true.into()));
        assert!(counts("uid", false.into()) && !counts("absent", true.into()));
    }

    #[test]
    fn a_map_is_read_as_people_save_it() {
        let map = "# staff\r  ada@x.org\tada  # left in May\r\n\"CN=Bo B\" bo\r\nada@x.org ada";
        let account = |identity| look_up(map, identity).unwrap();
        assert_eq!(
            [account("ada@x.org"), account("CN=Bo B"), account("ada")],
            [Some("ada".into()), Some("bo".into()), None]
        );
        assert!(look_up("a b\na c", "a").unwrap_err().to_string().contains("lines 1 and 2"));
        assert_eq!(look_up("a b\nCN=Bo B bo", "a").unwrap_err().to_string(), "line 2");
    }

    #[tokio::test]
    async fn a_command_gets_the_identity_as_data_and_its_failure_is_no_answer() {
        let script = ["-c".to_owned(), r#"case $0 in down) exit 1 ;; nobody) ;; *) echo "<$0>" ;; esac"#.to_owned()];
        assert_eq!(ask("/bin/sh", &script, "$(id); x").await.unwrap().unwrap(), "<$(id); x>");
        assert_eq!(ask("/bin/sh", &script, "nobody").await.unwrap(), None);
        assert_eq!(ask("/bin/sh", &script, "--help").await.unwrap(), None);
        assert!(ask("/bin/sh", &script, "down").await.is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_quoted_identity_matches_itself_alone(listed in "[^\"\r\n]{1,12}", asked in "\\PC{0,12}") {
            let map = format!("\"{listed}\" ada\n");
            prop_assert_eq!(look_up(&map, &listed).unwrap(), Some("ada".into()));
            prop_assert_eq!(look_up(&map, &asked).unwrap().is_some(), asked == listed);
        }
    }
}
