//! NumPy's `.npy` files, with the `npy` feature.
//!
//! ```
//! use stencil::{Indexing, npy, prelude::*};
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("u.npy");
//!
//! let u = Field::from_fn([8, 4, 2], [0; 3], |[i, j, k]| (i * j + k) as f64);
//! npy::write(&path, &u, Indexing::Kji)?; // In Python: numpy.load(path)[k, j, i]
//! let again: Field<f64> = npy::read(&path, Indexing::Kji, [1, 1, 0])?;
//! assert_eq!(again, u);
//! # Ok::<(), stencil::Error>(())
//! ```

use std::fs::File;
use std::io::{BufReader, BufWriter, ErrorKind, Seek, Write};
use std::path::Path;

use npyz::{DType, NpyFile, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};
use stencil_core::with_scalar_type;

use super::number::Number;
use super::replacement::Replacement;
use super::{Cause, require_length, strided_field, with_file};
use crate::{Axes, Error, Field, FieldRef, Indexing, Scalar};

/// Reads an array as the interior of a field, whose halo is zero.
///
/// The file may have either order and either byte order, and hold `float32`, `float64`, any
/// integer type or `bool`. Values are rounded to a floating-point `T`.
///
/// # Errors
/// If the file cannot be read or is cut off, if it has not one dimension for each axis, or if `T`
/// cannot hold one of its values.
pub fn read<T: Scalar, A: Axes>(
    path: impl AsRef<Path>,
    indexing: Indexing,
    halo: A::Shape,
) -> Result<Field<T, A>, Error> {
    with_file("read", path.as_ref(), || {
        let file = open(path.as_ref())?;
        let shape = indexing.field_shape::<A>(&sizes(file.shape())?)?;
        let strides = indexing.arrange(sizes(file.strides())?);
        strided_field(&values::<T>(file)?, &strides, shape, halo)
    })
}

/// Writes a field's interior as an array of the same type.
///
/// # Errors
/// If the file cannot be written. An older file at the path is then left whole.
pub fn write<T: Scalar, A: Axes>(
    path: impl AsRef<Path>,
    field: &FieldRef<T, A>,
    indexing: Indexing,
) -> Result<(), Error> {
    let shape = indexing.arrange(field.shape().into_iter().map(|len| len as u64));
    let order = match indexing {
        Indexing::Ijk => Order::Fortran,
        Indexing::Kji => Order::C,
    };
    with_file("write", path.as_ref(), || {
        let replacement = Replacement::of(path.as_ref())?;
        let mut output = BufWriter::new(replacement.draft().as_file());
        with_scalar_type!(T::TYPE, Stored => {
            let options = WriteOptions::<Stored>::new().default_dtype();
            let mut array = options.shape(&shape).order(order).writer(&mut output).begin_nd()?;
            array.extend(field.rows().flatten().map(|value| value.cast::<Stored>()))?;
            array.finish()?;
        });
        output.flush()?;
        drop(output);
        Ok(replacement.commit()?)
    })
}

/// Reads the header, and makes sure that the data are there before memory is taken for them.
fn open(path: &Path) -> Result<NpyFile<BufReader<File>>, Cause> {
    let mut input = BufReader::new(File::open(path)?);
    let header = NpyHeader::from_reader(&mut input).map_err(|error| match error.kind() {
        ErrorKind::UnexpectedEof => "the file is cut off within its header".to_owned(),
        ErrorKind::InvalidData => format!("it is not a .npy file: {error}"),
        _ => error.to_string(),
    })?;
    let item = header.dtype().num_bytes().unwrap_or(0) as u64;
    let data = header.shape().iter().fold(item, |bytes, &len| bytes.saturating_mul(len));
    let needed = data.saturating_add(input.stream_position()?);
    require_length(needed, input.get_ref().metadata()?.len())?;
    Ok(NpyFile::with_header(header, input))
}

fn sizes(list: &[u64]) -> Result<Vec<usize>, Cause> {
    list.iter().map(|&size| Ok(size.try_into()?)).collect()
}

fn values<T: Scalar>(file: NpyFile<BufReader<File>>) -> Result<Vec<T>, Cause> {
    let dtype = file.dtype();
    let kind = match &dtype {
        DType::Plain(ty) => Some((ty.type_char(), ty.size_field())),
        _ => None,
    };
    match kind {
        Some((TypeChar::Float, 4)) => converted::<f32, T>(file),
        Some((TypeChar::Float, 8)) => converted::<f64, T>(file),
        Some((TypeChar::Int, 1)) => converted::<i8, T>(file),
        Some((TypeChar::Int, 2)) => converted::<i16, T>(file),
        Some((TypeChar::Int, 4)) => converted::<i32, T>(file),
        Some((TypeChar::Int, 8)) => converted::<i64, T>(file),
        Some((TypeChar::Uint, 1)) => converted::<u8, T>(file),
        Some((TypeChar::Uint, 2)) => converted::<u16, T>(file),
        Some((TypeChar::Uint, 4)) => converted::<u32, T>(file),
        Some((TypeChar::Uint, 8)) => converted::<u64, T>(file),
        Some((TypeChar::Bool, 1)) => converted::<bool, T>(file),
        _ => Err(format!(
            "its type is {}, not float32, float64, an integer type or bool",
            dtype.descr()
        )
        .into()),
    }
}

fn converted<Stored: npyz::Deserialize + Into<Number>, T: Scalar>(
    file: NpyFile<BufReader<File>>,
) -> Result<Vec<T>, Cause> {
    file.data::<Stored>()?.map(|value| value?.into().convert()).collect()
}
