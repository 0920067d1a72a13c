//! The element types, and the one definition of every operation on them.

mod ops;
mod value;

pub use ops::{Op, Ops, Requirement};
pub use value::Value;

use serde::{Deserialize, Serialize};

/// A type that a field can hold at each point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ScalarType {
    F32,
    F64,
    I8,
    I16,
    I32,
    I64,
    U8,
    Bool,
}

/// Evaluates an expression with a type name bound to the Rust type of a [`ScalarType`].
#[doc(hidden)]
#[macro_export]
macro_rules! with_scalar_type {
    ($ty:expr, $name:ident => $body:expr) => {
        $crate::with_scalar_type!(
            @each $ty, $name, $body,
            F32 f32, F64 f64, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, Bool bool
        )
    };
    (@each $ty:expr, $name:ident, $body:expr, $($variant:ident $rust:ty),*) => {
        match $ty {
            $($crate::scalar::ScalarType::$variant => {
                type $name = $rust;
                $body
            })*
        }
    };
}

impl ScalarType {
    pub const ALL: [Self; 8] =
        [Self::F32, Self::F64, Self::I8, Self::I16, Self::I32, Self::I64, Self::U8, Self::Bool];

    /// The type's name in Rust.
    pub fn name(self) -> &'static str {
        with_scalar_type!(self, T => std::any::type_name::<T>())
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|ty| ty.name() == name)
    }

    /// The size in bytes.
    pub fn size(self) -> usize {
        with_scalar_type!(self, T => size_of::<T>())
    }

    #[inline]
    pub const fn is_real(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    #[inline]
    pub fn is_integer(self) -> bool {
        !self.is_real() && self != Self::Bool
    }

    /// Whether this is an integer type that has the value.
    pub fn holds(self, value: i128) -> bool {
        let wrapped = with_scalar_type!(self, T => T::from_i64(value as i64).to_i64());
        self.is_integer() && i128::from(wrapped) == value
    }
}
