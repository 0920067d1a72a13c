//! The space in which a process keeps its blocks, and arrays in it.

use std::any::Any;
use std::ptr;

use stencil_core::geometry::{Axis, Block};
use stencil_core::table::Table;

use crate::field::Memory;
use crate::run::share::{Accepted, Combine, HostShare};
use crate::run::{Arguments, Compiled};
use crate::{Axes, Element, Error, FieldRef, Host, Space};

/// A space within one process, in which the blocks of split fields can be kept. This trait is
/// sealed.
#[expect(private_bounds, reason = "sealed")]
pub trait Local: Space + HasProcessor {}

pub(super) trait HasProcessor {
    const PROCESSOR: &'static dyn Processor;
}

/// What split fields need of a local space.
pub(super) trait Processor {
    /// Zeroed bytes that start on a cache line, and what keeps them alive.
    fn allocate(&self, bytes: usize) -> Result<(*mut u8, Box<dyn Any>), Error>;

    /// # Safety
    /// The rows are valid in this space, and `to` has their bytes.
    unsafe fn read(&self, rows: &Rows, to: &mut [u8]) -> Result<(), Error>;

    /// # Safety
    /// As for [`Self::read`], and nothing else uses the rows meanwhile.
    unsafe fn write(&self, rows: &Rows, from: &[u8]) -> Result<(), Error>;

    /// The stencil as this space runs it.
    fn table(&self, compiled: Compiled) -> &'static Table;

    /// See [`HostShare::new`].
    fn prepare(
        &self,
        compiled: Compiled,
        arguments: &Arguments<'_>,
        accepted: &Accepted,
        crowd: i64,
    ) -> Result<Box<dyn Runner>, Error>;
}

/// A share of a call, ready to run.
pub(super) trait Runner {
    /// # Safety
    /// As for [`HostShare::run`], in the processor's space.
    unsafe fn run(
        &self,
        compiled: Compiled,
        arguments: Arguments<'_>,
        combine: &mut Combine<'_>,
    ) -> Result<(), Error>;
}

/// A box of memory: planes of contiguous rows. It is not empty.
pub(super) struct Rows {
    pub(super) start: *mut u8,
    pub(super) row_bytes: usize,
    /// The bytes in a scalar.
    #[cfg(feature = "cuda")]
    pub(super) scalar: usize,
    /// The rows in a plane, and the planes.
    pub(super) counts: [usize; 2],
    /// The bytes from one row to the next, and from one plane to the next.
    pub(super) pitches: [usize; 2],
}

impl Rows {
    fn starts(&self) -> impl Iterator<Item = *mut u8> {
        let Self { start, counts: [rows, planes], pitches: [to_row, to_plane], .. } = *self;
        let offsets = (0..planes)
            .flat_map(move |plane| (0..rows).map(move |row| plane * to_plane + row * to_row));
        offsets.map(move |offset| start.wrapping_add(offset))
    }
}

/// Where the scalars of some field are. Its first axis is contiguous.
#[derive(Clone, Copy)]
pub(super) struct Array {
    pub(super) processor: &'static dyn Processor,
    /// The address of position (0, 0, 0), which need not be stored.
    pub(super) origin: *mut u8,
    /// In scalars; 0 along an axis that the field lacks.
    pub(super) strides: [isize; 3],
    pub(super) component_stride: isize,
    /// The bytes in a scalar.
    pub(super) scalar: usize,
}

impl Array {
    pub(super) fn of_host<T: Element, A: Axes>(field: &FieldRef<T, A>) -> Self {
        let raw = field.raw();
        Self {
            processor: Host::PROCESSOR,
            origin: raw.origin,
            strides: raw.layout.strides,
            component_stride: raw.layout.component_stride,
            scalar: size_of::<T::Scalar>(),
        }
    }

    /// The same memory, with this position and this component as the first.
    pub(super) fn moved(self, position: [i64; 3], component: usize) -> Self {
        let steps = (0..3).map(|axis| (position[axis] as isize).wrapping_mul(self.strides[axis]));
        let scalars = steps.fold(component as isize * self.component_stride, isize::wrapping_add);
        Self {
            origin: self.origin.wrapping_offset(scalars.wrapping_mul(self.scalar as isize)),
            ..self
        }
    }

    pub(super) fn bytes(&self, block: &Block) -> usize {
        block.len() as usize * self.scalar
    }

    fn rows(&self, block: &Block) -> Rows {
        let mut axes = Axis::ALL;
        axes.sort_by_key(|&axis| self.strides[axis] == 0);
        let [first, outer @ ..] = axes;
        Rows {
            start: self.moved(starts(block), 0).origin,
            row_bytes: block[first].len() as usize * self.scalar,
            #[cfg(feature = "cuda")]
            scalar: self.scalar,
            counts: outer.map(|axis| block[axis].len() as usize),
            pitches: outer.map(|axis| self.strides[axis] as usize * self.scalar),
        }
    }

    /// Appends the first component's scalars in a block, I fastest. Even after an error, `to` has
    /// grown by as many bytes.
    ///
    /// # Safety
    /// The array holds the block, and nothing writes it meanwhile.
    pub(super) unsafe fn read(&self, block: &Block, to: &mut Vec<u8>) -> Result<(), Error> {
        if block.is_empty() {
            return Ok(());
        }
        let start = to.len();
        to.resize(start + self.bytes(block), 0);
        // SAFETY: the caller's promise.
        unsafe { self.processor.read(&self.rows(block), &mut to[start..]) }
    }

    /// Takes from the start of `from` what [`Self::read`] gives.
    ///
    /// # Safety
    /// The array holds the block, nothing else uses it meanwhile, and the bytes are its scalars.
    pub(super) unsafe fn write(&self, block: &Block, from: &mut &[u8]) -> Result<(), Error> {
        if block.is_empty() {
            return Ok(());
        }
        let bytes = from.split_off(..self.bytes(block)).expect("both ends know a message's length");
        // SAFETY: the caller's promise.
        unsafe { self.processor.write(&self.rows(block), bytes) }
    }
}

pub(super) fn starts(block: &Block) -> [i64; 3] {
    block.0.map(|along| along.start)
}

pub(super) fn lengths(block: &Block) -> [usize; 3] {
    block.0.map(|along| along.len() as usize)
}

impl Local for Host {}

impl HasProcessor for Host {
    const PROCESSOR: &'static dyn Processor = &Host;
}

impl Processor for Host {
    fn allocate(&self, bytes: usize) -> Result<(*mut u8, Box<dyn Any>), Error> {
        let refusal = || Error::refusal(format!("there is no memory for a block of {bytes} bytes"));
        let memory = Memory::try_zeroed(bytes).ok_or_else(refusal)?;
        Ok((memory.as_ptr(), Box::new(memory)))
    }

    unsafe fn read(&self, rows: &Rows, to: &mut [u8]) -> Result<(), Error> {
        for (row, to) in rows.starts().zip(to.chunks_exact_mut(rows.row_bytes)) {
            // SAFETY: the caller's promise.
            unsafe { ptr::copy_nonoverlapping(row, to.as_mut_ptr(), to.len()) }
        }
        Ok(())
    }

    unsafe fn write(&self, rows: &Rows, from: &[u8]) -> Result<(), Error> {
        for (row, from) in rows.starts().zip(from.chunks_exact(rows.row_bytes)) {
            // SAFETY: the caller's promise.
            unsafe { ptr::copy_nonoverlapping(from.as_ptr(), row, from.len()) }
        }
        Ok(())
    }

    fn table(&self, compiled: Compiled) -> &'static Table {
        compiled.table()
    }

    fn prepare(
        &self,
        compiled: Compiled,
        arguments: &Arguments<'_>,
        accepted: &Accepted,
        crowd: i64,
    ) -> Result<Box<dyn Runner>, Error> {
        Ok(Box::new(HostShare::new(compiled, arguments, accepted, crowd)?))
    }
}

impl Runner for HostShare {
    unsafe fn run(
        &self,
        compiled: Compiled,
        arguments: Arguments<'_>,
        combine: &mut Combine<'_>,
    ) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe { HostShare::run(self, compiled, arguments, combine) }
    }
}
