//! NetCDF files of split fields. No process holds more of a field than its block and one slab.

use std::path::Path;
use std::rc::Rc;

use stencil_core::geometry::Block;
use stencil_core::scalar::Value;

use super::group::{FirstError, Group};
use super::handle::Handle;
use super::local::Local;
use super::transfer::pieces;
use super::{Decomposition, Split};
use crate::netcdf::{self, Slab, Slabs, Variable};
use crate::{Axes, Error, Field, FieldRef, Scalar};

/// The process that writes.
const ROOT: usize = 0;

/// A [`netcdf::Writer`] of split fields, with the `netcdf` feature. The file is the same for any
/// number of processes.
///
/// Process 0 writes it, and takes the others' blocks one slab at a time. All methods are
/// collective, and have the errors of their namesakes.
#[must_use = "the file appears only when `finish` is called"]
pub struct Writer {
    group: Rc<Group>,
    /// Only the root has one.
    file: Option<netcdf::Writer>,
}

/// The way in which a field is added to a file.
type Put<T> = fn(&mut netcdf::Writer, &str, Slabs<'_, T>, &[&str], &str) -> Result<(), Error>;

impl Writer {
    /// See [`netcdf::Writer::create`]. Only process 0's path counts.
    pub fn create<S: Local>(
        grid: &Decomposition<S>,
        path: impl AsRef<Path>,
    ) -> Result<Self, Error> {
        let (group, what) = (grid.group.clone(), "Writer::create");
        group.begin(what, ())?;
        let file = (group.network.rank == ROOT).then(|| netcdf::Writer::create(path));
        Ok(Self { file: group.network.conclude(what, file.transpose())?, group })
    }

    /// See [`netcdf::Writer::coordinate`].
    pub fn coordinate(&mut self, name: &str, values: &[f64], units: &str) -> Result<(), Error> {
        self.at_root("Writer::coordinate", |file| file.coordinate(name, values, units))
    }

    /// See [`netcdf::Writer::write`].
    pub fn write<T: Scalar, A: Axes<Shape = [usize; N]>, S: Local, const N: usize>(
        &mut self,
        name: &str,
        field: &FieldRef<T, A, Split<S>>,
        dimensions: [&str; N],
        units: &str,
    ) -> Result<(), Error> {
        self.put(("Writer::write", netcdf::Writer::write_slabs), name, field, &dimensions, units)
    }

    /// See [`netcdf::Writer::next_time`].
    pub fn next_time(&mut self, time: f64, units: &str) -> Result<(), Error> {
        self.at_root("Writer::next_time", |file| file.next_time(time, units))
    }

    /// See [`netcdf::Writer::record`].
    pub fn record<T: Scalar, A: Axes<Shape = [usize; N]>, S: Local, const N: usize>(
        &mut self,
        name: &str,
        field: &FieldRef<T, A, Split<S>>,
        dimensions: [&str; N],
        units: &str,
    ) -> Result<(), Error> {
        self.put(("Writer::record", netcdf::Writer::record_slabs), name, field, &dimensions, units)
    }

    /// See [`netcdf::Writer::attribute`].
    pub fn attribute(&mut self, name: &str, text: &str) -> Result<(), Error> {
        self.at_root("Writer::attribute", |file| file.attribute(name, text))
    }

    /// See [`netcdf::Writer::variable_attribute`].
    pub fn variable_attribute(
        &mut self,
        variable: &str,
        name: &str,
        text: &str,
    ) -> Result<(), Error> {
        self.at_root("Writer::variable_attribute", |file| {
            file.variable_attribute(variable, name, text)
        })
    }

    /// See [`netcdf::Writer::finish`]. When it returns, the file is complete for all processes.
    pub fn finish(self) -> Result<(), Error> {
        let what = "Writer::finish";
        self.group.begin(what, ())?;
        self.group.network.conclude(what, self.file.map_or(Ok(()), netcdf::Writer::finish))
    }

    fn at_root(
        &mut self,
        what: &str,
        work: impl FnOnce(&mut netcdf::Writer) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.group.begin(what, ())?;
        self.group.network.conclude(what, self.file.as_mut().map_or(Ok(()), work))
    }

    fn put<T: Scalar, A: Axes, S: Local>(
        &mut self,
        (what, put): (&str, Put<T>),
        name: &str,
        split: &FieldRef<T, A, Split<S>>,
        dimensions: &[&str],
        units: &str,
    ) -> Result<(), Error> {
        let (field, network) = (Handle::of(split), &self.group.network);
        if !Rc::ptr_eq(field.group(), &self.group) {
            let message = format!("{what}: the field for `{name}` is of another decomposition");
            return Err(self.group.refuse(Error::refusal(message)));
        }
        self.group.begin(what, (field, name))?;
        let (interior, mut unread) = (field.interior(), FirstError::default());
        let mut slabs = pieces(&field, &interior).filter_map(|(holder, slab)| -> Option<Slab<T>> {
            let mut bytes = Vec::new();
            if holder == network.rank {
                // SAFETY: the points are the process's own, and the field is borrowed.
                unread.note(unsafe { field.array().read(&slab, &mut bytes) });
            }
            match (holder, network.rank) {
                (ROOT, ROOT) => {}
                (_, ROOT) => {
                    bytes.resize(field.array().bytes(&slab), 0);
                    network.receive(holder, &mut bytes);
                }
                (_, rank) if rank == holder => {
                    network.send(ROOT, &bytes);
                    return None;
                }
                _ => return None,
            }
            let values = bytes
                .chunks_exact(size_of::<T>())
                .map(|bytes| Value::from_bytes(T::TYPE, bytes).get());
            Some((ranges::<A>(&slab).collect(), values.collect()))
        });
        let shape = split.shape();
        let written = self.file.as_mut().map_or(Ok(()), |file| {
            put(file, name, Slabs { shape: shape.as_ref(), slabs: &mut slabs }, dimensions, units)
        });
        // The others send their slabs here, and the root takes those that an error has left.
        slabs.for_each(drop);
        if let Err(error) = network.conclude(what, unread.outcome()) {
            self.file.iter_mut().for_each(netcdf::Writer::spoil);
            return Err(error);
        }
        network.conclude(what, written)
    }
}

fn ranges<A: Axes>(slab: &Block) -> impl Iterator<Item = std::ops::Range<usize>> {
    A::INDICES.iter().map(|&axis| slab.0[axis].start as usize..slab.0[axis].end as usize)
}

impl<S: Local> Decomposition<S> {
    /// As [`Variable::read`], with the `netcdf` feature. Each process has opened the file, and
    /// reads only its own block.
    ///
    /// # Errors
    /// As for [`Variable::read`], on any process.
    pub fn read<T: Scalar, A: Axes<Shape = [usize; N]>, const N: usize>(
        &self,
        variable: &Variable<'_>,
        dimensions: [&str; N],
        halo: [usize; N],
    ) -> Result<Field<T, A, Split<S>>, Error> {
        let shape = variable.shape(dimensions).map_err(|error| self.group.refuse(error))?;
        self.make("read", shape, halo, |field| {
            let interior = Handle::of(field).interior();
            field.set_own(&interior, |_, slab| {
                let ranges = Vec::from_iter(ranges::<A>(slab));
                variable.read_box(
                    dimensions,
                    std::array::from_fn(|axis| ranges[axis].clone()),
                    [0; N],
                )
            })
        })
    }
}
