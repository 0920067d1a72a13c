//! Turns the statements of one loop into straight-line code for a point.
//!
//! A load of what an earlier statement stored becomes that value, so all loads can come first, and
//! each place is stored once. A temporary that no load is left for stays in registers.

use std::collections::HashSet;

use super::fuse::Group;
use super::share;
use crate::analysis::cost;
use crate::compile::Options;
use crate::geometry::{Axes, Axis, Block};
use crate::ids::{BufferId, CondId, ExprId, IdVec, SiteId, StageId};
use crate::oir::{Action, Expr, Place, Statement, Stencil};
use crate::scalar::Op;
use crate::table::{Direction, Node, Site, Stage, Ty, Work};
use crate::transform::Rewriter;

/// What a stage does at each point: it evaluates everything, and then stores.
#[derive(Clone, Default)]
pub struct Kernel {
    /// A store at a run-time level is made only if that level is in the domain.
    pub stores: Vec<(Place, ExprId)>,
    /// In the order in which they are reported.
    pub checks: Vec<Check>,
    /// The axis along which neighbouring points are independent and adjacent in memory.
    pub row: Option<Axis>,
}

#[derive(Clone, Copy)]
pub struct Check {
    pub fails: ExprId,
    pub site: SiteId,
    /// The index in the stage's `checked` of the statement that it belongs to.
    pub statement: usize,
}

impl Kernel {
    pub fn roots(&self) -> Vec<ExprId> {
        let stores =
            self.stores.iter().flat_map(|(place, value)| place.positions().chain([*value]));
        stores.chain(self.checks.iter().map(|check| check.fails)).collect()
    }

    /// What must be stored even if a check fails: the values for its message.
    pub fn shown(&self, site: &Site) -> Self {
        let stores = self.stores.iter().filter(|(place, _)| site.shown.contains(&place.buffer));
        Self { stores: stores.copied().collect(), checks: Vec::new(), row: self.row }
    }

    pub fn loads(&self, stencil: &Stencil) -> Vec<Place> {
        let nodes = stencil.exprs.reachable(&self.roots()).into_iter();
        let load = |id| match stencil.exprs[id] {
            Expr::Load(place) => Some(place),
            _ => None,
        };
        nodes.filter_map(load).collect()
    }

    fn is_copy(&self, stencil: &Stencil) -> bool {
        let [(target, value)] = self.stores[..] else { return false };
        let is_loaded = matches!(stencil.exprs[value], Expr::Load(source) if source.is_centre());
        is_loaded && target.is_centre() && self.checks.is_empty()
    }

    /// The axes along which a point need not know its position, if that holds for I too.
    fn joins(&self, stencil: &Stencil) -> Axes {
        let stores = self.stores.iter().map(|store| store.0);
        let is_fixed =
            self.loads(stencil).into_iter().chain(stores).all(|one| one.offsets().is_some());
        let nodes = stencil.exprs.reachable(&self.roots()).into_iter();
        let asked = nodes.fold(Axes::NONE, |asked, id| match stencil.exprs[id] {
            Expr::Position(axis) => asked | axis.into(),
            Expr::Test(cond) => asked | stencil.conds.axes(cond, |_| Axes::IJK),
            _ => asked,
        });
        match is_fixed && self.checks.is_empty() && !asked.has(Axis::I) {
            true => Axes::IJK - Axis::I.into() - asked,
            false => Axes::NONE,
        }
    }
}

type Built = (Vec<Node<StageId>>, IdVec<StageId, Stage>, IdVec<StageId, Kernel>);

/// Makes a stage and a kernel of each group, in order. Extents are left to the phases.
pub fn build(rewriter: &mut Rewriter, groups: &[Node<Group>], options: &Options) -> Built {
    let statements: Vec<Statement> = rewriter.stencil.statements().into_iter().cloned().collect();
    let mut directions = Vec::new();
    sweep_directions(groups, None, &mut directions);
    let (mut stages, mut kernels) = (IdVec::default(), IdVec::default());
    let tree = Node::flat_map(groups, &mut |group| {
        let members: Vec<_> = group.members.iter().map(|&number| &statements[number]).collect();
        let (stage, kernel) =
            build_one(rewriter, group, &members, directions[stages.len()], options);
        kernels.push(kernel);
        [stages.push(stage)]
    });
    keep_in_registers(rewriter, &stages, &mut kernels);
    for (stage, kernel) in stages.values_mut().zip(kernels.values_mut()) {
        if options.share_branches {
            share::share_branches(rewriter, kernel);
        }
        let stencil = &rewriter.stencil;
        stage.reads.extend(kernel.loads(stencil).iter().map(Place::access));
        if stage.work == Work::Kernel {
            let mut seen = HashSet::new();
            stage.reads.retain(|&read| seen.insert(read));
        }
        stage.writes.extend(kernel.stores.iter().map(|(place, _)| place.access()));
        stage.is_copy = kernel.is_copy(stencil);
        let is_plain = stage.work == Work::Kernel && kernel.row == Some(Axis::I);
        stage.joins = if is_plain { stage.joins & kernel.joins(stencil) } else { Axes::NONE };
        stage.cost += cost(stencil, &kernel.roots(), stage.space);
    }
    (tree, stages, kernels)
}

fn sweep_directions(
    nodes: &[Node<Group>],
    around: Option<Direction>,
    found: &mut Vec<Option<Direction>>,
) {
    for node in nodes {
        match node {
            Node::Statement(_) => found.push(around),
            Node::Sweep(sweep, body) => sweep_directions(body, Some(sweep.direction), found),
            Node::Repeat(_, body) => sweep_directions(body, around, found),
        }
    }
}

fn build_one(
    rewriter: &mut Rewriter,
    group: &Group,
    members: &[&Statement],
    sweep: Option<Direction>,
    options: &Options,
) -> (Stage, Kernel) {
    let space = members[0].space;
    let parallel = if sweep.is_some() { space - Axes::K } else { space };
    let mut stage = Stage {
        work: Work::Kernel,
        space,
        steps: group.steps.clone(),
        reads: Vec::new(),
        writes: Vec::new(),
        checked: Vec::new(),
        loops: Vec::new(),
        extent: Block::EMPTY,
        is_sink: false,
        is_unconditional: sweep.is_none() && members.iter().all(|one| one.mask == CondId::TRUE),
        is_copy: false,
        joins: parallel,
        feeds: None,
        warm_up: 0,
        is_swept: sweep.is_some(),
        is_paired: false,
        direction: sweep.unwrap_or(Direction::Forward),
        cost: 1,
    };
    let mut kernel = Kernel { row: parallel.first(), ..Kernel::default() };
    for statement in members {
        let mut statement = (*statement).clone();
        let checks_before = kernel.checks.len();
        rewriter.rewrite_statement(&mut statement, |rewriter, expr| match *expr {
            Expr::Load(place) => {
                let stored = kernel.stores.iter().find(|store| store.0 == place);
                // What a temporary checks must be checked even if its value turns out not to matter.
                let stencil = &rewriter.stencil;
                let may_check =
                    !stencil.sites.is_empty() && stencil.buffers[place.buffer].role.is_temporary();
                stage.reads.extend((may_check && stored.is_none()).then(|| place.access()));
                stored.map(|store| store.1)
            }
            Expr::Checked { value, fails, site, .. } => {
                kernel.checks.push(Check { fails, site, statement: stage.checked.len() });
                Some(value)
            }
            Expr::Select([test, then, otherwise]) => Some(rewriter.select(test, then, otherwise)),
            Expr::Apply(op, ref operands) if options.fast_math => contract(rewriter, op, operands),
            _ => None,
        });
        if kernel.checks.len() > checks_before {
            stage.checked.push(statement.origin);
        }
        match statement.action {
            Action::Store(place) => {
                kernel.stores.retain(|store| store.0 != place);
                kernel.stores.push((place, statement.value));
            }
            Action::Fold { target, op, axis } => {
                stage.work = Work::Fold(op, axis);
                stage.reads =
                    rewriter.stencil.reads(&statement).iter().map(Place::access).collect();
                stage.writes = vec![Place::centre(target).access()];
            }
            Action::Assert { shown } => {
                stage.is_sink = true;
                stage.reads.extend(shown.into_iter().map(|buffer| Place::centre(buffer).access()));
            }
        }
    }
    (stage, kernel)
}

/// `a * b + c` as one operation.
fn contract(rewriter: &mut Rewriter, op: Op, operands: &[ExprId]) -> Option<ExprId> {
    let (Op::Add, &[left, right]) = (op, operands) else { return None };
    let is_real = matches!(rewriter.ty(left), Ty::Known(ty) if ty.is_real());
    [[left, right], [right, left]].into_iter().find_map(|[product, addend]| {
        match rewriter.stencil.exprs[product].clone() {
            Expr::Apply(Op::Mul, factors) if is_real => {
                Some(rewriter.apply(Op::MulAdd, &[factors[0], factors[1], addend]))
            }
            _ => None,
        }
    })
}

/// Drops the stores that nothing loads.
fn keep_in_registers(
    rewriter: &Rewriter,
    stages: &IdVec<StageId, Stage>,
    kernels: &mut IdVec<StageId, Kernel>,
) {
    let stencil = &rewriter.stencil;
    let by_library = stages.values().flat_map(|stage| &stage.reads).map(|read| read.buffer);
    let by_kernels =
        kernels.values().flat_map(|kernel| kernel.loads(stencil)).map(|place| place.buffer);
    let loaded: HashSet<BufferId> = by_library.chain(by_kernels).collect();
    for kernel in kernels.values_mut() {
        kernel
            .stores
            .retain(|(place, _)| loaded.contains(&place.buffer) || !rewriter.is_free(place.buffer));
    }
}
