//! The kernel of a reduction along I or J.
//!
//! Each line has `LANES` threads, which take its points in turn. Their results are combined in
//! ascending order: within each half of a warp, and then within the block.

use super::Emitter;
use super::memory::lower;
use super::point::{literal, value};
use crate::cuda::program::{HALF_WARP, Input, LINE_THREADS, Launch, Shape};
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
    let combine = |a: &str, b: &str| format!("{op:?}({a}, {b})");

    out.show(id);
    out.line(format!("constexpr int LANES = TILE_I{number};"));
    out.line("const Point first = point_of(p.tiles.area, thread_number() / LANES);");
    out.line("const int i = first.i, j = first.j, k = first.k, lane = threadIdx.x % LANES;");
    out.line(format!("const bool is_line = p.tiles.area.k.has(k) && {region}.has(i, j, k);"));
    out.line(format!("{ty} total = {identity};"));
    out.block("if (is_line)", |out| {
        out.line(format!("const int end = {region}.hull.box.{along}.end;"));
        out.line("#pragma unroll 8");
        out.block(
            format!("for (int {along} = first.{along} + lane; {along} < end; {along} += LANES)"),
            |out| {
                out.values(&[term]);
                out.line(format!("total = {};", combine("total", &value(term))));
            },
        );
    });
    out.block("if constexpr (LANES > 1)", |out| {
        out.line(format!("const {ty} own = total;"));
        out.line(format!("total = {identity};"));
        out.line(format!(
            "for (int n = 0; n < HALF_WARP; ++n) total = {};",
            combine("total", "from_lane(own, n)")
        ));
    });
    out.block("if constexpr (LANES > HALF_WARP)", |out| {
        out.line(format!("__shared__ {ty} halves[{}];", LINE_THREADS / HALF_WARP));
        out.line("if (lane % HALF_WARP == 0) halves[lane / HALF_WARP] = total;");
        out.line("__syncthreads();");
        out.line(format!(
            "for (int n = 1; n < LANES / HALF_WARP; ++n) total = {};",
            combine("total", "halves[n]")
        ));
    });
    let result = match stage.reads.contains(&target.access()) {
        true => combine(&format!("load({address})"), "total"),
        false => "total".into(),
    };
    out.line(format!("if (is_line && lane == 0) *({address}) = {result};"));

    let (name, inputs, text) = out.finish(number);
    (Launch { name, shape: Shape::Lines(axis), sinks: vec![id], inputs, touched: Vec::new() }, text)
}
