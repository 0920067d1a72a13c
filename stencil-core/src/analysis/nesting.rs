//! The loops around each statement.

use crate::ids::BufferId;
use crate::oir::Node;

/// Where a statement stands.
#[derive(Clone, Default)]
pub struct Nesting {
    pub number: usize,
    /// From the outermost in.
    pub loops: Vec<Loop>,
}

#[derive(Clone, PartialEq)]
pub struct Loop {
    /// The numbers of the statements within.
    pub statements: std::ops::Range<usize>,
    /// The mask of a run-time loop. A sweep has none.
    pub active: Option<BufferId>,
}

impl Nesting {
    pub fn of_statements(body: &[Node]) -> Vec<Self> {
        fn descend(nodes: &[Node], loops: &mut Vec<Loop>, found: &mut Vec<Nesting>) {
            for node in nodes {
                let (active, body) = match node {
                    Node::Statement(_) => {
                        found.push(Nesting { number: found.len(), loops: loops.clone() });
                        continue;
                    }
                    Node::Sweep(_, body) => (None, body),
                    Node::Repeat(repeat, body) => (Some(repeat.active), body),
                };
                let statements = found.len()..found.len() + Node::statements(body).len();
                loops.push(Loop { statements, active });
                descend(body, loops, found);
                loops.pop();
            }
        }
        let mut found = Vec::new();
        descend(body, &mut Vec::new(), &mut found);
        found
    }

    /// The number of the first statement of the sweep around this one.
    pub fn sweep(&self) -> Option<usize> {
        let sweep = self.loops.iter().find(|around| around.active.is_none())?;
        Some(sweep.statements.start)
    }

    pub fn is_in_sweep(&self) -> bool {
        self.sweep().is_some()
    }
}
