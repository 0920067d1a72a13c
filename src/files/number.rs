//! Numbers as files hold them, and their conversion to a field's type.

use std::fmt;

use stencil_core::scalar::ScalarType;

use super::Cause;
use crate::Scalar;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Number {
    Integer(i128),
    Real(f64),
}

macro_rules! numbers {
    ($variant:ident: $($ty:ty)*) => {$(
        impl From<$ty> for Number {
            fn from(value: $ty) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

numbers!(Integer: bool i8 i16 i32 i64 u8 u16 u32 u64);
numbers!(Real: f32 f64);

impl Number {
    pub(super) fn to_f64(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Real(value) => value,
        }
    }

    /// Rounds to a floating-point type. Any other change of value is an error.
    pub(super) fn convert<T: Scalar>(self) -> Result<T, Cause> {
        let converted = if T::TYPE.is_real() {
            let rounded = T::from_f64(self.to_f64());
            let overflows = self.to_f64().is_finite() && rounded.cast::<f64>().is_infinite();
            (!overflows).then_some(rounded)
        } else {
            let fits = |whole: &i128| match T::TYPE {
                ScalarType::Bool => matches!(whole, 0 | 1),
                ty => ty.holds(*whole),
            };
            self.whole().filter(fits).map(|whole| T::from_i64(whole as i64))
        };
        let ty = || T::TYPE.name();
        converted
            .ok_or_else(|| format!("a field of `{}` cannot hold the value {self}", ty()).into())
    }

    fn whole(self) -> Option<i128> {
        match self {
            Self::Integer(value) => Some(value),
            Self::Real(value) => (value.fract() == 0.0).then_some(value as i128),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(value) => write!(f, "{value}"),
            Self::Real(value) => write!(f, "{value:?}"),
        }
    }
}
