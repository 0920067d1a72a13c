//! Cuts the stages into launches, each as long as its tiles stay independent.
//!
//! One stage is always a launch. A loop that is none is run by the host.

use std::collections::BTreeSet;

use proc_macro2::{Literal, TokenStream};
use quote::quote;

use super::emit;
use super::explain::describe;
use super::extents::Obstacle;
use super::program::{Launch, Program, Step};
use super::stages::{Stages, Unit};
use super::tiled::Tiled;
use crate::compile::Options;
use crate::geometry::Axis;
use crate::ids::{BufferId, StageId};
use crate::oir::Stencil;
use crate::table::{Footprint, Node, Placement, Schedule, Table, Work};

/// Bounds the compiler's work, and a kernel's registers and parameter.
const MOST_UNITS: usize = 24;

pub struct Kernels {
    pub program: Program,
    /// CUDA C++, which needs the prelude of `stencil-cuda`.
    pub text: String,
    /// What each launch does, for people.
    pub explanation: String,
}

impl Kernels {
    /// A method call that adds the kernels to the run time's `Shared`.
    pub fn to_rust(&self) -> TokenStream {
        let (program, text) = (Literal::byte_string(&self.program.encode()), &self.text);
        quote!(.with_cuda(#program, #text))
    }
}

pub fn compile(source: &Stencil, footprint: &Footprint, options: &Options) -> Kernels {
    let mut all = Stages::new(source, footprint, options);
    let tree = std::mem::take(&mut all.tree);
    let mut cutter = Cutter {
        all,
        launches: Vec::new(),
        private: BTreeSet::new(),
        text: String::new(),
        explanation: String::new(),
    };
    let steps = cutter.steps(&tree, &Around::default());

    let Cutter { all, launches, private, mut text, explanation } = cutter;
    let entries = text.len();
    text.extend(launches.iter().enumerate().map(|(number, launch)| emit::entry(number, launch)));
    let placements = all.stencil().buffers.iter().map(|(id, buffer)| {
        let is_unused =
            all.readers[id].is_empty() && all.writers[id].is_empty() && buffer.role.is_temporary();
        if is_unused || private.contains(&id) { Placement::Nowhere } else { Placement::Shared }
    });
    let (placements, is_loose) =
        (placements.collect(), all.stages.ids().map(|id| all.is_loose(id)).collect());
    let Stencil { buffers, sites, .. } = all.rewriter.stencil;
    let schedule = Schedule {
        buffers,
        placements,
        stages: all.stages,
        phases: Vec::new(),
        convoys: Vec::new(),
    };
    let table = Table {
        footprint: footprint.clone(),
        schedule,
        sites,
        fingerprint: 0,
        is_contracted: options.fast_math,
        parts: Vec::new(),
    };
    Kernels { program: Program { table, is_loose, launches, steps, entries }, text, explanation }
}

/// The loops that the host runs around a launch.
#[derive(Clone, Default)]
struct Around {
    masks: Vec<BufferId>,
    is_by_level: bool,
}

struct Cutter {
    all: Stages,
    launches: Vec<Launch>,
    private: BTreeSet<BufferId>,
    text: String,
    explanation: String,
}

impl Cutter {
    fn steps(&mut self, mut units: &[Unit], around: &Around) -> Vec<Step> {
        let mut steps = Vec::new();
        while !units.is_empty() {
            let (step, taken) = self.step(units, around);
            steps.push(step);
            units = &units[taken..];
        }
        steps
    }

    /// A step for the first of the units, and how many it takes.
    fn step(&mut self, units: &[Unit], around: &Around) -> (Step, usize) {
        let mut obstacle = None;
        let is_tiled = |unit: &&Unit| {
            Node::statements(std::slice::from_ref(*unit)).iter().all(|&&id| self.line(id).is_none())
        };
        let most = if around.is_by_level {
            0
        } else {
            units.iter().take(MOST_UNITS).take_while(is_tiled).count()
        };
        // A longer launch may be legal where a shorter one is not, as it keeps more to itself.
        for count in (1..=most).rev() {
            let private = self.private_to(&units[..count], around);
            match Tiled::new(&mut self.all, &units[..count], private, !around.masks.is_empty()) {
                Ok(tiled) => return (self.add_tiled(&tiled, obstacle), count),
                Err(reason) => obstacle = Some(reason),
            }
        }
        let reason = obstacle.map(|reason| format!(", as {reason}")).unwrap_or_default();
        let step = match &units[0] {
            Node::Statement(id) => self.add_alone(*id),
            Node::Sweep(sweep, body) => {
                let around = Around { is_by_level: true, ..around.clone() };
                let steps = self.within(
                    &format!("the host goes {} through the levels{reason}", sweep.direction),
                    body,
                    &around,
                );
                Step::Levels(sweep.direction, steps)
            }
            Node::Repeat(repeat, body) => {
                let around =
                    Around { masks: [&around.masks[..], &[repeat.active]].concat(), ..*around };
                Step::Repeat(
                    *repeat,
                    self.within(
                        &format!("the host repeats, and waits each time{reason}"),
                        body,
                        &around,
                    ),
                )
            }
        };
        (step, 1)
    }

    fn within(&mut self, heading: &str, body: &[Unit], around: &Around) -> Vec<Step> {
        let before = std::mem::take(&mut self.explanation);
        let steps = self.steps(body, around);
        let lines = self.explanation.lines().map(|line| format!("  {line}\n"));
        self.explanation = format!("{before}{heading}:\n{}", lines.collect::<String>());
        steps
    }

    /// The axis of a reduction that needs threads of its own.
    fn line(&self, id: StageId) -> Option<Axis> {
        match self.all.stages[id].work {
            Work::Fold(_, axis @ (Axis::I | Axis::J)) => Some(axis),
            Work::Fold(_, Axis::K) | Work::Kernel | Work::Search => None,
        }
    }

    /// The temporaries that nothing else touches.
    fn private_to(&self, units: &[Unit], around: &Around) -> BTreeSet<BufferId> {
        let (all, stages): (_, BTreeSet<_>) =
            (&self.all, Node::statements(units).into_iter().copied().collect());
        let written =
            stages.iter().flat_map(|&id| &all.stages[id].writes).map(|write| write.buffer);
        let is_private = |id: &BufferId| {
            all.stencil().buffers[*id].role.is_temporary()
                && !around.masks.contains(id)
                && all.readers[*id].is_subset(&stages)
                && all.writers[*id].is_subset(&stages)
        };
        written.filter(is_private).collect()
    }

    /// A reduction, or a stage of a sweep that the host runs.
    fn add_alone(&mut self, id: StageId) -> Step {
        if let Some(axis) = self.line(id) {
            let (launch, text) = emit::lines(&self.all, self.launches.len(), id, axis);
            self.explanation += &format!("launch {}: reduces along {axis}\n", launch.name);
            return self.add(launch, &text);
        }
        self.add_tiled(&Tiled::of_one_level(&self.all, id), None)
    }

    fn add_tiled(&mut self, tiled: &Tiled, obstacle: Option<Obstacle>) -> Step {
        let (launch, text) = emit::tiles(&self.all, self.launches.len(), tiled);
        self.explanation += &describe(&self.all, &launch.name, tiled, obstacle);
        self.private.extend(tiled.homes.keys());
        self.add(launch, &text)
    }

    fn add(&mut self, launch: Launch, text: &str) -> Step {
        self.text += text;
        self.launches.push(launch);
        Step::Launch(self.launches.len() - 1)
    }
}
