//! Writing fields as variables.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use ::netcdf::{FileMut, NcTypeDescriptor};
use stencil_core::scalar::{Ops, ScalarType};

use super::{require_name, with_variable};
use crate::files::replacement::Replacement;
use crate::files::{Cause, with_file};
use crate::{Axes, Error, FieldRef, Scalar};

const TIME: &str = "time";

/// The values in a box of a variable, the first axis fastest, after its range along each axis.
pub(crate) type Slab<T> = (Vec<Range<usize>>, Vec<T>);

/// A variable's values in boxes, so that no more than one need be in memory.
pub(crate) struct Slabs<'a, T> {
    pub(crate) shape: &'a [usize],
    pub(crate) slabs: &'a mut dyn Iterator<Item = Slab<T>>,
}

fn whole<T>(shape: &[usize], values: Vec<T>) -> impl Iterator<Item = Slab<T>> {
    std::iter::once((shape.iter().map(|&len| 0..len).collect(), values))
}

/// A new NetCDF-4 file. See the [module](super) for an example.
///
/// It takes its path only in [`finish`](Self::finish). Until then, and if the writer is dropped or
/// fails, an older file there stays whole. A call that is refused for its arguments changes
/// nothing.
#[derive(Debug)]
#[must_use = "the file appears only when `finish` is called"]
pub struct Writer {
    // Closed before its draft is removed.
    file: FileMut,
    replacement: Replacement,
    path: PathBuf,
    variables: HashMap<String, Definition>,
    /// The number of times so far.
    times: usize,
    recorded_now: HashSet<String>,
    is_spoilt: bool,
}

#[derive(Clone, Debug, PartialEq)]
struct Definition {
    ty: ScalarType,
    /// In the file's order, without the time.
    dimensions: Vec<(String, usize)>,
    units: String,
    has_time: bool,
}

impl Writer {
    /// Starts a file.
    ///
    /// # Errors
    /// If no file can be made in the path's folder.
    pub fn create(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        with_file("write", path, || {
            let replacement = Replacement::of(path)?;
            Ok(Self {
                file: ::netcdf::create(replacement.draft().path())?,
                replacement,
                path: path.to_owned(),
                variables: HashMap::new(),
                times: 0,
                recorded_now: HashSet::new(),
                is_spoilt: false,
            })
        })
    }

    /// Writes the positions along the dimension `name`.
    ///
    /// # Errors
    /// As for [`write`](Self::write).
    pub fn coordinate(&mut self, name: &str, values: &[f64], units: &str) -> Result<(), Error> {
        let definition = Definition::new::<f64>(&[name], &[values.len()], units, false);
        self.put(name, definition, &mut whole(&[values.len()], values.to_vec()), None)
    }

    /// Writes the interior of a field that does not change with time. `dimensions` names the
    /// dimension of each of its axes; the file has them in reverse, as in `(z, y, x)`.
    ///
    /// # Errors
    /// If the name is taken or not allowed, a dimension already has another length, the field is
    /// empty, or the file cannot be written.
    pub fn write<T: Scalar, A: Axes<Shape = [usize; N]>, const N: usize>(
        &mut self,
        name: &str,
        field: &FieldRef<T, A>,
        dimensions: [&str; N],
        units: &str,
    ) -> Result<(), Error> {
        let shape = &field.shape();
        self.write_slabs(
            name,
            Slabs { shape, slabs: &mut whole(shape, field.to_vec()) },
            &dimensions,
            units,
        )
    }

    pub(crate) fn write_slabs<T: Scalar>(
        &mut self,
        name: &str,
        Slabs { shape, slabs }: Slabs<'_, T>,
        dimensions: &[&str],
        units: &str,
    ) -> Result<(), Error> {
        self.put(name, Definition::new::<T>(dimensions, shape, units, false), slabs, None)
    }

    /// Adds a time to the unlimited dimension `time`, for the [`record`](Self::record)s that
    /// follow. `units` may be `"s"`, say, or `"hours since 2000-01-01"`.
    ///
    /// # Errors
    /// If the units differ from those of earlier times, or the file cannot be written.
    pub fn next_time(&mut self, time: f64, units: &str) -> Result<(), Error> {
        let definition = Definition::new::<f64>(&[], &[], units, true);
        self.put(TIME, definition, &mut whole(&[], vec![time]), Some(self.times))?;
        self.times += 1;
        self.recorded_now.clear();
        Ok(())
    }

    /// As [`write`](Self::write), at the latest time. At a time for which a variable is not
    /// recorded, it has NaN, or NetCDF's default fill value if it is of integers.
    ///
    /// # Errors
    /// As for [`write`](Self::write); and before the first [`next_time`](Self::next_time), the
    /// second time for one time, and if the type, dimensions or units are not as before.
    pub fn record<T: Scalar, A: Axes<Shape = [usize; N]>, const N: usize>(
        &mut self,
        name: &str,
        field: &FieldRef<T, A>,
        dimensions: [&str; N],
        units: &str,
    ) -> Result<(), Error> {
        let shape = &field.shape();
        self.record_slabs(
            name,
            Slabs { shape, slabs: &mut whole(shape, field.to_vec()) },
            &dimensions,
            units,
        )
    }

    pub(crate) fn record_slabs<T: Scalar>(
        &mut self,
        name: &str,
        Slabs { shape, slabs }: Slabs<'_, T>,
        dimensions: &[&str],
        units: &str,
    ) -> Result<(), Error> {
        with_file("write", &self.path, || {
            with_variable(name, || match self.times {
                0 => Err("it has no time; call `next_time` first".into()),
                _ if self.recorded_now.contains(name) => {
                    Err("it is already recorded at this time; call `next_time` first".into())
                }
                _ => Ok(()),
            })
        })?;
        let definition = Definition::new::<T>(dimensions, shape, units, true);
        self.put(name, definition, slabs, Some(self.times - 1))?;
        self.recorded_now.insert(name.to_owned());
        Ok(())
    }

    /// Sets an attribute of the file, such as `"title"`.
    ///
    /// # Errors
    /// If the name is not allowed.
    pub fn attribute(&mut self, name: &str, text: &str) -> Result<(), Error> {
        with_file("write", &self.path, || {
            require_name(name)?;
            self.file.add_attribute(name, text)?;
            Ok(())
        })
    }

    /// Sets an attribute of a variable, such as `"long_name"`.
    ///
    /// # Errors
    /// If the variable has not been written, or the name is not allowed.
    pub fn variable_attribute(
        &mut self,
        variable: &str,
        name: &str,
        text: &str,
    ) -> Result<(), Error> {
        with_file("write", &self.path, || {
            with_variable(variable, || {
                require_name(variable)?;
                require_name(name)?;
                let mut stored =
                    self.file.variable_mut(variable).ok_or("it has not been written")?;
                stored.put_attribute(name, text)?;
                Ok(())
            })
        })
    }

    /// Completes the file and gives it its path.
    ///
    /// # Errors
    /// If the file cannot be written, now or in an earlier call.
    pub fn finish(self) -> Result<(), Error> {
        with_file("write", &self.path, || {
            if self.is_spoilt {
                return Err("an earlier write failed".into());
            }
            self.file.close()?;
            Ok(self.replacement.commit()?)
        })
    }

    /// Keeps the file from ever appearing, as some of its values are wrong.
    #[cfg(feature = "mpi")]
    pub(crate) fn spoil(&mut self) {
        self.is_spoilt = true;
    }

    fn put<T: Scalar>(
        &mut self,
        name: &str,
        definition: Definition,
        slabs: &mut dyn Iterator<Item = Slab<T>>,
        time: Option<usize>,
    ) -> Result<(), Error> {
        with_file("write", &self.path.clone(), || {
            with_variable(name, || {
                self.check(name, &definition)?;
                let store = match T::TYPE {
                    ScalarType::F32 => Self::store::<f32, T>,
                    ScalarType::F64 => Self::store::<f64, T>,
                    ScalarType::I8 | ScalarType::Bool => Self::store::<i8, T>,
                    ScalarType::I16 => Self::store::<i16, T>,
                    ScalarType::I32 => Self::store::<i32, T>,
                    ScalarType::I64 => Self::store::<i64, T>,
                    ScalarType::U8 => Self::store::<u8, T>,
                };
                store(self, name, &definition, slabs, time)
                    .inspect_err(|_| self.is_spoilt = true)?;
                self.variables.insert(name.to_owned(), definition);
                Ok(())
            })
        })
    }

    fn check(&self, name: &str, definition: &Definition) -> Result<(), Cause> {
        require_name(name)?;
        match self.variables.get(name) {
            Some(old) if !(old.has_time && definition.has_time) => {
                return Err("it is already written".into());
            }
            Some(old) if old != definition => {
                return Err(format!("it was {old}, but is now {definition}").into());
            }
            _ => {}
        }
        for (index, (dimension, len)) in definition.dimensions.iter().enumerate() {
            require_name(dimension)?;
            let is_repeated =
                definition.dimensions[..index].iter().any(|(other, _)| other == dimension);
            let cause = match self.file.dimension_len(dimension) {
                _ if dimension == TIME => "belongs to `next_time`".to_owned(),
                _ if is_repeated => "is named for two axes".to_owned(),
                _ if *len == 0 => "is empty".to_owned(),
                Some(old) if old != *len => format!("has length {old} in the file, but {len} here"),
                _ => continue,
            };
            return Err(format!("the dimension `{dimension}` {cause}").into());
        }
        Ok(())
    }

    fn store<Stored: NcTypeDescriptor + Ops, T: Scalar>(
        &mut self,
        name: &str,
        definition: &Definition,
        slabs: &mut dyn Iterator<Item = Slab<T>>,
        time: Option<usize>,
    ) -> Result<(), Cause> {
        if !self.variables.contains_key(name) {
            self.define::<Stored>(name, definition)?;
        }
        let mut variable = self.file.variable_mut(name).ok_or("the library lost it")?;
        for (ranges, values) in slabs {
            let now = time.map(|time| time..time + 1).into_iter();
            let values = Vec::from_iter(values.into_iter().map(|value| value.cast::<Stored>()));
            variable.put_values(&values, Vec::from_iter(now.chain(ranges.into_iter().rev())))?;
        }
        Ok(())
    }

    fn define<Stored: NcTypeDescriptor + Ops>(
        &mut self,
        name: &str,
        definition: &Definition,
    ) -> Result<(), Cause> {
        let mut dimensions = Vec::from_iter(definition.has_time.then_some(TIME));
        if definition.has_time && self.file.dimension(TIME).is_none() {
            self.file.add_unlimited_dimension(TIME)?;
        }
        for (dimension, len) in &definition.dimensions {
            if self.file.dimension(dimension).is_none() {
                self.file.add_dimension(dimension, *len)?;
            }
            dimensions.push(dimension);
        }
        let mut variable = self.file.add_variable::<Stored>(name, &dimensions)?;
        // CF allows a coordinate no missing values.
        if definition.ty.is_real() && dimensions != [name] {
            variable.set_fill_value(Stored::from_f64(f64::NAN))?;
        }
        if definition.ty == ScalarType::Bool {
            // NetCDF has no such type, and this is how xarray marks it.
            variable.put_attribute("dtype", "bool")?;
        }
        if !definition.units.is_empty() {
            variable.put_attribute("units", definition.units.as_str())?;
        }
        Ok(())
    }
}

impl Definition {
    /// `names` and `shape` are in the order of the field's axes.
    fn new<T: Scalar>(names: &[&str], shape: &[usize], units: &str, has_time: bool) -> Self {
        let dimensions = names.iter().zip(shape).rev();
        Self {
            ty: T::TYPE,
            dimensions: dimensions.map(|(&name, &len)| (name.to_owned(), len)).collect(),
            units: units.to_owned(),
            has_time,
        }
    }
}

impl std::fmt::Display for Definition {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { ty, dimensions, units, .. } = self;
        write!(f, "`{}` over {dimensions:?} in {units:?}", ty.name())
    }
}
