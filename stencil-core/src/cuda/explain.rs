//! What a launch does, for people.

use std::collections::BTreeSet;

use super::caches::{Cache, Caches, Fill, Stores};
use super::extents::Obstacle;
use super::stages::Stages;
use super::tiled::{Home, Item, Tiled};
use crate::oir::Printer;

/// `obstacle` is why the launch takes no further stage.
pub fn describe(all: &Stages, name: &str, tiled: &Tiled, obstacle: Option<Obstacle>) -> String {
    let printer = Printer::new(all.stencil());
    let mut lines = vec![format!("launch {name}: blocks along [{}]", tiled.extents.axes)];
    for &id in tiled.uses.keys().filter(|&&id| all.stencil().buffers[id].role.is_temporary()) {
        let home = match tiled.homes.get(&id) {
            None => "global memory".into(),
            Some(Home::Register | Home::Window) => "registers".into(),
            Some(Home::Plane(_, plane)) => {
                let [along_i, along_j] = plane.margins;
                format!("shared memory, {} x (tile + {along_i}) x (tile + {along_j})", plane.levels)
            }
        };
        lines.push(format!("  {}: {home}", printer.name(id)));
    }
    marches(all, tiled, &printer, &tiled.body, &mut lines);
    lines.extend(obstacle.map(|reason| format!("  it ends here, as {reason}")));
    lines.join("\n") + "\n"
}

fn marches(
    all: &Stages,
    tiled: &Tiled,
    printer: &Printer<'_>,
    items: &[Item],
    lines: &mut Vec<String>,
) {
    for item in items {
        match item {
            Item::March(march) => {
                lines.push(format!("  march {}:", march.direction));
                let Caches { columns, prefetched } = Caches::new(all, tiled, march);
                let is_notable = |cache: &&Cache| {
                    cache.window.len() > 1 || !tiled.homes.contains_key(&cache.buffer)
                };
                lines
                    .extend(columns.iter().filter(is_notable).map(|cache| k_cache(printer, cache)));
                let prefetched: BTreeSet<_> =
                    prefetched.values().flatten().map(|read| read.0).collect();
                lines.extend(
                    prefetched.iter().map(|&id| format!("    {}: prefetched", printer.name(id))),
                );
            }
            Item::Repeat { body, .. } => marches(all, tiled, printer, body, lines),
            Item::Stage { .. } | Item::Barrier => {}
        }
    }
}

fn k_cache(printer: &Printer<'_>, cache: &Cache) -> String {
    let column = match cache.column {
        [0, 0] => String::new(),
        [i, j] => format!(" at I{i:+} J{j:+}"),
    };
    let fill = match cache.fill {
        Fill::Early => "filled",
        Fill::Late => "filled where it is not assigned",
        Fill::Never => "never filled",
    };
    let flush = match cache.stores {
        Stores::None => "",
        Stores::Kept => ", never flushed",
        Stores::Flushed => ", flushed",
    };
    format!(
        "    {}{column}: K cache of {}, {fill}{flush}",
        printer.name(cache.buffer),
        cache.window.len()
    )
}
