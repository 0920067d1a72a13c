//! Writes, builds and runs a crate of stencils.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use super::{glue, instance};
use crate::case::Case;

/// A directory in which crates of stencils are built, one after the other.
pub struct Batch {
    pub directory: PathBuf,
    /// Whether the stencils are built without optimisation, and with debug assertions.
    pub is_debug: bool,
}

impl Batch {
    /// Gives a verdict for each case, whose calls its seed decides.
    pub fn check(&self, cases: &[(u64, &Case)]) -> io::Result<Vec<Result<(), String>>> {
        self.write(cases)?;
        let build = Command::new(env!("CARGO"))
            .args(["build", "--quiet", "--offline", "--target-dir", "target"])
            .current_dir(&self.directory)
            .output()?;
        if build.status.success() {
            return (0..cases.len()).map(|index| self.run(index)).collect();
        }
        let errors = String::from_utf8_lossy(&build.stderr);
        let is_blamed = |&(index, _): &(usize, _)| errors.contains(&format!("case_{index}.rs:"));
        match (cases, cases.iter().enumerate().find(is_blamed)) {
            (_, None) => Err(io::Error::other(format!("the batch does not build:\n{errors}"))),
            ([_], _) => Ok(vec![Err(format!("rustc refuses it: {errors}"))]),
            (_, Some((index, _))) => {
                let mut verdicts = self.check(&[&cases[..index], &cases[index + 1..]].concat())?;
                verdicts.splice(index..index, self.check(&cases[index..=index])?);
                Ok(verdicts)
            }
        }
    }

    fn write(&self, cases: &[(u64, &Case)]) -> io::Result<()> {
        let (source, ours) = (self.directory.join("src"), Path::new(env!("CARGO_MANIFEST_DIR")));
        fs::create_dir_all(&source)?;
        fs::write(self.directory.join("Cargo.toml"), self.manifest(ours))?;
        fs::copy(ours.join("../Cargo.lock"), self.directory.join("Cargo.lock"))?;
        let (mut modules, mut entries) = (String::new(), String::new());
        for (index, &(seed, case)) in cases.iter().enumerate() {
            let module = glue::module(case, instance(seed, self.is_debug));
            fs::write(source.join(format!("case_{index}.rs")), module)?;
            let text = &case.source;
            let _ = writeln!(modules, "mod case_{index};");
            let _ = writeln!(
                entries,
                "Entry {{ seed: {seed}, source: {text:?}, call: case_{index}::call }},"
            );
        }
        let main = format!(
            "#![allow(warnings)]
use stencil_fuzz::compiled::{{Entry, serve}};
{modules}
fn main() -> std::process::ExitCode {{
    serve(&[\n{entries}], cfg!(debug_assertions))
}}
"
        );
        fs::write(source.join("main.rs"), main)
    }

    /// The libraries keep their debug assertions, whatever the stencils have.
    fn manifest(&self, ours: &Path) -> String {
        let (root, is_debug) = (ours.join(".."), self.is_debug);
        let level = if is_debug { 0 } else { 3 };
        format!(
            r#"[package]
name = "batch"
edition = "2024"

[dependencies]
stencil-dsl = {{ path = {root:?} }}
stencil-fuzz = {{ path = {ours:?}, default-features = false }}

[profile.dev]
opt-level = 1
debug = false
incremental = false

[profile.dev.package.batch]
opt-level = {level}
debug-assertions = {is_debug}
overflow-checks = {is_debug}

[workspace]
"#
        )
    }

    fn run(&self, index: usize) -> io::Result<Result<(), String>> {
        let program = self.directory.join("target/debug/batch");
        let output = Command::new(program).arg(index.to_string()).output()?;
        let [calls, problem] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        let call = calls.lines().last().unwrap_or_default().replace(';', "\n");
        Ok(match output.status.code() {
            Some(0) => Ok(()),
            Some(_) => Err(format!("{}\n{call}", problem.trim())),
            None => Err(format!("a crash: {}\n{call}", output.status)),
        })
    }
}
