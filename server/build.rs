//! Builds the browser's side (wasm, widgets and styles) into `$OUT_DIR/assets`, which the binary embeds.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

const WASM: &str = "wasm32-unknown-unknown";
/// All that the assets are made from.
const SOURCES: [&str; 12] = [
    "app/src",
    "app/Cargo.toml",
    "app/widgets/src",
    "app/widgets/package-lock.json",
    "crates/api/src",
    "crates/api/Cargo.toml",
    "crates/batch/src",
    "crates/batch/Cargo.toml",
    "style",
    "public",
    "Cargo.toml",
    "Cargo.lock",
];

fn main() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let assets = out.join("assets");
    println!("cargo::rerun-if-changed=migrations");
    fs::remove_dir_all(&assets).ok();
    fs::create_dir_all(&assets)?;
    // Clippy never runs what it checks, and has an OUT_DIR of its own.
    if env::var_os("CLIPPY_ARGS").is_none() {
        for source in SOURCES {
            println!("cargo::rerun-if-changed={}", root.join(source).display());
        }
        // A second cargo needs a target folder of its own, or it waits for the first one's lock.
        let work = out.ancestors().nth(4).context("OUT_DIR is not in a target folder")?.join("browser");
        build_wasm(&root, &work, &assets)?;
        bundle(&root, &work.join("npm"), &assets)?;
        for file in fs::read_dir(root.join("public"))? {
            let file = file?;
            fs::copy(file.path(), assets.join(file.file_name()))?;
        }
    }
    println!("cargo::rustc-env=PORTICO_ASSETS=/assets/{:016x}", fingerprint(&assets)?);
    Ok(())
}

fn build_wasm(root: &Path, work: &Path, assets: &Path) -> Result<()> {
    let release = env::var("PROFILE")? == "release";
    let profile = if release { "wasm-release" } else { "wasm-dev" };
    // The host's flags must not reach the wasm, but hydration panics unless this one is the same on both sides.
    let flags = if env::var_os("CARGO_CFG_ERASE_COMPONENTS").is_some() { "--cfg\x1ferase_components" } else { "" };
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.current_dir(root).args(["build", "--locked", "--package=portico-app", "--features=hydrate"]);
    cargo.args(["--target", WASM, "--profile", profile]);
    cargo.env("CARGO_TARGET_DIR", work).env("CARGO_BUILD_BUILD_DIR", work).env("CARGO_ENCODED_RUSTFLAGS", flags);
    for (name, _) in env::vars_os() {
        let of_this_build = ["CARGO_FEATURE_", "CARGO_CFG_", "RUSTC_WORKSPACE_WRAPPER"];
        if of_this_build.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    run(&mut cargo).with_context(|| format!("the browser's side needs the {WASM} target, which `make` gets"))?;

    let mut bindings = wasm_bindgen_cli_support::Bindgen::new();
    bindings.input_path(work.join(WASM).join(profile).join("portico_app.wasm")).out_name("portico").web(true)?;
    bindings.typescript(false).omit_default_module_path(false).remove_name_section(release);
    bindings.remove_producers_section(release).generate(assets)
}

/// npm's packages are installed under the target folder, so that a build leaves the source tree as it was.
fn bundle(root: &Path, npm: &Path, assets: &Path) -> Result<()> {
    let widgets = root.join("app/widgets");
    let (lock, installed) = (fs::read(widgets.join("package-lock.json"))?, npm.join("installed"));
    if fs::read(&installed).ok().as_ref() != Some(&lock) {
        fs::create_dir_all(npm)?;
        for file in ["package.json", "package-lock.json"] {
            fs::copy(widgets.join(file), npm.join(file))?;
        }
        let flags = ["--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund"];
        run(Command::new("npm").current_dir(npm).arg("ci").args(flags))?;
        fs::write(installed, lock)?;
    }
    let mut esbuild = Command::new(npm.join("node_modules/.bin/esbuild"));
    esbuild.current_dir(root).env("NODE_PATH", npm.join("node_modules"));
    esbuild.args(["widgets=app/widgets/src/index.ts", "portico=style/index.css"]);
    esbuild.args(["--bundle", "--splitting", "--format=esm", "--minify", "--loader:.woff2=file"]);
    run(esbuild.arg(format!("--outdir={}", assets.display())))
}

/// Cargo would read a program's output as directives.
fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = command.stdout(io::stderr()).status().with_context(|| format!("{program} could not be run"))?;
    ensure!(status.success(), "{program} failed");
    Ok(())
}

/// It is part of each asset's URL, so browsers may keep assets for ever.
fn fingerprint(assets: &Path) -> Result<u64> {
    let mut files = fs::read_dir(assets)?.map(|file| Ok(file?.path())).collect::<Result<Vec<_>>>()?;
    files.sort();
    let mut digest = Sha256::new();
    for file in files.iter().filter(|file| file.is_file()) {
        digest.update(fs::read(file)?);
    }
    Ok(u64::from_be_bytes(digest.finalize()[..8].try_into()?))
}
