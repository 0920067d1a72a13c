//! Runs a joint stencil in place of the calls that the attribute has compiled it from.
//!
//! The attribute only guesses from names, so everything is checked here. Condition: the calls are
//! of the same stencils, with the same constants, on fields that are the same where their slots are.
//! The work fields were dropped, and no later call reads what is left in them. Each is read only
//! where it was written, and within the domain of the last call that assigned it. All calls that
//! assign a kept field have one domain, which is the joint's.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use stencil_core::geometry::{Axes, Axis, Block, PointSet};
use stencil_core::ids::Id;
use stencil_core::table::{Constant, Part, Slot};

use super::report;
use super::unit::{Queued, Unit, Work};
use super::work::add_written;
use crate::RawField;
use crate::run::call::{Arguments, Compiled};

/// A joint stencil in each precision and with each set of constants, or else why some calls have none.
pub type Offer = Result<&'static [fn() -> Compiled], &'static str>;

pub(super) fn substitute_joints(
    mut units: Vec<Unit>,
    joints: &[Compiled],
    is_dropped: &dyn Fn(usize) -> bool,
) -> Vec<Unit> {
    // From the last call back, with the memory whose values later calls may read.
    let (mut done, mut live, mut notes) = (Vec::new(), HashSet::new(), Vec::new());
    while !units.is_empty() {
        let is_dead = |memory| is_dropped(memory) && !live.contains(&memory);
        let mut runs = Vec::from_iter(joints.iter().filter_map(|&one| Run::ending(&units, one)));
        runs.sort_by_key(|run| Reverse((run.calls.len(), run.count_constants())));
        // Of a joint's precisions, at most one is that of the calls. If none is, one says so for all.
        if runs.iter().any(Run::has_its_types) {
            runs.retain(Run::has_its_types);
        } else {
            runs.truncate(1);
        }
        let mut obstacle = None;
        let found = runs.iter().find_map(|run| {
            let joint =
                run.replace(&is_dead).map_err(|why| *obstacle.get_or_insert((run, why))).ok()?;
            notes.extend(report::is_wanted().then(|| run.describe(None)));
            Some((run.units.len(), joint))
        });
        if let (None, Some((run, why))) = (&found, obstacle) {
            notes.extend(report::is_wanted().then(|| run.describe(Some(why))));
        }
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
    notes.into_iter().rev().for_each(|note| report::note(|| note));
    done.reverse();
    done
}

/// Whole calls of a joint's parts, one after the other.
struct Run<'a> {
    joint: Compiled,
    units: &'a [Unit],
    calls: Vec<Member<'a>>,
}

#[derive(Clone, Copy)]
struct Member<'a> {
    call: &'a Queued,
    part: &'static Part,
    units: &'a [Unit],
}

impl Member<'_> {
    fn has_its_constants(&self) -> bool {
        let given = |constant: &Constant| self.call.scalars[constant.scalar.index()].word();
        self.part.constants.iter().all(|constant| given(constant) == constant.word)
    }

    fn assigns(&self, slot: Slot) -> bool {
        let mut declared = self.part.slots.iter().zip(self.call.table.footprint.fields.values());
        declared.any(|(&own, field)| own == slot && field.assigned)
    }
}

/// What the calls do with a slot.
struct Use {
    field: RawField,
    /// The domain of the last that assigns it.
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
            let member = Member { call, part, units: &units[start - count..start] };
            if !member.has_its_constants() {
                return None;
            }
            calls.insert(0, member);
            start -= count;
        }
        Some(Self { joint, units: &units[start..], calls })
    }

    fn count_constants(&self) -> usize {
        self.calls.iter().map(|member| member.part.constants.len()).sum()
    }

    /// Each as `name = value`.
    fn constants(&self) -> Vec<String> {
        let mut constants = Vec::new();
        for Member { call, part, .. } in &self.calls {
            for Constant { scalar, name, .. } in &part.constants {
                constants.push(format!("`{name} = {:?}`", call.scalars[scalar.index()]));
            }
        }
        constants
    }

    fn describe(&self, obstacle: Option<&str>) -> String {
        let (Unit { name, line, .. }, constants) = (&self.units[0], self.constants().join(", "));
        let calls = format!("{} calls from {name} at line {line} on", self.calls.len());
        match (self.calls.len(), obstacle) {
            (1, None) => format!("{name} at line {line} ran with {constants} compiled in"),
            (1, Some(why)) => format!("{name} at line {line} ran as written, as {why}"),
            (_, Some(why)) => format!("{calls} did not run as one stencil, as {why}"),
            _ if constants.is_empty() => format!("{calls} ran as one stencil, with no work fields"),
            _ => format!(
                "{calls} ran as one stencil, with no work fields and {constants} compiled in"
            ),
        }
    }

    fn has_its_types(&self) -> bool {
        self.calls.iter().all(|Member { call, part, .. }| call.compiled.generics == part.generics)
    }

    /// The units of the joint's call.
    fn replace(&self, is_dead: &dyn Fn(usize) -> bool) -> Result<Vec<Unit>, &'static str> {
        if !self.has_its_types() {
            return Err("the type of a constant or an alias was guessed wrong; \
                pass the value as a parameter, with its type written out");
        }
        if self.calls.iter().any(|Member { call, .. }| call.table.is_contracted) {
            return Err("`fast_math` is on");
        }
        // One that cannot wait has a whole temporary, which its caller goes on with.
        if self
            .calls
            .iter()
            .any(|Member { call, .. }| call.can_fault() || call.plan.storage.shared_bytes > 0)
        {
            return Err("a call can fault, or needs a whole temporary");
        }
        let uses = self.uses()?;
        let work = self.work_memory();
        if !work.keys().all(|&memory| is_dead(memory)) {
            return Err(
                "a work field is needed afterwards, or not yet dropped; give it an inner block",
            );
        }
        self.require_reads_within_domains(&work)?;

        let kept = || uses.iter().filter(|(slot, _)| matches!(slot, Slot::Kept(_)));
        let mut domains = kept().filter_map(|(_, kept)| kept.assigned);
        let domain = domains.next().filter(|first| domains.all(|other| other == *first));
        let domain = domain.ok_or("their results have different domains")?;
        let has_own_column = |Member { call, part, .. }: &Member<'_>| {
            part.sees_levels && call.plan.domain[Axis::K] != domain[Axis::K]
        };
        if self.calls.iter().any(has_own_column) {
            return Err("their columns differ");
        }
        self.call(&Vec::from_iter(kept().map(|(_, kept)| Some(kept.field))), &domain)
    }

    fn uses(&self) -> Result<BTreeMap<Slot, Use>, &'static str> {
        let mut uses = BTreeMap::new();
        for Member { call, part, .. } in &self.calls {
            let declared = call.table.footprint.fields.values();
            for ((&slot, field), declared) in part.slots.iter().zip(&call.fields).zip(declared) {
                let field = field.ok_or("a field is not given")?;
                let known = uses.entry(slot).or_insert(Use { field, assigned: None });
                if (known.field.origin, known.field.layout) != (field.origin, field.layout) {
                    return Err("one name stood for different fields");
                }
                let domain = call.plan.domain;
                let earlier = if declared.assigned { known.assigned.replace(domain) } else { None };
                if matches!(slot, Slot::Kept(_)) && earlier.is_some_and(|other| other != domain) {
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
    fn work_memory(&self) -> HashMap<usize, (Slot, Axes)> {
        let mut work = HashMap::new();
        for Member { call, part, units } in &self.calls {
            for unit in *units {
                let Work::Phase(phase) = &unit.work else { continue };
                for &(id, memory) in &phase.fields {
                    let buffer = &call.table.schedule.buffers[id];
                    let slot = buffer.role.field().map(|field| part.slots[field.index()]);
                    if let Some(slot @ Slot::Work(_)) = slot {
                        work.insert(memory, (slot, buffer.axes));
                    }
                }
            }
        }
        work
    }

    /// The joint assigns a work field wherever it is needed, so what a call left alone beyond its
    /// domain must not be.
    fn require_reads_within_domains(
        &self,
        work: &HashMap<usize, (Slot, Axes)>,
    ) -> Result<(), &'static str> {
        let mut valid = HashMap::<usize, PointSet>::new();
        for member in &self.calls {
            for (memory, points) in &mut valid {
                let (slot, axes) = work[memory];
                if member.assigns(slot) {
                    *points = points.intersect(&member.call.plan.domain.project(axes).into());
                }
            }
            add_written(&mut valid, member.units, &|memory| work.contains_key(&memory)).map_err(
                |_| "some of a work field is read before it is written, or beyond the domain that it was last assigned on",
            )?;
        }
        Ok(())
    }

    fn call(&self, fields: &[Option<RawField>], domain: &Block) -> Result<Vec<Unit>, &'static str> {
        let calls = || self.calls.iter().map(|member| member.call);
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
            Unit::of_call(self.joint, &plan, self.calls[0].call.isa, &arguments, self.units[0].line)
        })
    }
}
