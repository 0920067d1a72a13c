//! Spells launches as CUDA C++, in the words of `stencil-cuda/include`.
//!
//! A kernel calls its parameter `p`, a thread's point `i`, `j` and `k`, and a march's level
//! `front`. A user's name follows a letter and a number, so it can clash with none of ours or CUDA's.

mod lines;
mod memory;
mod point;
mod tiles;

use std::collections::BTreeSet;

pub use lines::lines;
pub use tiles::tiles;

use super::caches::Caches;
use super::program::{Input, LINE_THREADS, Launch, Shape};
use super::stages::Stages;
use super::tiled::Tiled;
use crate::geometry::Axes;
use crate::ids::{ExprId, StageId};
use crate::oir::Printer;
use crate::table::Direction;

/// The statements of a stage that are shown above it, and the letters of each.
const MOST_SHOWN: [usize; 2] = [8, 110];

/// One kernel's text so far, and what is in scope at its end.
struct Emitter<'a> {
    all: &'a Stages,
    printer: Printer<'a>,
    tiled: Option<&'a Tiled>,
    text: String,
    depth: usize,
    inputs: BTreeSet<Input>,
    march: Option<(Direction, Caches)>,
    lead: i64,
    /// The values that are declared before the march.
    hoisted: BTreeSet<ExprId>,
    /// The axes of the present point.
    space: Axes,
    is_shared_out: bool,
}

impl<'a> Emitter<'a> {
    fn new(all: &'a Stages, tiled: Option<&'a Tiled>) -> Self {
        Self {
            all,
            printer: Printer::new(all.stencil()),
            tiled,
            text: String::new(),
            depth: 1,
            inputs: BTreeSet::new(),
            march: None,
            lead: 0,
            hoisted: BTreeSet::new(),
            space: Axes::IJK,
            is_shared_out: false,
        }
    }

    fn line(&mut self, line: impl AsRef<str>) {
        self.text.extend([&"    ".repeat(self.depth), line.as_ref(), "\n"]);
    }

    /// `head`, and a block with what `body` emits.
    fn block(&mut self, head: impl AsRef<str>, body: impl FnOnce(&mut Self)) {
        self.line(format!("{} {{", head.as_ref()).trim_start());
        self.depth += 1;
        body(self);
        self.depth -= 1;
        self.line("}");
    }

    fn show(&mut self, stage: StageId) {
        let statements = self.all.stencil().statements();
        for &number in self.all.members[stage].iter().take(MOST_SHOWN[0]) {
            // A backslash, also as a trigraph, would join the next line to the comment.
            let is_plain =
                |letter: &char| matches!(letter, ' '..='~') && !matches!(letter, '\\' | '?');
            let text = self.printer.statement(statements[number]);
            self.line(format!(
                "// {}",
                text.chars().filter(is_plain).take(MOST_SHOWN[1]).collect::<String>()
            ));
        }
    }

    /// A member of the parameter.
    fn input(&mut self, input: Input) -> String {
        self.inputs.insert(input);
        format!("p.{}", self.member(input).1)
    }

    /// Its type and its name.
    fn member(&self, input: Input) -> (String, String) {
        let stencil = self.all.stencil();
        let named = |ty: &str, prefix, number, name: &str| {
            (ty.to_owned(), identifier(prefix, number, name))
        };
        match input {
            Input::Array(id) => named(
                &format!("Array<{}, stride({1}, 0), stride({1}, 1)>", stencil.buffers[id].ty, id.0),
                "a",
                id.0,
                self.printer.name(id),
            ),
            Input::Span(id) => named("Box", "span", id.0, self.printer.name(id)),
            Input::Limits(id) => named("Box", "limits", id.0, self.printer.name(id)),
            Input::Stage(id) => ("Region".into(), format!("stage{}", id.0)),
            Input::Looping(id) => ("Region".into(), format!("looping{}", id.0)),
            Input::Scalar(id) => {
                let scalar = &stencil.scalars[id];
                named(&format!("Scalar<{}>", stencil.types[scalar.ty]), "s", id.0, &scalar.name)
            }
            Input::Table(id) => {
                let table = &stencil.tables[id];
                named(&format!("Table<{}>", stencil.types[table.ty]), "table", id.0, &table.name)
            }
            Input::Length(axis) => ("Scalar<i32>".into(), format!("length_{axis}").to_lowercase()),
            Input::Present(id) => named("Scalar<bool>", "present", id.0, &stencil.fields[id].name),
            Input::Assignable(id) => named("Box", "assignable", id.0, &stencil.fields[id].name),
            Input::Fault => ("Fault*".into(), "fault".into()),
        }
    }

    /// The kernel's name, its inputs, and the text of its parameter and its function.
    fn finish(self, number: usize) -> (String, Vec<Input>, String) {
        let name = identifier("k", number as u32, &self.all.stencil().name);
        let members = self.inputs.iter().map(|&input| self.member(input));
        let members: String = members.map(|(ty, name)| format!("    {ty} {name};\n")).collect();
        let text = format!(
            "struct Launch{number} {{\n    Tiles tiles;\n{members}}};\n\n\
             static INLINE void run{number}(const Launch{number}& p) {{\n{}}}\n\n",
            self.text
        );
        (name, self.inputs.into_iter().collect(), text)
    }
}

/// The kernel that calls a launch's function.
pub fn entry(number: usize, launch: &Launch) -> String {
    let threads = match launch.shape {
        Shape::Tiles { .. } => format!("TILE_I{number} * TILE_J{number}"),
        Shape::Lines(_) => LINE_THREADS.to_string(),
    };
    format!(
        "extern \"C\" __global__ void __launch_bounds__({threads}, BLOCKS{number})\n\
         {}(const __grid_constant__ Launch{number} p) {{ run{number}(p); }}\n",
        launch.name
    )
}

fn identifier(prefix: &str, number: u32, name: &str) -> String {
    let words =
        name.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.take(6).fold(format!("{prefix}{number}"), |text, word| text + "_" + word)
}

/// `base + by`, as one would write it.
fn plus(base: &str, by: i64) -> String {
    match by {
        0 => base.into(),
        ..0 => format!("{base} - {}", -by),
        1.. => format!("{base} + {by}"),
    }
}
