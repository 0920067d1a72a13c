//! What a variable's stored numbers mean, by the CF conventions: packed and missing values.

use std::ops::Range;

use ::netcdf::types::{FloatType, IntType, NcVariableType};
use ::netcdf::{AttributeValue, NcTypeDescriptor, Variable};

use crate::Scalar;
use crate::files::Cause;
use crate::files::number::Number;

/// What the library stores where a floating-point variable was never written.
const DEFAULT_FILL: f64 = 9.969_209_968_386_869e36;

/// The values in a box of a variable, the last dimension fastest.
pub(super) fn decoded<T: Scalar>(
    variable: &Variable<'_>,
    ranges: &[Range<usize>],
) -> Result<Vec<T>, Cause> {
    use NcVariableType::{Float, Int};
    let decode = match variable.vartype() {
        Float(FloatType::F32) => decoded_from::<f32, T>,
        Float(FloatType::F64) => decoded_from::<f64, T>,
        Int(IntType::I8) => decoded_from::<i8, T>,
        Int(IntType::I16) => decoded_from::<i16, T>,
        Int(IntType::I32) => decoded_from::<i32, T>,
        Int(IntType::I64) => decoded_from::<i64, T>,
        Int(IntType::U8) => decoded_from::<u8, T>,
        Int(IntType::U16) => decoded_from::<u16, T>,
        Int(IntType::U32) => decoded_from::<u32, T>,
        Int(IntType::U64) => decoded_from::<u64, T>,
        _ => return Err("it does not hold numbers".into()),
    };
    decode(variable, ranges)
}

fn decoded_from<Stored: NcTypeDescriptor + Copy + Default + Into<Number>, T: Scalar>(
    variable: &Variable<'_>,
    ranges: &[Range<usize>],
) -> Result<Vec<T>, Cause> {
    let encoding = Encoding::of(variable)?;
    let count = ranges.iter().map(Range::len).fold(1, usize::saturating_mul);
    if count == 0 {
        return Ok(Vec::new());
    }
    let mut stored = Vec::new();
    stored
        .try_reserve_exact(count)
        .map_err(|_| format!("there is no memory for {count} values"))?;
    stored.resize(count, Stored::default());
    variable.get_values_into(&mut stored, ranges)?;
    stored.into_iter().map(|value| encoding.decode(value.into())).collect()
}

struct Encoding {
    missing: Vec<Number>,
    /// For unsigned integers that are stored as signed ones, two to the power of their bits.
    modulus: Option<i128>,
    scale: Option<f64>,
    offset: Option<f64>,
}

impl Encoding {
    fn of(variable: &Variable<'_>) -> Result<Self, Cause> {
        let ty = variable.vartype();
        let mut missing = numbers(variable, "_FillValue")?;
        if missing.is_empty() && matches!(ty, NcVariableType::Float(_)) {
            missing.push(Number::Real(DEFAULT_FILL));
        }
        missing.extend(numbers(variable, "missing_value")?);
        // An attribute may have another type than its variable.
        let as_stored = |number: Number| match ty {
            NcVariableType::Float(FloatType::F32) => (number.to_f64() as f32).into(),
            NcVariableType::Float(FloatType::F64) => number.to_f64().into(),
            _ => number.convert::<i64>().map_or(number, Number::from),
        };
        let unsigned = variable.attribute_value("_Unsigned").transpose()?;
        let is_unsigned =
            unsigned.and_then(text).is_some_and(|text| text.eq_ignore_ascii_case("true"));
        Ok(Self {
            missing: missing.into_iter().map(as_stored).collect(),
            modulus: is_unsigned.then(|| 1 << (8 * ty.size())),
            scale: single_number(variable, "scale_factor")?,
            offset: single_number(variable, "add_offset")?,
        })
    }

    fn decode<T: Scalar>(&self, stored: Number) -> Result<T, Cause> {
        let mut value = match (stored, self.modulus) {
            (Number::Integer(signed), Some(modulus)) => Number::Integer(signed.rem_euclid(modulus)),
            _ => stored,
        };
        if self.missing.contains(&stored) || self.missing.contains(&value) {
            return match T::TYPE.is_real() {
                true => Ok(T::from_f64(f64::NAN)),
                false => {
                    Err("it has missing values; a field of `f32` or `f64` takes them as NaN".into())
                }
            };
        }
        if let Some(scale) = self.scale {
            value = Number::Real(value.to_f64() * scale);
        }
        if let Some(offset) = self.offset {
            value = Number::Real(value.to_f64() + offset);
        }
        value.convert()
    }
}

fn single_number(variable: &Variable<'_>, name: &str) -> Result<Option<f64>, Cause> {
    match numbers(variable, name)?[..] {
        [] => Ok(None),
        [number] => Ok(Some(number.to_f64())),
        _ => Err(format!("its attribute `{name}` has several values").into()),
    }
}

fn numbers(variable: &Variable<'_>, name: &str) -> Result<Vec<Number>, Cause> {
    match variable.attribute_value(name).transpose()? {
        None => Ok(Vec::new()),
        Some(value) => as_numbers(value)
            .ok_or_else(|| format!("its attribute `{name}` is not a number").into()),
    }
}

fn as_numbers(value: AttributeValue) -> Option<Vec<Number>> {
    macro_rules! variants {
        ($($one:ident $many:ident),*) => {
            match value {
                $(AttributeValue::$one(number) => Some(vec![number.into()]),)*
                $(AttributeValue::$many(list) => Some(list.into_iter().map(Into::into).collect()),)*
                AttributeValue::Str(_) | AttributeValue::Strs(_) => None,
            }
        };
    }
    variants!(
        Uchar Uchars, Schar Schars, Ushort Ushorts, Short Shorts, Uint Uints, Int Ints,
        Ulonglong Ulonglongs, Longlong Longlongs, Float Floats, Double Doubles
    )
}

/// An attribute as text. Several values are joined by commas.
pub(super) fn text(value: AttributeValue) -> Option<String> {
    let parts = match value {
        AttributeValue::Str(text) => vec![text],
        AttributeValue::Strs(list) => list,
        numbers => as_numbers(numbers)?.iter().map(Number::to_string).collect(),
    };
    Some(parts.join(", "))
}
