//! Runs a pass.
//!
//! One axis of a group is cut into bands. Each unit keeps away from a band's edges by its lead and its lag, so
//! the bands are independent, and run in parallel. The wedges left between them run afterwards.
//! Half wedges are left at both ends too, so that there is as much for each thread.

use std::collections::HashMap;

use stencil_core::geometry::{Axis, Block, Interval};

use super::group::{Group, Member, ROW_GRAIN};
use super::pace::spread_prefetches;
use super::passes::Pass;
use super::report;
use super::unit::{Unit, Work, Worker};
use crate::Error;
use crate::run::Tuning;
use crate::run::ahead::Onward;
use crate::run::brake::Setting;
use crate::run::team::Team;
use crate::run::workspace::Workspace;

const BANDS_PER_THREAD: i64 = 2;
/// A thread gets a second band only if bands stay this many times as wide as their wedges.
const LENGTH_PER_WEDGE: i64 = 8;
/// Where there are no wedges, narrow bands cost nothing and even out the threads' work.
const FREE_BANDS_PER_THREAD: i64 = 16;

/// # Safety
/// The fields of the units are alive, and no other thread touches them.
pub(super) unsafe fn run(pass: Pass, tuning: &Tuning) -> Result<(), Error> {
    let (name, scratch_bytes) = match &pass {
        Pass::Alone(unit) => (unit.name, unit.scratch_bytes()),
        Pass::Tiled(Group { members, .. }) => {
            let bytes = members.iter().map(|member| member.unit.scratch_bytes());
            (members[0].unit.name, bytes.max().unwrap_or(0))
        }
    };
    let mut own = Workspace::take_for(name, scratch_bytes)?;
    let scratch = own.start();
    let onward = Onward::AsPlanned(Setting::OFF);
    let mut worker = Worker { lists: &mut own.lists, scratch, onward };
    // SAFETY: the caller's promise, and the scratch has the bytes of every unit.
    let outcome = unsafe {
        match pass {
            Pass::Alone(unit) => run_alone(&unit, &mut worker),
            Pass::Tiled(group) => {
                run_tiled(group, Team::new(tuning.threads, scratch_bytes), tuning, &mut worker)
            }
        }
    };
    own.give_back();
    outcome
}

/// # Safety
/// As for [`run`], and the worker has the unit's scratch bytes.
unsafe fn run_alone(unit: &Unit, worker: &mut Worker<'_>) -> Result<(), Error> {
    report::note(|| format!("{} at line {} ran by itself", unit.name, unit.line));
    // SAFETY: the caller's promise.
    unsafe {
        match &unit.work {
            Work::Phase(phase) => phase.call.with_job(worker.onward, |job| {
                job.run_phase(phase.number, &phase.buffers, worker.lists, worker.scratch)
            }),
            _ => unit.run(&Block::ALL, worker),
        }
    }
}

/// # Safety
/// As for [`run`]. The worker and the team have the scratch bytes of every unit.
unsafe fn run_tiled(
    mut group: Group,
    team: Team,
    tuning: &Tuning,
    own: &mut Worker<'_>,
) -> Result<(), Error> {
    let is_flat = group.shape.innermost() == Axis::J && group.tile[Axis::K] == 1;
    let onward = if is_flat { Onward::AlongJ(1) } else { Onward::NextLevel };
    limit_hints(&mut group.members);
    spread_prefetches(&mut group, tuning);
    report::note(|| describe(&group));
    let bands = Bands::new(&group, team.threads as i64);
    let rounds = if bands.has_wedges { &[false, true][..] } else { &[false] };
    rounds.iter().try_for_each(|&is_wedge| {
        team.share_out(bands.count, own.lists, own.scratch, |number, lists, scratch| {
            // The first band's thread takes the half wedges at both ends.
            let last = (is_wedge && number == 0).then_some(bands.count);
            std::iter::once(number).chain(last).try_for_each(|number| {
                let part = |member: &Member| bands.part(member, number, is_wedge);
                // SAFETY: the caller's promise; bands are independent, and so are wedges.
                unsafe { run_part(&group, part, &mut Worker { lists, scratch, onward }) }
            })
        })
    })
}

/// Only the first call that uses a field finds it outside the cache. Work on points fetches little.
fn limit_hints(members: &mut [Member]) {
    let (mut firsts, mut lasts) = (HashMap::new(), HashMap::new());
    for (number, Member { unit, .. }) in members.iter().enumerate() {
        for touch in &unit.touches {
            lasts.insert(touch.memory, number);
            if !matches!(unit.work, Work::Points(_)) {
                firsts.entry(touch.memory).or_insert(number);
            }
        }
    }
    for (number, member) in members.iter_mut().enumerate() {
        member.unit.limit_hints(
            &|memory| firsts.get(&memory).is_none_or(|&first| first == number),
            &|memory| lasts.get(&memory).is_none_or(|&last| last == number),
        );
    }
}

fn describe(group: &Group) -> String {
    let mut calls: Vec<_> =
        group.members.iter().map(|member| (member.unit.line, member.unit.name)).collect();
    calls.sort_unstable();
    calls.dedup();
    let calls: Vec<_> = calls.iter().map(|(line, name)| format!("{name} (line {line})")).collect();
    let cut = group.shape.splits.iter().filter(|&axis| group.tile[axis] < Interval::FAR);
    let tile: Vec<_> = cut.map(|axis| format!("{} along {axis}", group.tile[axis])).collect();
    let is_paced = group.members.iter().any(|member| member.pace.is_some());
    format!(
        "{} steps were tiled together, in tiles of {}{}: {}",
        group.members.len(),
        tile.join(" and "),
        if is_paced { ", and share their prefetches" } else { "" },
        calls.join(", ")
    )
}

struct Bands {
    axis: Axis,
    area: Interval,
    count: i64,
    has_wedges: bool,
}

impl Bands {
    fn new(group: &Group, threads: i64) -> Self {
        let shape = &group.shape;
        let along = |axis: Axis| {
            let area = group
                .members
                .iter()
                .fold(Interval::EMPTY, |hull, member| hull.hull(member.unit.area[axis]));
            let slope = shape.delay.lag[axis] + shape.delay.lead[axis];
            let per_thread = match slope {
                0 => FREE_BANDS_PER_THREAD,
                _ => (area.len() / (threads * slope * LENGTH_PER_WEDGE)).clamp(1, BANDS_PER_THREAD),
            };
            let wanted = per_thread * threads;
            // Narrower bands would let their wedges depend on each other.
            let most = area.len() / (slope + 1).max(if slope == 0 { group.tile[axis] } else { 0 });
            let count = if threads > 1 { wanted.min(most).max(1) } else { 1 };
            let count = if count > threads { count - count % threads } else { count };
            Self { axis, area, count, has_wedges: slope > 0 }
        };
        let candidates = shape.splits.iter().rev().map(along);
        let merit = |bands: &Self| {
            (bands.count.min(threads), bands.axis != shape.innermost(), bands.axis != Axis::I)
        };
        let only_one = Self { axis: Axis::I, area: Interval::ALL, count: 1, has_wedges: false };
        let useful = candidates.filter(|bands| {
            bands.count > 1 && (bands.axis != Axis::I || shape.splits == Axis::I.into())
        });
        useful.max_by_key(merit).unwrap_or(only_one)
    }

    /// A member's points in a band, or in the wedge before it.
    fn part(&self, member: &Member, number: i64, is_wedge: bool) -> Block {
        if self.count == 1 {
            return member.unit.area;
        }
        let edge = |number: i64| self.area.start + self.area.len() * number / self.count;
        let (lag, lead) = (member.delay.lag[self.axis], member.delay.lead[self.axis]);
        let along = match is_wedge {
            true => Interval::new(edge(number) - lag, edge(number) + lead),
            false => Interval::new(edge(number) + lead, edge(number + 1) - lag),
        };
        member.unit.area.intersect(&Block::ALL.with(self.axis, along))
    }
}

/// # Safety
/// As for `Unit::run`, for all of `part` together.
unsafe fn run_part(
    group: &Group,
    part: impl Fn(&Member) -> Block,
    worker: &mut Worker<'_>,
) -> Result<(), Error> {
    let (splits, onward) = (group.shape.splits, worker.onward);
    let shifted = |block: &Block, by: [i64; 3], sign: i64| {
        Block::from_fn(|axis| {
            if splits.has(axis) { block[axis].shift(sign * by[axis]) } else { Interval::ALL }
        })
    };
    let parts = group.members.iter().map(|member| (member, part(member)));
    let parts: Vec<_> = parts.filter(|(_, part)| !part.is_empty()).collect();
    let fronts = parts
        .iter()
        .fold(Block::EMPTY, |hull, (member, part)| hull.hull(&shifted(part, member.delay.lag, 1)));

    let fronts = fronts
        .with(Axis::I, Interval { start: fronts[Axis::I].start & -ROW_GRAIN, ..fronts[Axis::I] });
    let innermost = group.shape.innermost();
    let size =
        Axis::ALL.map(|axis| if splits.has(axis) { group.tile[axis] } else { Interval::ALL.len() });
    let mut lines = size;
    lines[innermost] = Interval::ALL.len();
    for tile in fronts.tiles(lines).flat_map(|line| line.tiles(size)) {
        for (member, part) in &parts {
            let tile = shifted(&tile, member.delay.lag, -1);
            let top = tile[Axis::J].start;
            worker.onward = member.pace.map_or(onward, |pace| Onward::Paced { top, pace });
            // SAFETY: the caller's promise; by the lags, all that these points depend on lies in
            // earlier tiles, or in an earlier member's share of this one.
            unsafe { member.unit.run(&tile.intersect(part), worker) }?;
        }
    }
    Ok(())
}
