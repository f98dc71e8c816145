//! Fields that are on or off.

use crate::{Options, script};

/// What `--mail-type=ALL` stands for, in every release.
const ALL_MAIL: [&str; 5] = ["BEGIN", "END", "FAIL", "REQUEUE", "STAGE_OUT"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ticked {
    WholeNodes,
    /// One of `--mail-type`'s words.
    Mail(&'static str),
}

fn mail_types(options: &Options) -> Vec<String> {
    let written = options.get("mail-type").unwrap_or_default().to_uppercase();
    let spelled = |kind| if kind == "ALL" { ALL_MAIL.to_vec() } else { vec![kind] };
    written.split(',').filter(|kind| !["", "NONE"].contains(kind)).flat_map(spelled).map(str::to_owned).collect()
}

impl Ticked {
    pub fn is_on(self, options: &Options) -> bool {
        match self {
            Self::WholeNodes => options.get("exclusive") == Some(""),
            Self::Mail(kind) => mail_types(options).iter().any(|set| set == kind),
        }
    }

    pub fn write(self, script: &str, on: bool) -> String {
        let options = script::options(script).unwrap_or_default();
        match self {
            _ if self.is_on(&options) == on => script.to_owned(),
            Self::WholeNodes => script::set(script, "exclusive", on.then_some("")),
            Self::Mail(kind) => {
                let others = mail_types(&options).into_iter().filter(|set| set != kind);
                let kinds = others.chain(on.then(|| kind.to_owned())).collect::<Vec<_>>().join(",");
                script::set(script, "mail-type", Some(&*kinds).filter(|kinds| !kinds.is_empty()))
            }
        }
    }
}
