//! The state of lowering, and how it reports errors and emits statements.

use std::collections::HashMap;
use std::fmt::Display;

use proc_macro2::Span;
use quote::ToTokens;

use super::exit::{Exit, Target};
use super::library::Library;
use super::loops::{Loop, Region};
use super::print::Print;
use super::scope::{Frame, Variable};
use super::types::{Site, Types};
use super::value::{Flow, Stop, Tree, Value};
use super::vertical::Vertical;
use super::{FieldSource, Message};
use crate::check::Notes;
use crate::errors::{Errors, source_text};
use crate::geometry::Axes;
use crate::ids::{
    BufferId, CondId, ExprId, FieldId, IdVec, ScalarId, SiteId, StepId, TableId, TypeId,
};
use crate::limits;
use crate::oir::{Action, Declaration, Expr, Node, Place, Statement, Stencil};
use crate::scalar::ScalarType;
use crate::table::{self, Buffer, Role, Ty};

/// Where something is declared.
#[derive(Clone, Copy)]
pub struct Position {
    /// The number of conditions around it, which do not mask assignments to it.
    pub path: usize,
    /// Those conditions together.
    pub context: CondId,
    /// The number of sweeps and run-time loops around it.
    pub loops: usize,
    /// The number of statements that began before it.
    pub serial: usize,
}

/// What lowering knows of a buffer.
#[derive(Clone, Copy)]
pub struct Local {
    pub position: Position,
    /// Reads it without an offset.
    pub load: ExprId,
    /// Whether it is a variable that can be assigned again.
    pub is_mutable: bool,
}

pub struct Lowering<'a> {
    pub library: &'a Library,
    pub errors: &'a mut Errors,
    pub stencil: Stencil,
    pub types: Types,
    pub notes: Notes,
    pub sources: IdVec<FieldId, FieldSource>,
    pub messages: Vec<(SiteId, Message)>,
    pub prints: Vec<Print>,
    /// In the checking mode, the source text of each statement so far, by its origin.
    pub texts: Option<Vec<String>>,
    /// The stencil, then the functions that are being inlined.
    pub frames: Vec<Frame<'a>>,
    pub variables: Vec<Variable>,
    /// The first variable that may be assigned: a block used as a value assigns only its own.
    pub barrier: usize,
    pub locals: IdVec<BufferId, Local>,
    /// The values of known integers and conditions.
    pub known: HashMap<ExprId, i128>,
    /// The scalars and tables, by the text of their source.
    pub scalar_ids: HashMap<String, ScalarId>,
    pub table_ids: HashMap<String, TableId>,
    /// The const generics, which are switches when they are tested.
    pub switches: Vec<ScalarId>,
    /// The conditions around the current statement.
    pub path: Vec<CondId>,
    /// The conjunction of each prefix of `path`.
    contexts: Vec<CondId>,
    /// The `path` of each statement so far, by its origin.
    pub paths: Vec<Vec<CondId>>,
    pub vertical: Option<Vertical>,
    pub loops: Vec<Loop>,
    /// The statements so far: the stencil's, then those of each of `loops`.
    pub bodies: Vec<Vec<Node>>,
    pub targets: Vec<Target>,
    pub exits: Vec<Exit>,
    /// The number of statements that have begun, and that of the current one.
    serial: usize,
    statement: usize,
    expansions: usize,
    pub searched: usize,
    pub depth: usize,
    /// Whether a limit has been passed, after which nothing more is lowered.
    is_exhausted: bool,
}

impl<'a> Lowering<'a> {
    pub fn new(frame: Frame<'a>, library: &'a Library, errors: &'a mut Errors) -> Self {
        Self {
            library,
            errors,
            stencil: Stencil::default(),
            types: Types::default(),
            notes: Notes::default(),
            sources: IdVec::default(),
            messages: Vec::new(),
            prints: Vec::new(),
            texts: None,
            frames: vec![frame],
            variables: Vec::new(),
            barrier: 0,
            locals: IdVec::default(),
            known: HashMap::new(),
            scalar_ids: HashMap::new(),
            table_ids: HashMap::new(),
            switches: Vec::new(),
            path: Vec::new(),
            contexts: Vec::new(),
            paths: Vec::new(),
            vertical: None,
            loops: Vec::new(),
            bodies: vec![Vec::new()],
            targets: Vec::new(),
            exits: Vec::new(),
            serial: 0,
            statement: 0,
            expansions: 0,
            searched: 0,
            depth: 0,
            is_exhausted: false,
        }
    }

    /// What stands for a span in the stencil's own source: inside a function, its call.
    pub fn span(&self, span: Span) -> Span {
        self.frames.get(1).map_or(span, |frame| frame.call)
    }

    pub fn site(&self, span: Span) -> Site {
        Site { span: self.span(span), statement: self.statement, is_checked: self.frames.len() > 1 }
    }

    /// Reports a problem with some syntax, and what to write instead.
    pub fn fail(&mut self, at: &dyn ToTokens, problem: impl Display, help: impl Display) -> Stop {
        self.types.overlook(self.statement);
        match self.frames.get(1) {
            None => self.errors.on(at, problem, help).into(),
            Some(outermost) => {
                let (text, function) = (source_text(at), self.frame().name());
                let problem = format!("{problem} (at `{text}` in `{function}`)");
                self.errors.at(outermost.call, problem, help).into()
            }
        }
    }

    /// Reports a problem at only the first of its places, as one change mends them all.
    pub fn fail_once(&mut self, at: &dyn ToTokens, problem: String, help: impl Display) -> Stop {
        match self.errors.repeated(&problem) {
            Ok(()) => self.fail(at, problem, help),
            Err(reported) => reported.into(),
        }
    }

    /// Reports that a limit has been passed, and ends the lowering.
    pub fn exhaust(&mut self, span: Span, what: impl Display, help: &str) -> Stop {
        if !std::mem::replace(&mut self.is_exhausted, true) {
            let problem = format!("this stencil is too large: it has {what}");
            self.errors.at(self.span(span), problem, help);
        }
        Stop::Failed
    }

    pub fn check_size(&mut self, span: Span) -> Flow<()> {
        const HELP: &str =
            "split it, or give a long loop a run-time bound so that it is not unrolled";
        let (limit, what) = if self.is_exhausted {
            return Err(Stop::Failed);
        } else if self.stencil.exprs.count() > limits::EXPRESSIONS {
            (limits::EXPRESSIONS, "operations after inlining and unrolling")
        } else if self.paths.len() > limits::STATEMENTS {
            (limits::STATEMENTS, "statements after inlining and unrolling")
        } else if self.expansions > limits::EXPANSIONS {
            (limits::EXPANSIONS, "unrolled iterations and inlined calls")
        } else if self.searched > limits::SEARCHED {
            (limits::SEARCHED, "statements to search for offsets on values inside a loop")
        } else if self.depth > limits::DEPTH {
            (limits::DEPTH, "levels of nested expressions")
        } else {
            return Ok(());
        };
        Err(self.exhaust(span, format!("more than {limit} {what}"), HELP))
    }

    /// Counts iterations of an unrolled loop, or an inlined call.
    pub fn expand(&mut self, count: usize, span: Span) -> Flow<()> {
        self.expansions = self.expansions.saturating_add(count);
        self.check_size(span)
    }

    /// Lowers one statement of the source.
    pub fn statement<T>(&mut self, syntax: &dyn ToTokens, lower: impl FnOnce(&mut Self) -> T) -> T {
        self.serial += 1;
        let outer = std::mem::replace(&mut self.statement, self.serial);
        let region =
            Region { serial: self.serial, first_node: self.bodies[self.loops.len()].len() };
        let outer_region = self.swap_region(region);
        let (first_site, first_text) = (self.stencil.sites.len(), self.paths.len());
        let lowered = lower(self);
        self.swap_region(outer_region);
        self.statement = outer;

        let mut text = None;
        let sites = self.stencil.sites.values_mut().skip(first_site);
        let texts = self.texts.iter_mut().flat_map(|texts| &mut texts[first_text..]);
        for blank in sites.map(|site| &mut site.statement).chain(texts) {
            if blank.is_empty() {
                blank.clone_from(text.get_or_insert_with(|| headline(syntax)));
            }
        }
        lowered
    }

    fn swap_region(&mut self, region: Region) -> Region {
        match self.loops.last_mut() {
            Some(innermost) if innermost.frames == self.frames.len() => {
                std::mem::replace(&mut innermost.region, region)
            }
            _ => region,
        }
    }

    pub fn here(&self) -> Position {
        Position {
            path: self.path.len(),
            context: self.context(),
            loops: self.loops.len(),
            serial: self.serial,
        }
    }

    /// All conditions around the current statement.
    pub fn context(&self) -> CondId {
        self.contexts.last().copied().unwrap_or(CondId::TRUE)
    }

    /// The part of the context that a kernel must test. The rest chooses its points.
    pub fn guard(&mut self) -> CondId {
        let conjuncts = self.stencil.conds.data_conjuncts(self.context());
        self.stencil.conds.all(conjuncts)
    }

    /// The conditions that have been added since the path had this length.
    pub fn since(&mut self, length: usize) -> CondId {
        match length {
            0 => self.context(),
            _ => self.stencil.conds.all(self.path[length..].iter().copied()),
        }
    }

    pub fn assume(&mut self, cond: CondId, span: Span) {
        let mut context = self.stencil.conds.and(self.context(), cond);
        let mut cond = cond;
        if self.is_exhausted || self.stencil.conds.leaves(context).len() > limits::CONDITION_TERMS {
            let what = format!("more than {} tests around one statement", limits::CONDITION_TERMS);
            self.exhaust(span, what, "use a table, or a loop with a run-time bound");
            (cond, context) = (CondId::TRUE, CondId::TRUE);
        }
        self.path.push(cond);
        self.contexts.push(context);
    }

    pub fn retract(&mut self, length: usize) {
        self.path.truncate(length);
        self.contexts.truncate(length);
    }

    /// Lowers something where a condition holds.
    pub fn under<T>(&mut self, cond: CondId, span: Span, lower: impl FnOnce(&mut Self) -> T) -> T {
        let length = self.path.len();
        self.assume(cond, span);
        let lowered = lower(self);
        self.retract(length);
        lowered
    }

    pub fn add(&mut self, expr: Expr, ty: TypeId, span: Span) -> ExprId {
        let span = self.span(span);
        self.stencil.exprs.add(expr, ty, span)
    }

    pub fn add_typed(&mut self, expr: Expr, ty: ScalarType, span: Span) -> ExprId {
        let ty = self.types.known(ty);
        self.add(expr, ty, span)
    }

    pub fn type_of(&self, id: ExprId) -> TypeId {
        self.stencil.exprs.ty(id)
    }

    pub fn types_of(&self, value: &Value) -> Tree<TypeId> {
        value.map(|id| self.type_of(id))
    }

    /// A new temporary, whose axes grow to those of its values.
    pub fn declare(&mut self, name: &str, ty: TypeId, position: Position, span: Span) -> BufferId {
        let buffer = self.stencil.buffers.push(Buffer {
            name: name.to_owned(),
            role: Role::Temporary { may_be_unassigned: false },
            axes: Axes::NONE,
            // Replaced once all types are known.
            ty: Ty::Known(ScalarType::Bool),
        });
        self.stencil.declarations.push(Declaration {
            span: self.span(span),
            ty,
            has_fixed_axes: false,
            depth: position.loops,
            has_initialiser: false,
            is_pinned: false,
        });
        self.notes.contexts.push(position.context);
        let load = self.add(Expr::Load(Place::centre(buffer)), ty, span);
        self.locals.push(Local { position, load, is_mutable: false })
    }

    pub fn declare_all(
        &mut self,
        name: &str,
        types: &Tree<TypeId>,
        position: Position,
        span: Span,
    ) -> Tree<BufferId> {
        let mut names = types.suffixes().into_iter().map(|suffix| format!("{name}{suffix}"));
        types.map(|ty| self.declare(&names.next().unwrap_or_default(), ty, position, span))
    }

    pub fn loads(&self, buffers: &Tree<BufferId>) -> Value {
        buffers.map(|buffer| self.locals[buffer].load)
    }

    /// Evaluates an expression now, into a new temporary.
    pub fn bind(&mut self, name: &str, value: ExprId) -> BufferId {
        let span = self.stencil.exprs.span(value);
        let buffer = self.declare(name, self.type_of(value), self.here(), span);
        self.store(Place::centre(buffer), value, span);
        buffer
    }

    /// An expression that keeps the present value of another.
    pub fn snapshot(&mut self, name: &str, value: ExprId) -> ExprId {
        let buffer = self.bind(name, value);
        self.locals[buffer].load
    }

    /// Stores under the conditions that stand between the target's declaration and here.
    pub fn store(&mut self, place: Place, value: ExprId, span: Span) {
        let mask = self.since(self.locals[place.buffer].position.path);
        self.emit(Action::Store(place), value, mask, span);
    }

    pub fn emit(&mut self, action: Action, value: ExprId, mask: CondId, span: Span) {
        if mask != CondId::FALSE {
            let statement = self.new_statement(action, value, mask, span);
            self.push(Node::Statement(statement));
        }
    }

    /// A statement whose final number and space are still to be found.
    pub fn new_statement(
        &mut self,
        action: Action,
        value: ExprId,
        mask: CondId,
        span: Span,
    ) -> Statement {
        let origin = StepId(self.paths.len() as u32);
        self.paths.push(self.path.clone());
        self.texts.iter_mut().for_each(|texts| texts.push(String::new()));
        Statement {
            origin,
            action,
            value,
            mask,
            context: self.context(),
            space: Axes::NONE,
            span: self.span(span),
        }
    }

    pub fn push(&mut self, node: Node) {
        self.bodies[self.loops.len()].push(node);
    }

    /// A place that can fault, in the current statement.
    pub fn fault_site(&mut self, problem: String) -> SiteId {
        self.stencil.sites.push(table::Site {
            problem,
            statement: String::new(),
            shown: Vec::new(),
            entry: None,
            divided: None,
        })
    }

    /// `value`, and a fault where `fails` and the conditions around it hold.
    pub fn checked(&mut self, value: ExprId, fails: ExprId, site: SiteId) -> ExprId {
        let context = self.guard();
        self.stencil.exprs.add_like(value, Expr::Checked { value, fails, context, site })
    }
}

/// A statement's text, without the blocks of a branch or a loop.
fn headline(statement: &dyn ToTokens) -> String {
    let text = source_text(statement);
    let has_body = ["if ", "while ", "for ", "match "].iter().any(|word| text.starts_with(word));
    let end = text.find(" {").filter(|_| has_body).unwrap_or(text.len());
    text[..end].trim_end_matches(';').to_owned()
}
