//! The checks before a call, which every space makes alike.

use std::ops::Range;

use stencil_core::demand::{Demand, Geometry};
use stencil_core::geometry::{Axes, Axis, Block, Interval};
use stencil_core::ids::{FieldId, Id, IdVec};
use stencil_core::scalar::Value;
use stencil_core::table::{Footprint, Switch};

use crate::Error;
use crate::field::Layout;

/// A call that the contract allows. All its levels count from the domain's first.
pub(crate) struct Accepted {
    pub(crate) geometry: Geometry,
    pub(crate) demand: Demand,
    /// The level of the fields at which the domain starts.
    pub(crate) first_level: i64,
    /// The points that each field holds.
    pub(crate) stored: IdVec<FieldId, Block>,
}

pub(crate) fn accept(
    footprint: &Footprint,
    layouts: &[Option<Layout>],
    ranges: Option<&[Range<isize>]>,
    scalars: &[Value],
) -> Result<Accepted, Error> {
    let checker = Checker { footprint, layouts, has_ranges: ranges.is_some() };
    checker
        .accept(ranges, scalars)
        .map_err(|problem| Error::refusal(format!("{}: {problem}", footprint.name)))
}

struct Checker<'a> {
    footprint: &'a Footprint,
    layouts: &'a [Option<Layout>],
    has_ranges: bool,
}

impl Checker<'_> {
    fn accept(
        &self,
        ranges: Option<&[Range<isize>]>,
        scalars: &[Value],
    ) -> Result<Accepted, String> {
        let footprint = self.footprint;
        let mut lengths = [1; 3];
        for axis in footprint.axes.iter() {
            lengths[axis] = self.grid(axis)?;
        }
        let grid = Block::from_fn(|axis| Interval::new(0, lengths[axis]));
        let domain = ranges.map_or(Ok(grid), |ranges| self.domain(ranges))?;
        let shorter = footprint.fields.iter().map(|(id, field)| {
            Axes::such_that(|axis| {
                field.assigned && self.size(id, axis).is_some_and(|size| size < lengths[axis])
            })
        });
        let (shorter, first_level) = (shorter.collect(), domain[Axis::K].start);
        lengths[Axis::K] = domain[Axis::K].len();
        let is_on = |switch: &Switch| match *switch {
            Switch::Present(field) => self.layouts[field.index()].is_some(),
            Switch::Constant(scalar) => scalars[scalar.index()].get(),
        };
        let geometry = Geometry {
            domain: domain.with(Axis::K, Interval::new(0, lengths[Axis::K])),
            lengths,
            switches: footprint.conds.switches().filter(is_on).collect(),
            shorter,
        };
        let stored: IdVec<_, _> =
            footprint.fields.ids().map(|id| self.stored(id, first_level)).collect();

        for (id, _) in
            footprint.fields.iter().filter(|(_, field)| field.assigned && !domain.is_empty())
        {
            let mut assigned = geometry.domain;
            geometry.shorter[id].iter().for_each(|axis| assigned[axis].end -= 1);
            self.check_holds(id, &assigned, &stored[id], first_level)?;
        }
        let demand = Demand::new(footprint, &geometry);
        self.check_levels(&demand, &geometry)?;
        for (id, needed) in demand.boundaries(footprint, &geometry).iter() {
            self.check_holds(id, needed, &stored[id], first_level)?;
        }
        Ok(Accepted { geometry, demand, first_level, stored })
    }

    fn name(&self, field: FieldId) -> &str {
        &self.footprint.fields[field].name
    }

    /// The interior of a field that is given and has the axis.
    fn size(&self, field: FieldId, axis: Axis) -> Option<i64> {
        let layout = self.layouts[field.index()].as_ref()?;
        self.footprint.fields[field].axes.has(axis).then_some(layout.shape[axis] as i64)
    }

    fn grid(&self, axis: Axis) -> Result<i64, String> {
        let fields = &self.footprint.fields;
        let sizes = || fields.ids().filter_map(|id| Some((self.size(id, axis)?, id)));
        let is_free = |id: FieldId| fields[id].free.has(axis) && !fields[id].assigned;
        let largest_assigned =
            sizes().filter(|&(_, id)| fields[id].assigned).rev().max_by_key(|&(size, _)| size);
        let smallest = || sizes().min_by_key(|&(size, id)| (is_free(id), size));
        let Some((grid, model)) = largest_assigned.or_else(smallest) else { return Ok(1) };

        for (size, id) in
            sizes().filter(|&(_, id)| fields[id].assigned || !(self.has_ranges || is_free(id)))
        {
            let (slack, rule) = match (fields[id].assigned, self.footprint.staggered) {
                (true, false) => {
                    (0, "assigned fields must agree, unless the stencil is `staggered`")
                }
                (true, true) => (1, "staggered fields may differ by one point"),
                (false, _) => (
                    1,
                    "a field that is read may differ from the grid by one point, or by more under `on`",
                ),
            };
            if (size - grid).abs() > slack {
                let (name, model) = (self.name(id), self.name(model));
                return Err(format!(
                    "`{name}` has {size} points along {axis}, and `{model}` has {grid}; {rule}"
                ));
            }
        }
        Ok(grid)
    }

    fn domain(&self, ranges: &[Range<isize>]) -> Result<Block, String> {
        let axes = self.footprint.axes;
        if ranges.len() != axes.iter().count() {
            return Err(format!(
                "`on` has {} ranges, and needs one for each of the axes {axes}",
                ranges.len()
            ));
        }
        let mut domain = Block::ZERO;
        for (axis, range) in axes.iter().zip(ranges) {
            if range.start > range.end {
                return Err(format!("the range {range:?} along {axis} is reversed"));
            }
            let within =
                |end: isize| (end as i64).clamp(i64::from(i32::MIN) - 1, i64::from(i32::MAX) + 1);
            domain[axis] = Interval::new(within(range.start), within(range.end));
        }
        let positions = Interval::new(i32::MIN.into(), i32::MAX.into());
        let is_too_far = |axis: Axis| {
            !positions.contains(domain[axis])
                || domain[axis].is_empty()
                || domain[axis].len() > positions.end
        };
        match axes.iter().zip(ranges).find(|&(axis, _)| is_too_far(axis)) {
            Some((axis, range)) if !ranges.iter().any(Range::is_empty) => Err(format!(
                "the range {range:?} along {axis} goes beyond `i32`, and so beyond every field"
            )),
            _ => Ok(domain),
        }
    }

    fn stored(&self, field: FieldId, first_level: i64) -> Block {
        let Some(layout) = &self.layouts[field.index()] else { return Block::EMPTY };
        let has_levels = self.footprint.fields[field].axes.has(Axis::K);
        Block::from_fn(|axis| {
            let stored = Interval::new(
                -(layout.below[axis] as i64),
                (layout.shape[axis] + layout.above[axis]) as i64,
            );
            stored.shift(if axis == Axis::K && has_levels { -first_level } else { 0 })
        })
    }

    fn check_holds(
        &self,
        field: FieldId,
        needed: &Block,
        stored: &Block,
        first_level: i64,
    ) -> Result<(), String> {
        let mut axes = self.footprint.fields[field].axes.iter();
        let Some(axis) = axes.find(|&axis| !stored[axis].contains(needed[axis])) else {
            return Ok(());
        };
        let Some(size) = self.size(field, axis) else { return Ok(()) };
        let shift = if axis == Axis::K { first_level } else { 0 };
        let (needed, stored) = (needed[axis].shift(shift), stored[axis].shift(shift));
        let (name, halo) = (self.name(field), (-needed.start).max(needed.end - size));
        Err(format!(
            "`{name}` needs the positions {needed} along {axis}, and holds only {stored}; \
             give it a halo of {halo} there, or shrink the domain with `on`"
        ))
    }

    fn check_levels(&self, demand: &Demand, geometry: &Geometry) -> Result<(), String> {
        let name = |buffer| &self.footprint.buffers[buffer].name;
        if let Some(unassigned) = demand.unassigned {
            let first = |axis: Axis| unassigned.points[axis].start;
            let axes = self.footprint.buffers[unassigned.buffer].axes.iter();
            let point: Vec<_> = axes
                .map(|axis| format!(" {axis} = {} of {}", first(axis), geometry.lengths[axis]))
                .collect();
            return Err(format!(
                "`{}` would be read before it is assigned, at{}; the domain is too short for the stencil's ranges",
                name(unassigned.buffer),
                point.join(",")
            ));
        }
        match demand.stray_store(self.footprint, &geometry.domain) {
            Some((_, target)) => Err(format!(
                "`{}` would be assigned outside the domain, which has too few levels along K: {}",
                name(target),
                geometry.lengths[Axis::K]
            )),
            None => Ok(()),
        }
    }
}
