//! Builds generated source with rustc, against the libraries that the running program was built with.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs, io};

/// What a test printed last, or how it failed.
pub type Verdict = Result<String, String>;

/// A directory in which programs of many tests are built, one after the other.
pub struct Batch {
    pub directory: PathBuf,
    pub opt_level: u8,
}

impl Batch {
    /// Whether they have debug assertions, as rustc decides.
    pub fn is_debug(&self) -> bool {
        self.opt_level == 0
    }

    /// Runs each test in a process of its own, so that a crash is a failure like any other.
    ///
    /// A test is the source of a module with `pub fn check() -> Result<(), String>`. `shared` has
    /// items for the crate's root.
    pub fn check(&self, shared: &str, tests: &[String]) -> io::Result<Vec<Verdict>> {
        let Err(errors) = self.build(shared, tests)? else {
            return (0..tests.len()).map(|index| self.run(index)).collect();
        };
        let is_blamed = |index: &usize| errors.contains(&format!("--> test_{index}.rs:"));
        let blamed: Vec<_> = (0..tests.len()).filter(is_blamed).collect();
        if blamed.is_empty() {
            return Err(io::Error::other(format!("the batch does not build:\n{errors}")));
        }
        let others = (0..tests.len()).filter(|index| !blamed.contains(index));
        let others: Vec<_> = others.map(|index| tests[index].clone()).collect();
        let mut verdicts =
            if others.is_empty() { Vec::new() } else { self.check(shared, &others)? };
        for index in blamed {
            let own = errors.split("\n\n").find(|one| one.contains(&format!("test_{index}.rs:")));
            verdicts.insert(index, Err(format!("rustc refuses it: {}", own.unwrap_or_default())));
        }
        Ok(verdicts)
    }

    /// The inner `Err` has rustc's errors.
    fn build(&self, shared: &str, tests: &[String]) -> io::Result<Result<(), String>> {
        fs::create_dir_all(&self.directory)?;
        let (mut modules, mut checks) = (String::new(), String::new());
        for (index, test) in tests.iter().enumerate() {
            fs::write(self.directory.join(format!("test_{index}.rs")), test)?;
            modules += &format!("mod test_{index};\n");
            checks += &format!("test_{index}::check, ");
        }
        // With `stencil` taken from our own library, rustc finds the right build of it by itself.
        let main = format!(
            "#![allow(warnings)]
extern crate self as stencil;
pub use stencil_fuzz::stencil::*;
{shared}
{modules}
fn main() -> std::process::ExitCode {{
    stencil_fuzz::batch::serve(&[{checks}])
}}
"
        );
        fs::write(self.directory.join("main.rs"), main)?;
        let library = own_library()?;
        let output = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
            .args(["main.rs", "--edition=2024", "-Cstrip=debuginfo", "-Ccodegen-units=4"])
            // Without passes, a kernel is not copied into each instruction set's entry.
            .args(self.is_debug().then_some("-Cno-prepopulate-passes"))
            .arg(format!("-Copt-level={}", self.opt_level))
            .arg(format!("--extern=stencil_fuzz={}", library.display()))
            .arg(format!("-Ldependency={}", library.with_file_name("").display()))
            .current_dir(&self.directory)
            .output()?;
        let errors = String::from_utf8_lossy(&output.stderr);
        Ok(output.status.success().then_some(()).ok_or(errors.into()))
    }

    fn run(&self, index: usize) -> io::Result<Verdict> {
        let output = Command::new(self.directory.join("main")).arg(index.to_string()).output()?;
        let [printed, problem] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        let last = printed.trim_end().rsplit("\n\n").next().unwrap_or_default();
        Ok(match output.status.code() {
            Some(0) => Ok(last.into()),
            Some(1) => Err(format!("{}\n{last}", problem.trim())),
            _ => Err(format!("a crash: {}\n{}\n{last}", output.status, problem.trim())),
        })
    }
}

/// The last build of this crate that Cargo made before the running program.
fn own_library() -> io::Result<PathBuf> {
    let program = env::current_exe()?;
    let beside = program.parent().unwrap_or(Path::new(""));
    let directory = if beside.ends_with("deps") { beside.into() } else { beside.join("deps") };
    let (built, mut found) = (program.metadata()?.modified()?, Vec::new());
    for entry in fs::read_dir(&directory)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with("libstencil_fuzz-") && name.ends_with(".rlib") {
            found.push((entry.metadata()?.modified()?, entry.path()));
        }
    }
    let last = found.into_iter().filter(|(modified, _)| *modified <= built).max();
    let missing = || io::Error::other(format!("no `stencil_fuzz` in {}", directory.display()));
    last.map(|(_, path)| path).ok_or_else(missing)
}

/// The `main` of a batch: runs the test whose index is the program's argument.
///
/// A test prints a paragraph before each step that may crash.
pub fn serve(tests: &[fn() -> Result<(), String>]) -> ExitCode {
    let index: usize = env::args().nth(1).and_then(|text| text.parse().ok()).expect("an index");
    match tests[index]() {
        Ok(()) => ExitCode::SUCCESS,
        Err(problem) => {
            eprintln!("{problem}");
            ExitCode::FAILURE
        }
    }
}
