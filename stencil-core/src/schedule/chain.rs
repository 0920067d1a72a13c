//! Makes one kernel of a march along J, so that a row of a temporary is used as it is computed.
//!
//! Pattern: all stages but the last only *feed* later ones, through rings of rows.
//! Condition: none can fault or tests its position, and the feeders read nothing that the last writes.
//! Rewrite: each stage is shifted by its lead, and shares a loop with those before it unless it reads
//! their newest row at a neighbour, or would wait too long for it. The kernel starts some rows early, to fill the rings.

use std::collections::{BTreeMap, HashMap};

use super::rows::RowMarch;
use super::{Kernel, Members};
use crate::analysis::{OVERLAPPED_CYCLES, latency};
use crate::compile::Options;
use crate::decisions::Mechanism;
use crate::geometry::{Axes, Axis, Block, Interval};
use crate::ids::{BufferId, CondId, IdVec, StageId};
use crate::oir::{Expr, Index, Place};
use crate::table::{Placement, Schedule, Shift, Work};
use crate::transform::Rewriter;

/// A stage that reaches further along I shares a loop only if its surplus points cost no more.
const MOST_MARGIN_COST: i64 = 64;

/// By their last stages.
pub type Chains = BTreeMap<StageId, Vec<Link>>;

/// One loop of a chain. Rows and points count from those of the last stage.
#[derive(Clone)]
pub struct Link {
    pub kernel: Kernel,
    /// Its first point lies at `start` from the row's, and its last at `end - 1` from the row's.
    pub extent: Interval,
    /// The first row at which it is needed.
    pub first_row: i64,
    /// Places that are needed only from a later row on. Until then, that row stands in.
    pub late: HashMap<Place, i64>,
    /// Its wider stages with their extents, which run alone on the points that it leaves out.
    pub margins: Vec<Link>,
}

/// A stage, shifted by its lead.
struct Member {
    link: Link,
    stage: StageId,
}

pub struct Chainer<'a> {
    pub rewriter: &'a mut Rewriter,
    pub kernels: &'a IdVec<StageId, Kernel>,
    pub members: &'a Members,
    pub options: &'a Options,
}

impl Chainer<'_> {
    pub fn chain_marches(mut self, marches: &[RowMarch], schedule: &mut Schedule) -> Chains {
        let mut chains = Chains::new();
        let users = Users::of(schedule);
        let masks: Vec<_> = self.rewriter.stencil.statements().iter().map(|one| one.mask).collect();
        let marches = marches.iter().map(RowMarch::leads_over_last);
        for march in marches.filter(|march| march.iter().any(|&(_, lead)| lead != 0)) {
            let last = march[march.len() - 1].0;
            let Some(subject) = schedule.stages[last].writes.last().map(|write| write.buffer)
            else {
                continue;
            };
            let extents = self
                .check(schedule, &march, &users, &masks)
                .and_then(|()| extents(schedule, &march));
            match extents {
                Err(reason) => self.rewriter.decisions.decline(Mechanism::Chain, subject, reason),
                Ok(extents) => {
                    let links = self.links(schedule, &march, &extents);
                    let reason = format!("{} loops became {}", march.len(), links.len());
                    self.rewriter.decisions.fire(Mechanism::Chain, subject, reason);
                    for (&(id, _), &extent) in march[..march.len() - 1].iter().zip(&extents) {
                        schedule.stages[id].feeds = Some((last, extent));
                    }
                    let stage = &mut schedule.stages[last];
                    stage.warm_up = links.iter().map(|link| -link.first_row).max().unwrap_or(0);
                    stage.joins = Axes::NONE;
                    chains.insert(last, links);
                }
            }
        }
        chains
    }

    fn check(
        &self,
        schedule: &Schedule,
        march: &[(StageId, i64)],
        users: &Users,
        masks: &[CondId],
    ) -> Result<(), &'static str> {
        let (stencil, last) = (&self.rewriter.stencil, march[march.len() - 1].0);
        let own_mask = self.members[last].last().map(|&number| masks[number]);
        let is_everywhere = |mask: CondId| {
            mask == CondId::TRUE
                || Some(mask) == own_mask && stencil.conds.axes(mask, |_| Axes::IJK) == Axes::K
        };
        for (number, &(id, _)) in march.iter().enumerate() {
            let (stage, kernel) = (&schedule.stages[id], &self.kernels[id]);
            let nodes = stencil.exprs.reachable(&kernel.roots());
            if stage.work != Work::Kernel
                || stage.space != schedule.stages[last].space
                || kernel.row != Some(Axis::I)
            {
                return Err("its loops are over different axes");
            }
            if !kernel.checks.is_empty()
                || !stage
                    .accesses()
                    .all(|access| access.shift.iter().all(|shift| matches!(shift, Shift::Fixed(_))))
            {
                return Err("a loop can fault");
            }
            let has_regions = nodes.iter().any(|&id| matches!(stencil.exprs[id], Expr::Test(_)));
            if has_regions
                || id != last && !self.members[id].iter().all(|&one| is_everywhere(masks[one]))
            {
                return Err("a loop has regions");
            }
            let is_later =
                |reader: &StageId| march[number + 1..].iter().any(|one| one.0 == *reader);
            let only_feeds = |buffer: BufferId| {
                let Placement::Private { windows: [_, Some(_), _] } = schedule.placements[buffer]
                else {
                    return false;
                };
                schedule.buffers[buffer].axes == stage.space
                    && users.writers[buffer].iter().all(|&writer| writer == id)
                    && users.readers[buffer].iter().all(is_later)
            };
            let is_output = |buffer| users.writers[buffer].contains(&last);
            let is_feeder = !stage.is_sink
                && stage
                    .writes
                    .iter()
                    .all(|write| write.moves_along().is_empty() && only_feeds(write.buffer))
                && !stage.reads.iter().any(|read| is_output(read.buffer));
            if id != last && !is_feeder {
                return Err("not all its loops only feed the last");
            }
        }
        Ok(())
    }

    fn links(
        &mut self,
        schedule: &Schedule,
        march: &[(StageId, i64)],
        extents: &[Block],
    ) -> Vec<Link> {
        let mut groups: Vec<Vec<Member>> = Vec::new();
        for (&(stage, lead), extent) in march.iter().zip(extents) {
            let kernel = shifted(self.rewriter, &self.kernels[stage], lead);
            let first_row = extent[Axis::J].start - lead;
            let link = Link {
                kernel,
                extent: extent[Axis::I],
                first_row,
                late: HashMap::new(),
                margins: Vec::new(),
            };
            let member = Member { link, stage };
            match groups.last_mut() {
                Some(group) if self.may_share(schedule, group, &member) => group.push(member),
                _ => groups.push(vec![member]),
            }
        }
        let rings = march[..march.len() - 1].iter().flat_map(|one| &schedule.stages[one.0].writes);
        let rings: Vec<_> = rings.map(|write| write.buffer).collect();
        groups.iter().map(|group| self.merge(group, &rings)).collect()
    }

    fn may_share(&self, schedule: &Schedule, group: &[Member], next: &Member) -> bool {
        let (stencil, own) = (&self.rewriter.stencil, &next.link);
        let loads = own.kernel.loads(stencil);
        // What it stores before its first row is overwritten, so it must not read that.
        let updates = own.kernel.stores.iter().any(|store| loads.contains(&store.0));
        let is_beside = |store: &Place, load: &Place| {
            store.buffer == load.buffer
                && store.index[Axis::J] == load.index[Axis::J]
                && store != load
        };
        let cost = |member: &Member| i64::from(schedule.stages[member.stage].cost);
        let fits = |member: &Member| {
            let Link { kernel, extent, .. } = &member.link;
            extent.contains(own.extent)
                && (extent.len() - own.extent.len()) * cost(member) <= MOST_MARGIN_COST
                && !kernel
                    .stores
                    .iter()
                    .any(|store| loads.iter().any(|load| is_beside(&store.0, load)))
        };
        !updates
            && group.iter().all(fits)
            && group.iter().chain([next]).map(cost).sum::<i64>()
                <= self.options.most_loop_cost.into()
            && !self.waits_too_long(group, next)
    }

    /// Whether a processor would overlap their points in two loops, but not in one.
    fn waits_too_long(&self, group: &[Member], next: &Member) -> bool {
        let apart = self.cycles(group).max(self.cycles([next]));
        (apart..self.cycles(group.iter().chain([next]))).contains(&OVERLAPPED_CYCLES)
    }

    /// Of the longest chain of operations in a loop that these share.
    fn cycles<'m>(&self, members: impl IntoIterator<Item = &'m Member>) -> u32 {
        let (exprs, mut stored) = (&self.rewriter.stencil.exprs, HashMap::new());
        for Member { link: Link { kernel, .. }, .. } in members {
            let mut ready = HashMap::new();
            for id in exprs.reachable(&kernel.roots()) {
                let start = match &exprs[id] {
                    Expr::Load(place) => stored.get(place).copied(),
                    expr => expr.operands().iter().map(|operand| ready[operand]).max(),
                };
                ready.insert(id, start.unwrap_or(0) + latency(&exprs[id]));
            }
            stored.extend(kernel.stores.iter().map(|(place, value)| (*place, ready[value])));
        }
        stored.into_values().max().unwrap_or(0)
    }

    fn merge(&mut self, group: &[Member], rings: &[BufferId]) -> Link {
        let links = || group.iter().map(|member| &member.link);
        let mut merged = Link {
            kernel: Kernel { row: Some(Axis::I), ..Kernel::default() },
            extent: group[group.len() - 1].link.extent,
            first_row: links().map(|link| link.first_row).min().unwrap_or(0),
            late: HashMap::new(),
            margins: Vec::new(),
        };
        for link in links() {
            let stores = link.kernel.stores.iter().map(|store| store.0);
            for place in link.kernel.loads(&self.rewriter.stencil).into_iter().chain(stores) {
                let first = merged.late.entry(place).or_insert(link.first_row);
                *first = link.first_row.min(*first);
            }
            let earlier = merged.kernel.stores.clone();
            for &(place, value) in &link.kernel.stores {
                let value = self.rewriter.rewrite(value, |_, expr| match expr {
                    Expr::Load(place) => {
                        earlier.iter().find(|one| one.0 == *place).map(|one| one.1)
                    }
                    _ => None,
                });
                merged.kernel.stores.push((place, value));
            }
            merged.margins.extend((link.extent != merged.extent).then(|| link.clone()));
        }
        merged
            .late
            .retain(|place, first| *first > merged.first_row && !rings.contains(&place.buffer));
        merged
    }
}

struct Users {
    readers: IdVec<BufferId, Vec<StageId>>,
    writers: IdVec<BufferId, Vec<StageId>>,
}

impl Users {
    fn of(schedule: &Schedule) -> Self {
        let [mut readers, mut writers] = [(); 2].map(|()| schedule.buffers.map(|_| Vec::new()));
        for (id, stage) in schedule.stages.iter() {
            stage.reads.iter().for_each(|read| readers[read.buffer].push(id));
            stage.writes.iter().for_each(|write| writers[write.buffer].push(id));
        }
        Self { readers, writers }
    }
}

/// For each stage, the offsets from the last one's points at which it is needed.
fn extents(schedule: &Schedule, march: &[(StageId, i64)]) -> Result<Vec<Block>, &'static str> {
    let (mut needed, mut extents) = (HashMap::<BufferId, Block>::new(), Vec::new());
    for &(id, lead) in march.iter().rev() {
        let (stage, own) =
            (&schedule.stages[id], if extents.is_empty() { Block::ZERO } else { Block::EMPTY });
        let reads = stage.writes.iter().filter_map(|write| needed.get(&write.buffer));
        let extent = reads.fold(own, |hull, read| hull.hull(read));
        if extent[Axis::K] != Interval::ZERO || extent[Axis::J].end != lead + 1 {
            return Err("a loop is needed at other levels or rows than it leads by");
        }
        for read in &stage.reads {
            let all = needed.entry(read.buffer).or_insert(Block::EMPTY);
            *all = all.hull(&extent.widen(&read.offsets()));
        }
        extents.push(extent);
    }
    extents.reverse();
    Ok(extents)
}

fn shifted(rewriter: &mut Rewriter, kernel: &Kernel, rows: i64) -> Kernel {
    let shift = |&(mut place, value): &(Place, _)| {
        if let Index::Offset(by) = &mut place.index[Axis::J] {
            *by += rows as i32;
        }
        (place, rewriter.shift(value, [0, rows as i32, 0]))
    };
    Kernel { stores: kernel.stores.iter().map(shift).collect(), ..kernel.clone() }
}
