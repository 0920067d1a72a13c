//! Reading variables as fields.

use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::encoding::{decoded, text};
use super::{classic, with_variable};
use crate::files::{Cause, strided_field, with_file};
use crate::{Axes, Error, Field, Scalar};

/// An open NetCDF file, classic or NetCDF-4. See the [module](super) for an example.
#[derive(Debug)]
pub struct Reader {
    file: ::netcdf::File,
    path: PathBuf,
}

impl Reader {
    /// Opens a local file.
    ///
    /// # Errors
    /// If the file cannot be read, is cut off or is not NetCDF.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        with_file("read", path, || {
            classic::require_whole(File::open(path)?)?;
            // Canonical, since the library takes some relative paths for addresses.
            let file = ::netcdf::open(fs::canonicalize(path)?)
                .map_err(|error| format!("it is cut off, damaged or not NetCDF: {error}"))?;
            let path = path.to_owned();
            Ok(Self { file, path })
        })
    }

    /// The variable of this name in the root group.
    ///
    /// # Errors
    /// If there is none. The error lists those that there are.
    pub fn variable(&self, name: &str) -> Result<Variable<'_>, Error> {
        with_file("read", &self.path, || {
            let found = self.file.variables().find(|variable| variable.name() == name);
            let stored = found.ok_or_else(|| {
                format!("it has no variable `{name}`, only {:?}", self.variable_names())
            })?;
            Ok(Variable { stored, path: &self.path, chosen: Vec::new() })
        })
    }

    /// The names of the variables in the root group.
    pub fn variable_names(&self) -> Vec<String> {
        self.file.variables().map(|variable| variable.name()).collect()
    }

    /// An attribute of the file, as text.
    pub fn attribute(&self, name: &str) -> Option<String> {
        find_attribute(self.file.attributes(), name)
    }
}

/// A variable of a [`Reader`], or a part of one.
#[derive(Clone, Debug)]
pub struct Variable<'a> {
    stored: ::netcdf::Variable<'a>,
    path: &'a Path,
    chosen: Vec<(String, usize)>,
}

impl Variable<'_> {
    /// The name and length of each dimension, in the file's order.
    pub fn dimensions(&self) -> Vec<(String, usize)> {
        let all = self.stored.dimensions().iter();
        all.map(|dimension| (dimension.name(), dimension.len())).collect()
    }

    /// An attribute, such as `"units"`, as text.
    pub fn attribute(&self, name: &str) -> Option<String> {
        find_attribute(self.stored.attributes(), name)
    }

    /// The part with one index along a dimension: a time, a level or a member of an ensemble.
    #[must_use]
    pub fn at(mut self, dimension: &str, index: usize) -> Self {
        self.chosen.retain(|(name, _)| name != dimension);
        self.chosen.push((dimension.to_owned(), index));
        self
    }

    /// Reads the interior of a field, whose halo is zero. `dimensions` names the dimension of each
    /// of the field's axes. Any other must have length 1, or be chosen with [`at`](Self::at).
    ///
    /// Packed values are unpacked, missing values become NaN, and values are rounded to a
    /// floating-point `T`.
    ///
    /// # Errors
    /// If the dimensions do not match, if `T` cannot hold a value, or if the file is damaged.
    pub fn read<T: Scalar, A: Axes<Shape = [usize; N]>, const N: usize>(
        &self,
        dimensions: [&str; N],
        halo: [usize; N],
    ) -> Result<Field<T, A>, Error> {
        self.read_box(dimensions, self.shape(dimensions)?.map(|len| 0..len), halo)
    }

    /// That of the field that [`read`](Self::read) gives.
    pub(crate) fn shape<const N: usize>(&self, dimensions: [&str; N]) -> Result<[usize; N], Error> {
        self.named(|| {
            let (indices, ranges) = self.axes(dimensions)?;
            Ok(indices.map(|index| ranges[index].len()))
        })
    }

    /// As [`read`](Self::read), for a box of the field's positions.
    pub(crate) fn read_box<T: Scalar, A: Axes<Shape = [usize; N]>, const N: usize>(
        &self,
        dimensions: [&str; N],
        positions: [Range<usize>; N],
        halo: [usize; N],
    ) -> Result<Field<T, A>, Error> {
        self.named(|| {
            let (indices, mut ranges) = self.axes(dimensions)?;
            for (index, part) in indices.into_iter().zip(positions) {
                ranges[index] = ranges[index].start + part.start..ranges[index].start + part.end;
            }
            let values = decoded::<T>(&self.stored, &ranges)?;
            let stride = |index: usize| ranges[index + 1..].iter().map(Range::len).product();
            let shape = indices.map(|index| ranges[index].len());
            strided_field::<T, A>(&values, &indices.map(stride), shape, halo)
        })
    }

    /// The index of each axis's dimension, and the part of each dimension that is read.
    fn axes<const N: usize>(
        &self,
        dimensions: [&str; N],
    ) -> Result<([usize; N], Vec<Range<usize>>), Cause> {
        let (all, ranges) = (self.dimensions(), self.ranges()?);
        let mut indices = [0; N];
        for (axis, name) in dimensions.into_iter().enumerate() {
            if dimensions[..axis].contains(&name) {
                return Err(format!("the dimension `{name}` is named for two axes").into());
            }
            indices[axis] = self.index_of(name)?;
        }
        for (index, (name, len)) in all.iter().enumerate() {
            if ranges[index].len() != 1 && !indices.contains(&index) {
                return Err(format!(
                    "its dimension `{name}` of length {len} is none of {dimensions:?}; \
                         choose an index with `.at({name:?}, index)`"
                )
                .into());
            }
        }
        Ok((indices, ranges))
    }

    /// The values, the file's last dimension fastest: coordinates, times or a single number. They
    /// are decoded as by [`read`](Self::read).
    ///
    /// # Errors
    /// If they are not numbers, if [`at`](Self::at) chose what is not there, or if the file is
    /// damaged.
    pub fn values(&self) -> Result<Vec<f64>, Error> {
        self.named(|| decoded(&self.stored, &self.ranges()?))
    }

    fn ranges(&self) -> Result<Vec<Range<usize>>, Cause> {
        let mut ranges = Vec::from_iter(self.dimensions().iter().map(|&(_, len)| 0..len));
        for (name, index) in &self.chosen {
            let range = &mut ranges[self.index_of(name)?];
            if !range.contains(index) {
                let len = range.len();
                return Err(format!("`{name}` has length {len}, and no index {index}").into());
            }
            *range = *index..index + 1;
        }
        Ok(ranges)
    }

    fn index_of(&self, dimension: &str) -> Result<usize, Cause> {
        let names = Vec::from_iter(self.dimensions().into_iter().map(|(name, _)| name));
        let index = names.iter().position(|name| name == dimension);
        index.ok_or_else(|| format!("it has no dimension `{dimension}`, only {names:?}").into())
    }

    fn named<R>(&self, work: impl FnOnce() -> Result<R, Cause>) -> Result<R, Error> {
        with_file("read", self.path, || with_variable(&self.stored.name(), work))
    }
}

fn find_attribute<'a>(
    mut all: impl Iterator<Item = ::netcdf::Attribute<'a>>,
    name: &str,
) -> Option<String> {
    text(all.find(|attribute| attribute.name() == name)?.value().ok()?)
}
