//! What the generator knows of the variables in scope, and of the constructs around it.

use stencil_core::geometry::Axes;

use super::Generator;
use crate::syntax::{Node, Type};

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Field,
    /// A field that is not unwrapped.
    Optional,
    Table,
    /// A small integer that the compiler knows.
    Known,
    /// A `const` table of such integers.
    KnownTable,
    Temporary,
    Value,
}

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
    pub class: Class,
    /// It varies along no other axes.
    pub axes: Axes,
    /// Whether it lacks the other axes even when it is assigned in a sweep.
    pub has_fixed_axes: bool,
    /// The axes along which it may be needed at a neighbour.
    pub reach: Axes,
    /// The axes along which the loop that assigns it rules out offsets.
    pub frozen: Axes,
    /// Whether it has values only on the domain's levels.
    pub is_column_only: bool,
    pub is_mutable: bool,
    /// Whether the enclosing loops let it be assigned.
    pub is_assignable: bool,
    /// The number of masks around its declaration.
    pub depth: usize,
    /// Whether its latest value has been read.
    pub is_used: bool,
    pub was_assigned: bool,
}

impl Variable {
    pub fn node(&self) -> Node {
        Node::name(&self.name, self.ty.clone())
    }
}

/// The constructs around the statement that is being made.
#[derive(Clone, Default)]
pub struct Place {
    /// The axes that each condition or range may vary along.
    pub masks: Vec<Axes>,
    pub in_levels: bool,
    pub in_sweep: bool,
    pub in_data_branch: bool,
    /// The axes that a `break` may vary along, inside a run-time loop.
    pub run_time_loop: Option<Axes>,
    pub can_break: bool,
    /// The number of the domain's levels that surely lie below and above this one.
    pub margins: [i64; 2],
    /// The type that `return` takes, inside a function.
    pub returns: Option<Type>,
    pub has_axis_parameter: bool,
    /// The number of blocks around.
    pub nesting: u32,
}

impl Place {
    /// The axes that the masks from a depth on may vary along.
    pub fn mask_axes(&self, depth: usize) -> Axes {
        self.masks[depth..].iter().fold(Axes::NONE, |all, &one| all | one)
    }
}

/// What an expression must satisfy.
#[derive(Clone, Copy)]
pub struct Want {
    /// It varies along no other axes.
    pub within: Axes,
    /// It may be needed at a neighbour along these axes.
    pub shifted: Axes,
    pub depth: u32,
}

impl Want {
    pub fn deeper(self) -> Self {
        Self { depth: self.depth.saturating_sub(1), ..self }
    }

    pub fn at_most(self, depth: u32) -> Self {
        Self { depth: self.depth.min(depth), ..self }
    }
}

pub fn is_subset(some: Axes, all: Axes) -> bool {
    (some - all).is_empty()
}

impl Generator {
    pub(super) fn want(&mut self, within: Axes, shifted: Axes) -> Want {
        Want { within, shifted, depth: self.pick(&[1, 1, 2, 2, 2, 3]) }
    }

    /// Brings an immutable variable into scope. The caller adjusts it.
    pub(super) fn declare(
        &mut self,
        name: &str,
        ty: Type,
        class: Class,
        axes: Axes,
    ) -> &mut Variable {
        self.variables.push_mut(Variable {
            name: name.into(),
            ty,
            class,
            axes,
            has_fixed_axes: class != Class::Temporary,
            reach: Axes::IJK,
            frozen: Axes::NONE,
            is_column_only: false,
            is_mutable: false,
            is_assignable: true,
            depth: self.place.masks.len(),
            is_used: false,
            was_assigned: false,
        })
    }

    /// Runs `make` in a scope and a place of its own.
    pub(super) fn scoped<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> T {
        let (count, place) = (self.variables.len(), self.place.clone());
        let made = make(self);
        self.variables.truncate(count);
        self.place = place;
        made
    }

    /// Runs `make` under a condition.
    pub(super) fn masked<T>(
        &mut self,
        axes: Axes,
        on_data: bool,
        make: impl FnOnce(&mut Self) -> T,
    ) -> T {
        self.scoped(|this| {
            this.place.masks.push(axes);
            this.place.in_data_branch |= on_data;
            make(this)
        })
    }

    /// A variable that is not shadowed, chosen in proportion to its `weight`.
    pub(super) fn choose(&mut self, weight: impl Fn(&Self, &Variable) -> u32) -> Option<usize> {
        let weights: Vec<u32> = (self.variables.iter().enumerate())
            .map(|(index, variable)| {
                let later = &self.variables[index + 1..];
                let is_shadowed = later.iter().any(|other| other.name == variable.name);
                if is_shadowed { 0 } else { weight(self, variable) }
            })
            .collect();
        let mut left = self.rng.choice(0..weights.iter().sum::<u32>())?;
        weights.iter().position(|&weight| {
            let is_chosen = left < weight;
            left = left.saturating_sub(weight);
            is_chosen
        })
    }

    pub(super) fn choose_class(&mut self, class: Class) -> Option<Variable> {
        let index = self.choose(|_, variable| (variable.class == class).into())?;
        Some(self.variables[index].clone())
    }

    /// The axes that a value assigned here may vary along, if the variable can be assigned.
    pub(super) fn room(&self, variable: &Variable) -> Option<Axes> {
        let is_exempt = self.place.in_sweep && variable.has_fixed_axes;
        let room = variable.axes | if is_exempt { Axes::K } else { Axes::NONE };
        let is_target =
            variable.is_mutable && variable.is_assignable && variable.class != Class::Optional;
        (is_target && is_subset(self.place.mask_axes(variable.depth), room)).then_some(room)
    }

    /// Whether an expression may hold a check or a run-time loop.
    pub(super) fn may_check(&mut self, want: Want) -> bool {
        !self.place.in_data_branch || want.shifted.is_empty() || self.chance(10)
    }

    pub(super) fn may_hold_levels(&self) -> bool {
        let is_masked_along_k = !is_subset(self.place.mask_axes(0), Axes::IJ);
        !is_subset(self.axes, Axes::IJ) && !self.place.in_levels && !is_masked_along_k
    }
}
