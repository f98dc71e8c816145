//! The binary, as far as it goes without a site. The rest is in end2end/tests/site/launcher.spec.ts.

use std::process::Command;

#[test]
fn it_says_how_it_is_used_and_takes_nothing_else() -> std::io::Result<()> {
    let run = |argument| Command::new(env!("CARGO_BIN_EXE_portico-launcher")).arg(argument).output();
    let (help, slip) = (run("--help")?, run("--confg")?);
    assert!(help.status.success() && help.stdout.starts_with(b"Usage: portico-launcher [--config FILE]"));
    assert!(!slip.status.success() && String::from_utf8_lossy(&slip.stderr).contains("Usage"));
    Ok(())
}
