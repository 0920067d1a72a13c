//! Loads and stores, wherever a buffer is kept.

use super::{Emitter, identifier, plus};
use crate::cuda::caches::{Cache, Fill, Stores};
use crate::cuda::program::{Input, NEAR};
use crate::cuda::tiled::Home;
use crate::geometry::Axis;
use crate::ids::BufferId;
use crate::oir::{Index, Place};

pub fn lower(axis: Axis) -> &'static str {
    ["i", "j", "k"][axis]
}

impl Emitter<'_> {
    pub fn load(&mut self, place: &Place) -> String {
        match (self.slot(place), self.home(place.buffer)) {
            (Some((slot, ..)), _) => slot,
            (None, Some(Home::Plane(..))) => format!("load(&{})", self.private(place)),
            (None, Some(Home::Register | Home::Window)) => self.private(place),
            (None, None) => {
                let address = self.address(place);
                self.load_global(place.buffer, &address)
            }
        }
    }

    pub fn load_global(&self, buffer: BufferId, address: &str) -> String {
        let is_written = match self.tiled {
            Some(tiled) => tiled.extents.written.contains(&buffer),
            None => false,
        };
        format!("{}({address})", if is_written { "load" } else { "load_constant" })
    }

    pub fn store(&mut self, place: &Place, value: &str) {
        if let Some((slot, mark, flushes)) = self.slot(place) {
            self.line(format!("{slot} = {value};"));
            mark.into_iter().for_each(|mark| self.line(format!("{mark} = true;")));
            if !flushes {
                return;
            }
        }
        let target = match self.home(place.buffer) {
            Some(_) => self.private(place),
            None => format!("*({})", self.address(place)),
        };
        let guard = match place.index[Axis::K] {
            Index::Offset(_) => String::new(),
            Index::At { position, .. } => {
                format!(
                    "if (Range{{0, {}.value}}.has(v{})) ",
                    self.input(Input::Length(Axis::K)),
                    position.0
                )
            }
        };
        self.line(format!("{guard}{target} = {value};"));
    }

    /// The name of a register or a plane.
    pub fn temporary(&self, buffer: BufferId) -> String {
        identifier("t", buffer.0, self.printer.name(buffer))
    }

    pub fn window(&self, number: usize, cache: &Cache) -> String {
        identifier("w", number as u32, self.printer.name(cache.buffer))
    }

    /// The present point's coordinate, which is 0 along an axis that it lacks.
    pub fn coordinate(&self, axis: Axis) -> &'static str {
        if self.space.has(axis) { lower(axis) } else { "0" }
    }

    pub fn global(&mut self, buffer: BufferId, position: [String; 3]) -> String {
        let axes = self.all.stencil().buffers[buffer].axes;
        let position: Vec<_> = axes.iter().map(|axis| position[axis].as_str()).collect();
        format!("{}.at({})", self.input(Input::Array(buffer)), position.join(", "))
    }

    pub fn address(&mut self, place: &Place) -> String {
        match place.offsets() {
            Some(offsets) => self.near(place.buffer, offsets),
            None => self.anywhere(place),
        }
    }

    /// The neighbours of a point share its address, and those of a row that row's.
    pub fn near(&mut self, buffer: BufferId, offsets: [i32; 3]) -> String {
        let is_near = offsets.iter().all(|by| (-NEAR..=NEAR).contains(by));
        let (far, offsets) = if is_near { ([0; 3], offsets) } else { (offsets, [0; 3]) };
        let point = Axis::ALL.map(|axis| plus(self.coordinate(axis), far[axis].into()));
        let mut address = self.global(buffer, point);
        let axes = self.all.stencil().buffers[buffer].axes;
        let offsets: Vec<_> = axes.iter().map(|axis| offsets[axis]).collect();
        let Some((&along, across)) = offsets.split_first() else { return address };
        if across.iter().any(|&by| by != 0) {
            let across: Vec<_> = across.iter().map(i32::to_string).collect();
            address +=
                &format!(" + {}.by({})", self.input(Input::Array(buffer)), across.join(", "));
        }
        plus(&address, along.into())
    }

    fn anywhere(&mut self, place: &Place) -> String {
        let position = Axis::ALL.map(|axis| match place.index[axis] {
            Index::Offset(by) => plus(self.coordinate(axis), by.into()),
            Index::At { position, .. } => {
                format!(
                    "{}.{}.confine(v{})",
                    self.input(Input::Limits(place.buffer)),
                    lower(axis),
                    position.0
                )
            }
        });
        self.global(place.buffer, position)
    }

    fn home(&self, buffer: BufferId) -> Option<Home> {
        self.tiled?.homes.get(&buffer).copied()
    }

    fn private(&self, place: &Place) -> String {
        let name = self.temporary(place.buffer);
        let Some(Home::Plane(offsets, plane)) = self.home(place.buffer) else { return name };
        let by = place.offsets().unwrap_or_default().map(i64::from);
        let [i, j] = [Axis::I, Axis::J].map(|axis| {
            plus(&format!("{0} - tile.{0}", lower(axis)), by[axis] - offsets[axis].start)
        });
        let level = match plane.levels {
            1 => "0".into(),
            levels => format!("({}) & {}", plus("k", by[Axis::K]), levels - 1),
        };
        format!("{name}[{level}][{j}][{i}]")
    }

    /// A place's register in a K cache, what marks it as assigned, and whether it is flushed.
    fn slot(&self, place: &Place) -> Option<(String, Option<String>, bool)> {
        let ((direction, caches), [i, j, k]) = (self.march.as_ref()?, place.offsets()?);
        let is_usable = !self.is_shared_out || self.home(place.buffer).is_some();
        let holds = |(_, cache): &(usize, &Cache)| {
            is_usable && cache.buffer == place.buffer && cache.column == [i, j]
        };
        let (number, cache) = caches.columns.iter().enumerate().find(holds)?;
        let slot = direction.sign() * (self.lead + i64::from(k)) - cache.window.start;
        let mark = (cache.fill == Fill::Late).then(|| format!("is_assigned{number}"));
        Some((
            format!("{}[{slot}]", self.window(number, cache)),
            mark,
            cache.stores == Stores::Flushed,
        ))
    }
}
