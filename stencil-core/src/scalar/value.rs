//! A scalar whose type is known only at run time.

use std::fmt;

use super::{Op, Ops, ScalarType};
use crate::with_scalar_type;

/// A scalar of any element type. Equality is that of the bits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value {
    ty: ScalarType,
    bits: u64,
}

impl Value {
    #[inline]
    pub fn new<T: Ops>(value: T) -> Self {
        Self { ty: T::TYPE, bits: value.to_word() }
    }

    pub fn zero(ty: ScalarType) -> Self {
        Self { ty, bits: 0 }
    }

    #[inline]
    pub fn ty(self) -> ScalarType {
        self.ty
    }

    /// The value, which has a meaning only if `T` is its type.
    #[inline(always)]
    pub fn get<T: Ops>(self) -> T {
        T::from_word(self.bits)
    }

    /// The bits, as [`Ops::from_word`] takes them.
    pub fn word(self) -> u64 {
        self.bits
    }

    /// Converts as `as` does.
    pub fn cast(self, to: ScalarType) -> Self {
        with_scalar_type!(self.ty, From => with_scalar_type!(to, To => {
            Self::new(self.get::<From>().cast::<To>())
        }))
    }

    /// Applies an operation to operands of the types that it takes.
    pub fn apply(op: Op, operands: &[Self]) -> Self {
        with_scalar_type!(operands[0].ty, T => op.apply::<T>(operands))
    }

    /// From as many bytes as the type has, in the machine's order.
    pub fn from_bytes(ty: ScalarType, bytes: &[u8]) -> Self {
        let mut word = 0_u64.to_ne_bytes();
        word[..ty.size()].copy_from_slice(bytes);
        // SAFETY: the word is aligned, and no type is larger.
        unsafe { Self::read(ty, std::ptr::from_ref(&u64::from_ne_bytes(word)).cast()) }
    }

    /// The reverse of [`Self::from_bytes`].
    pub fn to_bytes(self, bytes: &mut [u8]) {
        let mut word = 0_u64;
        // SAFETY: the word is aligned, and no type is larger.
        unsafe { self.write((&raw mut word).cast()) };
        bytes.copy_from_slice(&word.to_ne_bytes()[..self.ty.size()]);
    }

    /// Reads a value from memory.
    ///
    /// # Safety
    /// `from` is aligned for `ty`, and valid for reading one initialised value of its size.
    pub unsafe fn read(ty: ScalarType, from: *const u8) -> Self {
        // SAFETY: the caller's promise.
        with_scalar_type!(ty, T => Self::new(unsafe { T::load(from.cast()) }))
    }

    /// Writes the value to memory.
    ///
    /// # Safety
    /// `to` is aligned for the value's type, and valid for writing one value of it.
    pub unsafe fn write(self, to: *mut u8) {
        // SAFETY: the caller's promise.
        with_scalar_type!(self.ty, T => unsafe { to.cast::<T>().write(self.get()) });
    }
}

macro_rules! format_as_rust_does {
    ($($format:ident),*) => {$(
        impl fmt::$format for Value {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                with_scalar_type!(self.ty, T => fmt::$format::fmt(&self.get::<T>(), f))
            }
        }
    )*};
}

format_as_rust_does!(Display, Debug);

impl fmt::LowerExp for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ty {
            ScalarType::F32 => fmt::LowerExp::fmt(&self.get::<f32>(), f),
            _ => fmt::LowerExp::fmt(&self.cast(ScalarType::F64).get::<f64>(), f),
        }
    }
}
