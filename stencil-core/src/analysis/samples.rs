//! Typical calls, on which the compiler tries the walk that the run time makes on real ones.

use crate::demand::{Demand, Geometry};
use crate::geometry::{Axes, Axis, Block, Interval, PointSet};
use crate::ids::{FieldId, IdVec, StepId};
use crate::oir::{Statement, Stencil};
use crate::table::{Cond, Footprint, Shift, Switch};

/// Up to this many switches are tried in every combination.
const EXHAUSTIVE_SWITCHES: usize = 3;
/// Of more, this many are flipped singly.
const FLIPPED_SWITCHES: usize = 12;

/// The stencil on one typical call.
pub struct Sample {
    pub geometry: Geometry,
    pub points: IdVec<StepId, PointSet>,
    boundaries: IdVec<FieldId, Block>,
}

impl Sample {
    pub fn new(footprint: &Footprint, geometry: Geometry) -> Self {
        let demand = Demand::new(footprint, &geometry);
        let boundaries = demand.boundaries(footprint, &geometry);
        Self { geometry, points: demand.points, boundaries }
    }

    /// Whether a statement would, on these points, read only what the fields must hold anyway.
    pub fn has_halo_for(&self, stencil: &Stencil, statement: &Statement, points: &Block) -> bool {
        stencil.reads(statement).iter().all(|read| {
            let (buffer, domain) = (&stencil.buffers[read.buffer], &self.geometry.domain);
            let reach = read.access().reach(points, buffer.axes, domain, &Block::EMPTY);
            buffer.role.field().is_none_or(|field| self.boundaries[field].contains(&reach))
        })
    }
}

/// Geometries so roomy that opposite edges do not interact. The first has every switch on.
pub fn samples(footprint: &Footprint) -> Vec<Geometry> {
    let lengths = Axis::ALL.map(|axis| roomy_length(footprint, axis));
    let geometry = |switches| Geometry {
        domain: Block::from_fn(|axis| Interval::new(0, lengths[axis])),
        lengths,
        switches,
        shorter: footprint.fields.map(|_| Axes::NONE),
    };
    let mut samples: Vec<_> = settings(footprint).into_iter().map(geometry).collect();
    if footprint.staggered {
        let assigned = footprint.fields.iter().filter(|(_, field)| field.assigned);
        for (id, field) in assigned.take(FLIPPED_SWITCHES) {
            let mut sample = samples[0].clone();
            sample.shorter[id] = field.axes;
            samples.push(sample);
        }
    }
    samples
}

fn roomy_length(footprint: &Footprint, along: Axis) -> i64 {
    if !footprint.axes.has(along) {
        return 1;
    }
    let bounds = footprint.conds.formulas().values().filter_map(|cond| match *cond {
        Cond::AtLeast { axis, bound, .. } if axis == along => Some(bound.abs()),
        _ => None,
    });
    let reads = footprint.steps.values().flat_map(|step| &step.reads);
    let offsets = reads.filter_map(|read| match read.access.shift[along] {
        Shift::Fixed(by) => Some(i64::from(by).abs()),
        Shift::Column | Shift::Free => None,
    });
    2 * (bounds.max().unwrap_or(0) + offsets.max().unwrap_or(0)) + 4
}

fn settings(footprint: &Footprint) -> Vec<Vec<Switch>> {
    let switches: Vec<_> = footprint.conds.switches().collect();
    let such_that = |is_on: &dyn Fn(usize) -> bool| {
        (0..switches.len()).filter(|&n| is_on(n)).map(|n| switches[n]).collect()
    };
    if switches.len() <= EXHAUSTIVE_SWITCHES {
        let all = 0..1 << switches.len();
        return all.map(|off: usize| such_that(&|n| off >> n & 1 == 0)).collect();
    }
    let mut settings = vec![switches.clone(), Vec::new()];
    for flipped in 0..switches.len().min(FLIPPED_SWITCHES) {
        settings.extend([such_that(&|n| n != flipped), such_that(&|n| n == flipped)]);
    }
    settings
}
