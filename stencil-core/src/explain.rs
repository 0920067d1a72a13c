//! What the compiler made of a stencil, for people.

use std::collections::HashSet;
use std::fmt::{self, Write};

use petgraph::dot::Dot;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::Compiled;
use crate::analysis::{Graph, samples};
use crate::demand::Demand;
use crate::geometry::{Axis, Block, Interval};
use crate::ids::{FieldId, IdVec, StageId};
use crate::oir::Printer;
use crate::schedule::Part;
use crate::table::{Nest, Node, Placement, Ty, Work};

/// Sections longer than this many lines are cut off, as they are part of every binary.
const MOST_LINES: usize = 400;

impl Compiled {
    pub fn explain(&self) -> String {
        let sections = [
            ("Halos", self.halos()),
            ("OIR", self.source.to_string()),
            ("Decisions", self.decisions()),
            ("Storage", self.storage()),
            ("Schedule", self.schedule()),
            #[cfg(feature = "cuda")]
            ("GPU launches", self.cuda.explanation.clone()),
            #[cfg(feature = "cuda")]
            ("CUDA", self.cuda.text.clone()),
        ];
        let sections = sections.map(|(title, text)| {
            let cut = text.lines().nth(MOST_LINES).map(|_| "..");
            let lines = text.lines().take(MOST_LINES).chain(cut);
            lines.fold(format!("{title}\n"), |text, line| text + "  " + line + "\n")
        });
        sections.join("\n")
    }

    /// For each field, the points that it must hold before and after a large domain along each axis.
    pub fn reach(&self) -> IdVec<FieldId, [[i64; 2]; 3]> {
        let footprint = &self.table.footprint;
        let mut reach = footprint.fields.map(|_| [[0; 2]; 3]);
        for sample in samples(footprint) {
            let boundaries = Demand::new(footprint, &sample).boundaries(footprint, &sample);
            for (reach, needed) in reach.values_mut().zip(boundaries.values()) {
                for axis in Axis::ALL.into_iter().filter(|&axis| !needed[axis].is_empty()) {
                    let [before, after] = &mut reach[axis];
                    *before = (*before).max(-needed[axis].start);
                    *after = (*after).max(needed[axis].end - sample.domain[axis].end);
                }
            }
        }
        reach
    }

    pub fn halos(&self) -> String {
        let (reach, mut text) = (self.reach(), String::new());
        for (id, field) in self.source.fields.iter() {
            let sides = field.axes.iter().filter(|&axis| reach[id][axis] != [0, 0]).map(|axis| {
                let [before, after] = reach[id][axis];
                format!("{axis} {before} before and {after} after")
            });
            let sides = sides.reduce(|list, side| list + ", " + &side);
            text += &format!("{}: {}\n", field.name, sides.as_deref().unwrap_or("none"));
        }
        text + &self.traffic()
    }

    /// Each field over all the stencil's axes is read once and written once, at the least.
    fn traffic(&self) -> String {
        let schedule = &self.table.schedule;
        let (mut bytes, mut generic) = (0, 0);
        for (id, buffer) in schedule.buffers.iter() {
            if buffer.role.field().is_none() || buffer.axes != self.source.axes {
                continue;
            }
            let stages = || schedule.stages.values();
            let written =
                stages().position(|stage| stage.writes.iter().any(|write| write.buffer == id));
            let read = stages().position(|stage| stage.reads.iter().any(|read| read.buffer == id));
            let is_input = read.is_some_and(|read| written.is_none_or(|written| read <= written));
            let passes = usize::from(is_input) + usize::from(written.is_some());
            match buffer.ty {
                Ty::Known(ty) => bytes += passes * ty.size(),
                Ty::Generic(_) => generic += passes,
            }
        }
        let generic =
            (generic > 0).then(|| format!(", and {generic} values of aliased or generic types"));
        format!(
            "least memory traffic for each point: {bytes} bytes{}\n",
            generic.unwrap_or_default()
        )
    }

    /// Those about one buffer stand together, and each is told once.
    pub fn decisions(&self) -> String {
        let printer = Printer::new(&self.stencil);
        let mut decisions: Vec<_> = self.decisions.0.iter().collect();
        decisions.sort_by_key(|decision| decision.subject);
        let lines = decisions.into_iter().map(|decision| {
            let verdict = decision.mechanism.words()[usize::from(!decision.fired)];
            format!("{}: {verdict}: {}\n", printer.name(decision.subject), decision.reason)
        });
        let mut seen = HashSet::new();
        lines.filter(|line| seen.insert(line.clone())).collect()
    }

    /// Where each temporary lives that was not inlined.
    pub fn storage(&self) -> String {
        let (printer, graph) = (Printer::new(&self.stencil), Graph::new(&self.stencil));
        let schedule = &self.table.schedule;
        let temporaries = schedule
            .buffers
            .iter()
            .filter(|(id, buffer)| buffer.role.is_temporary() && !graph.writers(*id).is_empty());
        let lines = temporaries.map(|(id, buffer)| {
            let place = match schedule.placements[id] {
                Placement::Nowhere => "a register".into(),
                Placement::Shared => format!("a whole array over [{}]", buffer.axes),
                Placement::Private { windows } => {
                    let rings = Axis::ALL.into_iter().filter_map(|axis| {
                        Some(format!(", a ring of {} along {axis}", windows[axis]?.len()))
                    });
                    format!("a tile's scratch over [{}]{}", buffer.axes, rings.collect::<String>())
                }
            };
            format!("{}: {place}\n", printer.name(id))
        });
        lines.collect()
    }

    pub fn schedule(&self) -> String {
        let printer = Printer::new(&self.stencil);
        let statements = self.stencil.statements();
        let lines = |members: &[usize]| {
            let members = members.iter().take(MOST_LINES);
            members.map(|&number| printer.statement(statements[number])).collect()
        };
        let stage = |id: StageId| match self.searches.get(&id) {
            Some(search) => search_lines(&search.body, &printer, &lines),
            None => lines(&self.members[id]),
        };
        let text = fmt::from_fn(|out| {
            for phase in &self.table.schedule.phases {
                writeln!(out, "tiles along [{}]:", phase.splits)?;
                phase.body.iter().try_for_each(|nest| self.nest(nest, "", 2, &stage, out))?;
            }
            Ok(())
        });
        text.to_string()
    }

    fn nest(
        &self,
        nest: &Nest,
        lead: &str,
        indent: usize,
        stage: &dyn Fn(StageId) -> Vec<String>,
        out: &mut impl Write,
    ) -> fmt::Result {
        write!(out, "{:indent$}{lead}", "")?;
        match nest {
            Nest::Stage(id) => {
                let details = &self.table.schedule.stages[*id];
                let kind = if details.work == Work::Search { "scalar loop" } else { "loop" };
                writeln!(out, "{kind} over [{}]{}:", details.space, overlap(&details.extent))?;
                stage(*id).iter().try_for_each(|line| writeln!(out, "{:indent$}  {line}", ""))
            }
            Nest::March { axis, direction, body } => {
                writeln!(out, "march {direction} along {axis}:")?;
                body.iter().try_for_each(|part| {
                    let lead = (part.offset != 0).then(|| format!("at {axis}{:+}, ", part.offset));
                    self.nest(&part.nest, &lead.unwrap_or_default(), indent + 2, stage, out)
                })
            }
            Nest::Repeat(_, body) => {
                writeln!(out, "repeat while any point is active:")?;
                body.iter().try_for_each(|nest| self.nest(nest, "", indent + 2, stage, out))
            }
        }
    }

    /// The dataflow graph of the transformed statements, in Graphviz's language.
    pub fn dot(&self) -> String {
        let (printer, graph) = (Printer::new(&self.stencil), Graph::new(&self.stencil));
        let mut drawn = DiGraph::<String, String>::new();
        for statement in self.stencil.statements().into_iter().take(MOST_LINES) {
            let node = drawn.add_node(printer.statement(statement));
            for (source, edge) in graph.sources(node.index()) {
                let label = format!(
                    "{} of {}, levels {}",
                    edge.hazard,
                    printer.name(edge.buffer),
                    edge.levels
                );
                let source = NodeIndex::new(source);
                if !drawn.edges_connecting(source, node).any(|known| *known.weight() == label) {
                    drawn.add_edge(source, node, label);
                }
            }
        }
        Dot::new(&drawn).to_string()
    }
}

fn search_lines(
    nodes: &[Node<Part>],
    printer: &Printer<'_>,
    lines: &dyn Fn(&[usize]) -> Vec<String>,
) -> Vec<String> {
    let node = |node: &Node<Part>| match node {
        Node::Statement(part) => lines(&part.members),
        Node::Sweep(..) => unreachable!("a search holds no sweep"),
        Node::Repeat(repeat, body) => {
            let within = search_lines(body, printer, lines).into_iter();
            let head = format!("while {}:", printer.name(repeat.active));
            [head].into_iter().chain(within.map(|line| format!("  {line}"))).collect()
        }
    };
    nodes.iter().flat_map(node).collect()
}

/// How far beyond a tile a stage is computed horizontally.
fn overlap(extent: &Block) -> String {
    let is_wider =
        |&axis: &Axis| !Interval::ZERO.contains(extent[axis]) && extent[axis].len() < 1 << 10;
    let axes = [Axis::I, Axis::J].into_iter().filter(is_wider);
    axes.map(|axis| format!(", {axis} {:+} to {:+}", extent[axis].start, extent[axis].end - 1))
        .collect()
}
