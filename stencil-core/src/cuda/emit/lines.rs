//! The kernel of a reduction along I or J. It keeps the CPU's order, and so gives the CPU's bits.

use super::Emitter;
use super::memory::lower;
use super::point::{literal, value};
use crate::cuda::program::{Input, Launch, Shape};
use crate::cuda::stages::Stages;
use crate::geometry::Axis;
use crate::ids::StageId;
use crate::oir::Literal;
use crate::table::Work;

pub fn lines(all: &Stages, number: usize, id: StageId, axis: Axis) -> (Launch, String) {
    let (stage, (target, term)) = (&all.stages[id], all.kernels[id].stores[0]);
    let Work::Fold(op, _) = stage.work else { unreachable!("only a fold has lines") };
    let mut out = Emitter::new(all, None);
    out.space = stage.space;
    let (ty, along) = (all.stencil().buffers[target.buffer].ty, lower(axis));
    let (region, address) = (out.input(Input::Stage(id)), out.address(&target));
    let identity = literal(Literal::Identity(op), ty);
    let is_continued = stage.reads.contains(&target.access());
    let start = if is_continued {
        format!("is_line ? load({address}) : {ty}({identity})")
    } else {
        identity.clone()
    };
    let lanes = if axis == Axis::I { "LANES" } else { "1" };

    out.show(id);
    out.line(format!("const Point first = point_of(p.tiles.area, thread_number() / {lanes});"));
    out.line(format!(
        "const int i = first.i, j = first.j, k = first.k, lane = threadIdx.x % {lanes};"
    ));
    out.line(format!("const bool is_line = p.tiles.area.k.has(k) && {region}.has(i, j, k);"));
    out.line(format!("{ty} total = {start};"));
    let sum = if axis == Axis::I { "partial" } else { "total" };
    if axis == Axis::I {
        out.line(format!("{ty} partial = {identity};"));
    }
    out.block("if (is_line)", |out| {
        out.line("#pragma unroll 8");
        out.block(format!("for (int {along} = first.{along} + lane; {along} < {region}.hull.box.{along}.end; {along} += {lanes})"), |out| {
            out.values(&[term]);
            out.line(format!("{sum} = {op:?}({sum}, {});", value(term)));
        });
    });
    if axis == Axis::I {
        out.line(format!(
            "for (int n = 0; n < LANES; ++n) total = {op:?}(total, from_lane(partial, n));"
        ));
    }
    out.line(format!("if (is_line && lane == 0) *{address} = total;"));

    let (name, inputs, text) = out.finish(number);
    (Launch { name, shape: Shape::Lines(axis), sinks: vec![id], inputs, touched: Vec::new() }, text)
}
