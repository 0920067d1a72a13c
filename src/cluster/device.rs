//! Blocks on each process's GPU. What is sent is packed on the card, and staged through the host.

use std::any::Any;
use std::ptr;

use stencil_core::geometry::{Block, Interval};
use stencil_core::scalar::ScalarType;
use stencil_core::table::Table;
use stencil_cuda::Card;

use super::local::{HasProcessor, Local, Processor, Rows, Runner};
use crate::run::device::share::DeviceShare;
use crate::run::device::{Primitives, Strided};
use crate::run::share::{Accepted, Combine};
use crate::run::{Arguments, Compiled};
use crate::{Device, Error};

impl Local for Device {}

impl HasProcessor for Device {
    const PROCESSOR: &'static dyn Processor = &Device;
}

impl Processor for Device {
    fn allocate(&self, bytes: usize) -> Result<(*mut u8, Box<dyn Any>), Error> {
        on_card(|| {
            let mut queue = Card::queue_in_use()?;
            let memory = queue.allocate(bytes)?;
            // SAFETY: the memory is new, and this long.
            unsafe { queue.clear(memory.address(), bytes) }?;
            Ok((ptr::without_provenance_mut(memory.address() as usize), Box::new(memory) as _))
        })
    }

    unsafe fn read(&self, rows: &Rows, to: &mut [u8]) -> Result<(), Error> {
        on_card(|| {
            let (packing, mut queue) = (Packing::new(rows)?, Card::queue_in_use()?);
            let packed = packing.packed(queue.scratch(to.len())?);
            // SAFETY: the caller's promise, and the scratch memory has the rows' bytes.
            unsafe {
                packing.primitives.copy(&queue, &packing.points, packed, packing.rows, 1)?;
                queue.download(to.as_mut_ptr(), packed.origin, to.len())
            }
        })
    }

    unsafe fn write(&self, rows: &Rows, from: &[u8]) -> Result<(), Error> {
        on_card(|| {
            let (packing, mut queue) = (Packing::new(rows)?, Card::queue_in_use()?);
            let packed = packing.packed(queue.scratch(from.len())?);
            // SAFETY: the caller's promise, and the scratch memory has the rows' bytes.
            unsafe {
                queue.upload(packed.origin, from.as_ptr(), from.len())?;
                packing.primitives.copy(&queue, &packing.points, packing.rows, packed, 1)
            }
        })
    }

    fn table(&self, compiled: Compiled) -> &'static Table {
        DeviceShare::table(compiled)
    }

    fn prepare(
        &self,
        compiled: Compiled,
        arguments: &Arguments<'_>,
        accepted: &Accepted,
        _crowd: i64,
    ) -> Result<Box<dyn Runner>, Error> {
        Ok(Box::new(DeviceShare::new(compiled, arguments, accepted)?))
    }
}

impl Runner for DeviceShare {
    unsafe fn run(
        &self,
        compiled: Compiled,
        arguments: Arguments<'_>,
        combine: &mut Combine<'_>,
    ) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe { DeviceShare::run(self, compiled, arguments, combine) }
    }
}

fn on_card<R>(work: impl FnOnce() -> stencil_cuda::Result<R>) -> Result<R, Error> {
    work().map_err(Error::refusal)
}

/// Rows as a field of integers of their scalars' size.
struct Packing {
    primitives: &'static Primitives,
    points: Block,
    rows: Strided,
}

impl Packing {
    fn new(rows: &Rows) -> stencil_cuda::Result<Self> {
        let is_like = |ty: &ScalarType| ty.is_integer() && ty.size() == rows.scalar;
        let ty = ScalarType::ALL.into_iter().find(is_like).expect("each size has an integer type");
        let lengths = [rows.row_bytes / rows.scalar, rows.counts[0], rows.counts[1]];
        let [row, plane] = rows.pitches.map(|bytes| (bytes / rows.scalar) as i64);
        Ok(Self {
            primitives: Primitives::of(ty)?,
            points: Block(lengths.map(|length| Interval::new(0, length as i64))),
            rows: Strided {
                origin: rows.start.addr() as u64,
                strides: [1, row, plane],
                component_stride: 0,
            },
        })
    }

    fn packed(&self, origin: u64) -> Strided {
        let [row, rows, _] = self.points.0.map(Interval::len);
        Strided { origin, strides: [1, row, row * rows], component_stride: 0 }
    }
}
