//! A stencil's call on split fields.

use std::rc::Rc;

use stencil_core::geometry::{Block, PointSet};
use stencil_core::ids::{FieldId, Id};
use stencil_core::table::{Reduction, Table};

use super::draft::{Draft, Key};
use super::ghosts::Exchange;
use super::group::Group;
use super::handle::{Handle, shifted};
use super::local::{Array, Processor, lengths};
use super::network::fingerprint;
use super::plan::Plan;
use super::share::{Setting, Share};
use crate::field::Layout;
use crate::run::{Arguments, Compiled, Tuning};
use crate::{Error, RawField};

/// The pairs of a stencil and a geometry that a decomposition remembers.
const MOST_PLANS: usize = 4096;
/// Processes compare their tables' lengths, and this many bytes of each.
const TABLE_BYTES_COMPARED: usize = 4096;

/// # Safety
/// As for `run::call`, and the fields are split, with blocks in the processor's space.
pub(super) unsafe fn call(
    processor: &'static dyn Processor,
    compiled: Compiled,
    arguments: Arguments<'_>,
) -> Result<(), Error> {
    // SAFETY: the caller's promise.
    let handle = |raw: &Option<RawField>| raw.as_ref().map(|raw| unsafe { Handle::from_raw(raw) });
    let fields = Vec::from_iter(arguments.fields.iter().map(handle));
    let group = fields.iter().flatten().next().expect("some field is not optional").group();
    let name = &compiled.table().footprint.name;
    let mut call = Call { name, group, processor, compiled, fields: &fields, arguments };
    group.require_idle(name)?;
    let plan = call.start()?;
    group.is_busy.set(true);
    // SAFETY: the caller's promise, and `start` has made the plan for this call and room for it.
    let outcome = unsafe { call.run(&plan) };
    group.is_busy.set(false);
    for component in &plan.components {
        let (field, everything) = (call.field(component.field), PointSet::from(Block::ALL));
        let changed = if outcome.is_ok() { &component.written } else { &everything };
        field.part.invalidate(field.window.component + component.number, changed);
    }
    outcome
}

struct Call<'a, 'b> {
    name: &'a str,
    group: &'a Rc<Group>,
    processor: &'static dyn Processor,
    compiled: Compiled,
    fields: &'a [Option<Handle<'a>>],
    arguments: Arguments<'b>,
}

enum Found {
    Plan(usize),
    Draft(Box<Draft>),
}

impl<'a> Call<'a, '_> {
    fn field(&self, id: FieldId) -> Handle<'a> {
        self.fields[id.index()].expect("a plan has only the fields that are given")
    }

    /// The plan, once all processes have accepted the same call and have room for its ghost cells.
    fn start(&self) -> Result<Rc<Plan>, Error> {
        let (network, plans) = (&self.group.network, &self.group.plans);
        match network.agree(self.name, self.find())? {
            Found::Plan(index) => plans.borrow_mut()[..=index].rotate_right(1),
            Found::Draft(draft) => {
                let plan = Rc::new(Plan::new(*draft, self.group));
                network.conclude(self.name, self.reserve(&plan))?;
                plans.borrow_mut().truncate(MOST_PLANS - 1);
                plans.borrow_mut().insert(0, plan);
            }
        }
        Ok(plans.borrow()[0].clone())
    }

    /// What this process would do, with the fingerprint of all that others must do alike.
    fn find(&self) -> Result<(u64, Found), Error> {
        let table = self.processor.table(self.compiled);
        self.require_one_group(table)?;
        let key = Key::new(table, self.compiled.generics, &self.arguments, self.fields);
        let plans = self.group.plans.borrow();
        let fits = |plan: &Rc<Plan>| std::ptr::eq(plan.draft.table, table) && plan.draft.key == key;
        let index = plans.iter().position(fits);
        let (geometry, found) = match index {
            Some(index) => {
                self.reserve(&plans[index])?;
                (plans[index].draft.fingerprint, Found::Plan(index))
            }
            None => {
                let draft = Draft::new(table, key, &self.arguments, self.group)?;
                (draft.fingerprint, Found::Draft(draft.into()))
            }
        };
        let tables = Vec::from_iter(self.arguments.tables.iter().map(|table| {
            // SAFETY: the call's tables are alive.
            let bytes = unsafe { table.as_bytes() };
            (bytes.len(), &bytes[..bytes.len().min(TABLE_BYTES_COMPARED)])
        }));
        Ok((fingerprint((geometry, index, self.fields, self.arguments.scalars, tables)), found))
    }

    fn require_one_group(&self, table: &Table) -> Result<(), Error> {
        let named = table.footprint.fields.values().zip(self.fields);
        let mut given = named.filter_map(|(field, handle)| Some((&field.name, handle.as_ref()?)));
        let first = given.next().map(|(name, _)| name);
        match first.zip(given.find(|(_, field)| !Rc::ptr_eq(field.group(), self.group))) {
            None => Ok(()),
            Some((first, (other, _))) => Err(Error::refusal(format!(
                "{}: `{first}` and `{other}` are of different decompositions",
                self.name
            ))),
        }
    }

    fn reserve(&self, plan: &Plan) -> Result<(), Error> {
        for ((id, declared), field) in plan.draft.table.footprint.fields.iter().zip(self.fields) {
            let Some(field) = field else { continue };
            field.part.reserve(&plan.reach[id]).map_err(|cause| {
                Error::refusal(format!(
                    "{}: `{}` needs more ghost cells, but {cause}",
                    self.name, declared.name
                ))
            })?;
        }
        Ok(())
    }

    /// The fields as a runner takes them: at their global positions, but held only in part.
    fn own_fields(&self, draft: &Draft) -> (Vec<Option<RawField>>, Setting) {
        let (mut raws, mut stored) = (Vec::new(), draft.accepted.stored.clone());
        for (id, field) in draft.shifts.ids().zip(self.fields) {
            raws.push(field.map(|field| {
                let held = shifted(&field.part.held(), draft.shifts[id].map(|by| -by));
                stored[id] = stored[id].intersect(&held);
                let Array { origin, strides, component_stride, .. } = field.array();
                let (shape, below, above) = (lengths(&stored[id]), [0; 3], [0; 3]);
                RawField::new(origin, Layout { shape, below, above, strides, component_stride })
            }));
        }
        let layouts = raws.iter().map(|raw| raw.map(|raw| raw.layout)).collect();
        let mut entries = draft.table.sites.values().filter_map(|site| site.entry);
        let has_entries = entries.all(|entry| self.arguments.has_entry(entry));
        (raws, Setting { layouts, stored, threads: rayon::current_num_threads(), has_entries })
    }

    /// # Safety
    /// The promise of [`call`] holds, and [`Self::start`] gave the plan.
    unsafe fn run(&mut self, plan: &Plan) -> Result<(), Error> {
        let mut exchange = Exchange::new(&self.group.network);
        for component in &plan.components {
            let field = self.field(component.field);
            // SAFETY: the parts have been made large enough.
            unsafe {
                exchange.add(
                    field.part,
                    field.window.component + component.number,
                    &component.reads,
                )
            };
        }
        let (early, late) = match &plan.overlap {
            Some(overlap) if exchange.receives() => (&overlap.interior[..], &overlap.rim[..]),
            _ => (&[][..], std::slice::from_ref(&plan.whole)),
        };

        let (Self { name, group, processor, compiled, .. }, draft) = (&*self, &plan.draft);
        let (name, network, processor, compiled) = (*name, &group.network, *processor, *compiled);
        network.count(|traffic| traffic.overlapped += u64::from(!early.is_empty()));
        let (fields, setting) = self.own_fields(draft);
        let crowd =
            network.neighbours.min(Tuning::SHARERS.div_ceil(setting.threads)) * early.len().max(1);
        let mut is_concluded = false;
        let mut combine = |reduction: &Reduction, origin, strides: [i64; 3]| {
            let Some(join) = plan.joins.iter().find(|join| join.last == reduction.last) else {
                return Ok(());
            };
            // A process that has failed skips this, and so meets it with its last agreement.
            network.conclude(name, Ok(())).inspect_err(|_| is_concluded = true)?;
            let ty = draft.table.schedule.buffers[reduction.target].ty.resolve(compiled.generics);
            // SAFETY: the share has assigned the target at the join's points, and waits for this.
            unsafe { join.combine(network, reduction.op, ty, origin, strides) }
        };
        let mut run = |share: &Share| {
            let Arguments { domain, scalars, tables, message, ref mut results, .. } =
                self.arguments;
            let arguments =
                Arguments { domain, fields: &fields, scalars, tables, message, results };
            let runner =
                share.runner(draft, processor, (compiled, &arguments), &setting, crowd as i64)?;
            // SAFETY: the caller's promise, and the fields hold the points that the setting says.
            unsafe { runner.run(compiled, arguments, &mut combine) }
        };
        let outcome = exchange.run(|progress| {
            early.iter().try_for_each(|share| {
                progress();
                run(share)
            })
        });
        let outcome = outcome.and_then(|()| late.iter().try_for_each(run));
        if is_concluded { outcome } else { network.conclude(name, outcome) }
    }
}
