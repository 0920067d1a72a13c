//! The arguments of one call, and what it leaves behind.

use std::collections::BTreeMap;
use std::fmt;

use fastrand::Rng;
use stencil_core::geometry::{Axes, Axis, Block, Interval};
use stencil_core::interpret::Array;
use stencil_core::scalar::{ScalarType, Value};

/// The values of the generics `T` and `LIMIT`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Instance {
    pub real: ScalarType,
    pub limit: bool,
    /// Whether `debug_assert!` checks.
    pub is_debug: bool,
}

impl Instance {
    pub fn random(rng: &mut Rng) -> Self {
        let real = if rng.bool() { ScalarType::F32 } else { ScalarType::F64 };
        Self { real, limit: rng.bool(), is_debug: rng.bool() }
    }
}

#[derive(Clone, Debug)]
pub struct FieldArgument {
    pub axes: Axes,
    /// 1 and 0 along the axes that the field lacks.
    pub shape: [usize; 3],
    pub halo: [usize; 3],
    /// The axes along which assignments stop one point early.
    pub shorter: Axes,
    /// At the stencil's positions: the domain's first level is 0.
    pub components: Vec<Array>,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub instance: Instance,
    /// What `len()` gives.
    pub lengths: [i64; 3],
    /// At the stencil's positions.
    pub domain: Block,
    /// The fields' position of the domain's first level, if the call names its domain with `on`.
    pub first_level: Option<i64>,
    /// An optional field that is not given is not here.
    pub fields: BTreeMap<String, FieldArgument>,
    /// The components of each value, and the entries of each table.
    pub values: BTreeMap<String, Vec<Value>>,
    /// Whether a halo is too small, or the column too short.
    pub must_be_refused: bool,
}

impl Call {
    /// The fields as they are before the call.
    pub fn arrays(&self) -> Arrays {
        self.fields.iter().map(|(name, field)| (name.clone(), field.components.clone())).collect()
    }

    /// The ranges for `on`.
    pub fn named_domain(&self) -> Option<Block> {
        let levels = self.domain[Axis::K].shift(self.first_level?);
        Some(self.domain.with(Axis::K, levels))
    }
}

impl FieldArgument {
    /// The interior and the halo, at the field's own positions.
    pub fn storage(&self) -> Block {
        Block::from_fn(|axis| {
            let halo = self.halo[axis] as i64;
            Interval::new(-halo, self.shape[axis] as i64 + halo)
        })
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "grid {:?}", self.lengths)?;
        if let Some(Block([is, js, ks])) = self.named_domain() {
            write!(f, ", on [{is}, {js}, {ks}]")?;
        }
        write!(f, ", {:?}", self.instance)?;
        for (name, field) in &self.fields {
            write!(f, "\n  {name}: shape {:?}, halo {:?}", field.shape, field.halo)?;
        }
        self.values.iter().try_for_each(|(name, values)| write!(f, "\n  {name} = {values:?}"))
    }
}

/// The components of every field, halo included.
pub type Arrays = BTreeMap<String, Vec<Array>>;

/// How a call ended.
#[derive(Clone, Debug)]
pub enum Outcome {
    Done { fields: Arrays, results: Vec<Value> },
    Refused { fields: Arrays, message: String },
    Fault(String),
}

/// The message of a random assertion at any site, as generated code would format it.
pub fn message(_site: usize, shown: &[Value]) -> Option<String> {
    shown.first().map(|value| format!("found {value}"))
}

/// Any fault may stand for another, but one assertion at one point shows one value.
fn compare_faults(found: &str, expected: &str) -> Result<(), String> {
    // Under rustc, a statement's tokens are spaced in another way.
    let texts = [found, expected].map(|text| text.replace(char::is_whitespace, ""));
    match texts.each_ref().map(|text| text.split_once("`:found")) {
        [Some((place, value)), Some((same, wanted))] if place == same && value != wanted => {
            Err(format!("a wrong message: {found}, not {wanted}"))
        }
        _ => Ok(()),
    }
}

/// Whether two values have the same bits. All NaNs are alike.
fn is_same(a: Option<Value>, b: Option<Value>) -> bool {
    let is_nan = |value: Value| value.cast(ScalarType::F64).get::<f64>().is_nan();
    a == b || a.is_some_and(is_nan) && b.is_some_and(is_nan)
}

fn compare_fields(found: &Arrays, expected: &Arrays) -> Result<(), String> {
    for (name, components) in expected {
        for (number, (wanted, found)) in components.iter().zip(&found[name]).enumerate() {
            let mut points = wanted.extent().points();
            if let Some(at) = points.find(|&at| !is_same(found.get(at), wanted.get(at))) {
                let (found, wanted) = (found.get(at), wanted.get(at));
                let place = format!("component {number} of `{name}` at {at:?}");
                return Err(format!("a wrong value: {place} is {found:?}, not {wanted:?}"));
            }
        }
    }
    Ok(())
}

impl Outcome {
    /// Describes the first difference from what is `expected`.
    pub fn compare(&self, expected: &Self) -> Result<(), String> {
        match (self, expected) {
            (Self::Done { fields, results }, Self::Done { fields: wanted, results: values }) => {
                compare_fields(fields, wanted)?;
                let mut pairs = results.iter().zip(values);
                let agree = results.len() == values.len()
                    && pairs.all(|(&a, &b)| is_same(Some(a), Some(b)));
                agree
                    .then_some(())
                    .ok_or_else(|| format!("a wrong result: {results:?}, not {values:?}"))
            }
            (Self::Refused { fields, .. }, Self::Refused { fields: wanted, .. }) => {
                compare_fields(fields, wanted)
            }
            (Self::Fault(found), Self::Fault(wanted)) => compare_faults(found, wanted),
            (Self::Refused { message, .. }, _) => Err(format!("an unexpected refusal: {message}")),
            (_, Self::Refused { message, .. }) => Err(format!("a missed refusal: {message}")),
            (Self::Fault(fault), _) => Err(format!("an unexpected fault: {fault}")),
            (_, Self::Fault(fault)) => Err(format!("a missed fault: {fault}")),
        }
    }
}
