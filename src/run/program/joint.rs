//! Runs a joint stencil in place of the calls that the attribute has compiled it from.
//!
//! The attribute only guesses from names, so everything is checked here. Condition: the calls are
//! of the same stencils, on fields that are the same where their slots are. The work fields were
//! dropped, are written before they are read, and no later call reads what is left in them. All
//! calls that assign one field have one domain, which for kept fields is the joint's.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use stencil_core::geometry::{Axis, Block};
use stencil_core::table::{Part, Slot};

use super::report;
use super::unit::{Queued, Unit, Work};
use super::work::written_points;
use crate::RawField;
use crate::run::call::{Arguments, Compiled};

/// A joint stencil in each precision, or else why some calls have none.
pub type Offer = Result<&'static [fn() -> Compiled], &'static str>;

pub(super) fn substitute_joints(
    mut units: Vec<Unit>,
    joints: &[Compiled],
    is_dropped: &dyn Fn(usize) -> bool,
) -> Vec<Unit> {
    // From the last call back, with the memory whose values later calls may read.
    let (mut done, mut live) = (Vec::new(), HashSet::new());
    while !units.is_empty() {
        let is_dead = |memory| is_dropped(memory) && !live.contains(&memory);
        let mut runs = Vec::from_iter(joints.iter().filter_map(|&one| Run::ending(&units, one)));
        // Of a joint's precisions, at most one is that of the calls. If none is, one says so for all.
        if runs.iter().any(Run::has_its_types) {
            runs.retain(Run::has_its_types);
        } else {
            runs.truncate(1);
        }
        let found = runs.iter().find_map(|run| {
            let (count, line) = (run.calls.len(), run.units[0].line);
            let calls = || format!("{count} calls from {} at line {line} on", run.units[0].name);
            let replaced = run.replace(&is_dead);
            report::note(|| match &replaced {
                Ok(_) => format!("{} ran as one stencil, with no work fields", calls()),
                Err(reason) => format!("{} did not run as one stencil, as {reason}", calls()),
            });
            Some((run.units.len(), replaced.ok()?))
        });
        let last = match found {
            Some((count, joint)) => {
                units.truncate(units.len() - count);
                joint
            }
            None => Vec::from_iter(units.pop()),
        };
        live.extend(last.iter().flat_map(|unit| &unit.touches).map(|touch| touch.memory));
        done.extend(last.into_iter().rev());
    }
    done.reverse();
    done
}

/// Whole calls of a joint's parts, one after the other.
struct Run<'a> {
    joint: Compiled,
    units: &'a [Unit],
    calls: Vec<(&'a Queued, &'static Part)>,
}

/// What the calls do with a slot.
struct Use {
    field: RawField,
    /// The domain of those that assign it.
    assigned: Option<Block>,
}

fn call_of(unit: &Unit) -> Option<&Arc<Queued>> {
    if let Work::Phase(phase) = &unit.work { Some(&phase.call) } else { None }
}

impl<'a> Run<'a> {
    fn ending(units: &'a [Unit], joint: Compiled) -> Option<Self> {
        let (mut calls, mut start) = (Vec::new(), units.len());
        for part in joint.table().parts.iter().rev() {
            let call = call_of(units[..start].last()?)?;
            let is_of_call = |unit: &&Unit| call_of(unit).is_some_and(|it| Arc::ptr_eq(it, call));
            let count = units[..start].iter().rev().take_while(is_of_call).count();
            let phases = call.plan.tilings.iter().filter(|tiling| !tiling.area.is_empty());
            if call.table.fingerprint != part.fingerprint || count != phases.count() {
                return None;
            }
            calls.insert(0, (&**call, part));
            start -= count;
        }
        Some(Self { joint, units: &units[start..], calls })
    }

    fn has_its_types(&self) -> bool {
        self.calls.iter().all(|(call, part)| call.compiled.generics == part.generics)
    }

    /// The units of the joint's call.
    fn replace(&self, is_dead: &dyn Fn(usize) -> bool) -> Result<Vec<Unit>, &'static str> {
        if !self.has_its_types() {
            return Err("the type of a constant or an alias was guessed wrong; \
                pass the value as a parameter, with its type written out");
        }
        if self.calls.iter().any(|(call, _)| call.table.is_contracted) {
            return Err("one has `fast_math`");
        }
        // One that cannot wait has a whole temporary, which its caller goes on with.
        if self.calls.iter().any(|(call, _)| call.can_fault() || call.plan.storage.shared_bytes > 0)
        {
            return Err("one can fault, or needs a whole temporary");
        }
        let uses = self.uses()?;
        let work = self.work_memory();
        if !work.iter().all(|&memory| is_dead(memory)) {
            return Err(
                "a work field is needed afterwards, or not yet dropped; give it an inner block",
            );
        }
        written_points(self.units, &|memory| work.contains(&memory))
            .map_err(|_| "some of a work field is read before it is written")?;

        let kept = || uses.iter().filter(|(slot, _)| matches!(slot, Slot::Kept(_)));
        let mut domains = kept().filter_map(|(_, kept)| kept.assigned);
        let domain = domains.next().filter(|first| domains.all(|other| other == *first));
        let domain = domain.ok_or("their results have different domains")?;
        let has_own_column = |(call, part): &(&Queued, &Part)| {
            part.sees_levels && call.plan.domain[Axis::K] != domain[Axis::K]
        };
        if self.calls.iter().any(has_own_column) {
            return Err("their columns differ");
        }
        self.call(&Vec::from_iter(kept().map(|(_, kept)| Some(kept.field))), &domain)
    }

    fn uses(&self) -> Result<BTreeMap<Slot, Use>, &'static str> {
        let mut uses = BTreeMap::new();
        for (call, part) in &self.calls {
            let declared = call.table.footprint.fields.values();
            for ((&slot, field), declared) in part.slots.iter().zip(&call.fields).zip(declared) {
                let field = field.ok_or("a field is not given")?;
                let known = uses.entry(slot).or_insert(Use { field, assigned: None });
                if (known.field.origin, known.field.layout) != (field.origin, field.layout) {
                    return Err("one name stood for different fields");
                }
                let domain = call.plan.domain;
                if declared.assigned && known.assigned.replace(domain).is_some_and(|d| d != domain)
                {
                    return Err("a field is assigned on different domains");
                }
            }
        }
        let shares =
            |one: &Use| uses.values().filter(|it| it.field.origin == one.field.origin).count() > 1;
        match uses.values().any(|one| one.assigned.is_some() && shares(one)) {
            true => Err("an assigned field has two names"),
            false => Ok(uses),
        }
    }

    /// That of each component of a work field that the calls touch.
    fn work_memory(&self) -> HashSet<usize> {
        let mut memory = HashSet::new();
        for unit in self.units {
            let Work::Phase(phase) = &unit.work else { continue };
            let parts = self.calls.iter().filter(|(call, _)| std::ptr::eq(*call, &*phase.call));
            for (call, part) in parts {
                let is_work = |buffer| {
                    let field = call.table.schedule.buffers[buffer].role.field();
                    field.is_some_and(|id| matches!(part.slots[id.0 as usize], Slot::Work(_)))
                };
                memory.extend(phase.fields.iter().filter(|it| is_work(it.0)).map(|it| it.1));
            }
        }
        memory
    }

    fn call(&self, fields: &[Option<RawField>], domain: &Block) -> Result<Vec<Unit>, &'static str> {
        let calls = || self.calls.iter().map(|(call, _)| *call);
        let scalars = Vec::from_iter(calls().flat_map(|call| &call.scalars).copied());
        let tables = Vec::from_iter(calls().flat_map(|call| &call.tables).copied());
        let axes = self.joint.table().footprint.axes;
        let ranges = axes.iter().map(|axis| domain[axis].start as isize..domain[axis].end as isize);
        let arguments = Arguments {
            domain: Some(&Vec::from_iter(ranges)),
            fields,
            scalars: &scalars,
            tables: &tables,
            message: |_, _| None,
            results: &mut [],
        };
        let plan = self.joint.plan(&arguments).map_err(|_| "their fields do not go together")?;
        if calls().any(|call| call.plan.lengths[..2] != plan.lengths[..2]) {
            return Err("their grids differ");
        }
        if plan.storage.shared_bytes > 0 {
            return Err("that would need a whole temporary");
        }
        // SAFETY: the tables are the queued calls' own copies.
        Ok(unsafe {
            Unit::of_call(self.joint, &plan, self.calls[0].0.isa, &arguments, self.units[0].line)
        })
    }
}
