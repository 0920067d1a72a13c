//! Every operation of the language, on every element type.
//!
//! Operations are total: none panics or traps, so a kernel may evaluate both sides of a branch.
//! What the language calls a fault is a separate test, made where the branch is taken.

use std::fmt::{Debug, Display};
use std::hint::select_unpredictable as select;

use serde::{Deserialize, Serialize};

use super::{ScalarType, Value};
use crate::math;

/// The types that an operation accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Requirement {
    /// A scalar or an enum.
    Any,
    Scalar,
    Number,
    /// A number that has a sign.
    Signed,
    Real,
    Integer,
    /// An integer or `bool`.
    Bits,
}

impl Requirement {
    pub fn is_met_by(self, ty: ScalarType) -> bool {
        match self {
            Self::Any | Self::Scalar => true,
            Self::Number => ty != ScalarType::Bool,
            Self::Signed => ty != ScalarType::Bool && ty != ScalarType::U8,
            Self::Real => ty.is_real(),
            Self::Integer => ty.is_integer(),
            Self::Bits => !ty.is_real(),
        }
    }
}

macro_rules! operations {
    ($($requirement:ident { $($op:ident $name:ident($($arg:ident: $ty:ty),*) -> $result:ty;)* })*) => {
        /// An operation on scalars. Its type is that of its first operand.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum Op {
            $($($op,)*)*
        }

        impl Op {
            pub const ALL: &[Self] = &[$($(Self::$op,)*)*];

            /// The name of the function of [`Ops`].
            pub fn name(self) -> &'static str {
                match self {
                    $($(Self::$op => stringify!($name),)*)*
                }
            }

            pub fn requirement(self) -> Requirement {
                match self {
                    $($(Self::$op => Requirement::$requirement,)*)*
                }
            }

            /// Each operand's type, or `None` where that is the operation's own type.
            pub fn operands(self) -> &'static [Option<ScalarType>] {
                match self {
                    $($(Self::$op => const { &[$(<$ty as Signature>::FIXED),*] },)*)*
                }
            }

            /// The result's type, or `None` if that is the operation's own type.
            pub fn result(self) -> Option<ScalarType> {
                match self {
                    $($(Self::$op => <$result as Signature>::FIXED,)*)*
                }
            }

            pub(super) fn apply<T: Ops>(self, operands: &[Value]) -> Value {
                let mut next = operands.iter();
                match self {
                    $($(Self::$op => {
                        $(let $arg = next.next().expect("too few operands").get();)*
                        Value::new(T::$name($($arg),*))
                    })*)*
                }
            }
        }

        /// The operations of one element type.
        ///
        /// Every type has all of them, so a kernel over a type that the macro cannot see always
        /// compiles. The front end refuses those that do not meet their [`Requirement`].
        #[allow(unused_variables)]
        pub trait Ops: Copy + PartialOrd + Debug + Display + Default + Send + Sync + 'static {
            const TYPE: ScalarType;

            fn to_word(self) -> u64;
            fn from_word(word: u64) -> Self;
            /// `self as U`.
            fn cast<U: Ops>(self) -> U;
            fn from_i64(value: i64) -> Self;
            fn from_f32(value: f32) -> Self;
            fn from_f64(value: f64) -> Self;

            #[inline(always)]
            fn to_i64(self) -> i64 {
                self.cast()
            }

            /// Reads memory that may hold any bytes.
            ///
            /// # Safety
            /// `from` is aligned, and valid for reading initialised bytes.
            #[inline(always)]
            unsafe fn load(from: *const Self) -> Self {
                // SAFETY: the caller's promise; all bytes are a number, and `bool` has its own.
                unsafe { *from }
            }

            $($(
                fn $name($($arg: $ty),*) -> $result {
                    unreachable!("`{}` of `{}`", stringify!($name), Self::TYPE.name())
                }
            )*)*
        }
    };
}

/// Reads the table of operations as data: there, `Self` is [`Op`].
trait Signature {
    const FIXED: Option<ScalarType>;
}

impl Signature for Op {
    const FIXED: Option<ScalarType> = None;
}

impl<T: Ops> Signature for T {
    const FIXED: Option<ScalarType> = Some(T::TYPE);
}

operations! {
    Any {
        Eq equal(a: Self, b: Self) -> bool;
        Ne not_equal(a: Self, b: Self) -> bool;
    }
    Scalar {
        Lt less(a: Self, b: Self) -> bool;
        Le less_or_equal(a: Self, b: Self) -> bool;
        Gt greater(a: Self, b: Self) -> bool;
        Ge greater_or_equal(a: Self, b: Self) -> bool;
        // Whether dividing by this is a fault.
        IsIntegerZero is_integer_zero(a: Self) -> bool;
    }
    Number {
        Add plus(a: Self, b: Self) -> Self;
        Sub minus(a: Self, b: Self) -> Self;
        Mul times(a: Self, b: Self) -> Self;
        Div divide(a: Self, b: Self) -> Self;
        Rem remainder(a: Self, b: Self) -> Self;
        RemEuclid rem_euclid(a: Self, b: Self) -> Self;
        Min min(a: Self, b: Self) -> Self;
        Max max(a: Self, b: Self) -> Self;
        // As reductions have them: a NaN wins.
        Least least(a: Self, b: Self) -> Self;
        Greatest greatest(a: Self, b: Self) -> Self;
    }
    Signed {
        Neg negate(a: Self) -> Self;
        Abs abs(a: Self) -> Self;
        Signum signum(a: Self) -> Self;
    }
    Bits {
        Not invert(a: Self) -> Self;
        And and(a: Self, b: Self) -> Self;
        Or or(a: Self, b: Self) -> Self;
        Xor xor(a: Self, b: Self) -> Self;
    }
    Integer {
        Shl shift_left(a: Self, b: i64) -> Self;
        Shr shift_right(a: Self, b: i64) -> Self;
        Pow pow(a: Self, b: i64) -> Self;
    }
    Real {
        Copysign copysign(a: Self, b: Self) -> Self;
        MulAdd mul_add(a: Self, b: Self, c: Self) -> Self;
        Recip recip(a: Self) -> Self;
        Sqrt sqrt(a: Self) -> Self;
        Cbrt cbrt(a: Self) -> Self;
        Hypot hypot(a: Self, b: Self) -> Self;
        Powi powi(a: Self, b: i32) -> Self;
        Powf powf(a: Self, b: Self) -> Self;
        Exp exp(a: Self) -> Self;
        Exp2 exp2(a: Self) -> Self;
        ExpM1 exp_m1(a: Self) -> Self;
        Ln ln(a: Self) -> Self;
        Ln1p ln_1p(a: Self) -> Self;
        Log2 log2(a: Self) -> Self;
        Log10 log10(a: Self) -> Self;
        Sin sin(a: Self) -> Self;
        Cos cos(a: Self) -> Self;
        Tan tan(a: Self) -> Self;
        Asin asin(a: Self) -> Self;
        Acos acos(a: Self) -> Self;
        Atan atan(a: Self) -> Self;
        Atan2 atan2(a: Self, b: Self) -> Self;
        Sinh sinh(a: Self) -> Self;
        Cosh cosh(a: Self) -> Self;
        Tanh tanh(a: Self) -> Self;
        Asinh asinh(a: Self) -> Self;
        Acosh acosh(a: Self) -> Self;
        Atanh atanh(a: Self) -> Self;
        Erf erf(a: Self) -> Self;
        Erfc erfc(a: Self) -> Self;
        Gamma gamma(a: Self) -> Self;
        Floor floor(a: Self) -> Self;
        Ceil ceil(a: Self) -> Self;
        Trunc trunc(a: Self) -> Self;
        Fract fract(a: Self) -> Self;
        Round round(a: Self) -> Self;
        RoundTiesEven round_ties_even(a: Self) -> Self;
        IsNan is_nan(a: Self) -> bool;
        IsFinite is_finite(a: Self) -> bool;
        IsInfinite is_infinite(a: Self) -> bool;
    }
}

impl Op {
    /// What a reduction with this operation gives over no points.
    pub fn identity(self, ty: ScalarType) -> Value {
        let number = match self {
            Self::Least => f64::INFINITY,
            Self::Greatest => f64::NEG_INFINITY,
            Self::And => 1.0,
            _ => 0.0,
        };
        Value::new(number).cast(ty)
    }
}

macro_rules! define {
    ($($name:ident($($arg:ident: $ty:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name($($arg: $ty),*) -> $result {
            $body
        }
    )*};
}

macro_rules! comparisons {
    () => {
        define! {
            equal(a: Self, b: Self) -> bool = a == b;
            not_equal(a: Self, b: Self) -> bool = a != b;
            less(a: Self, b: Self) -> bool = a.lt(&b);
            less_or_equal(a: Self, b: Self) -> bool = a.le(&b);
            greater(a: Self, b: Self) -> bool = a.gt(&b);
            greater_or_equal(a: Self, b: Self) -> bool = a.ge(&b);
        }
    };
}

macro_rules! bitwise {
    () => {
        define! {
            invert(a: Self) -> Self = !a;
            and(a: Self, b: Self) -> Self = a & b;
            or(a: Self, b: Self) -> Self = a | b;
            xor(a: Self, b: Self) -> Self = a ^ b;
        }
    };
}

/// Operations that are the standard library's method of the same name.
macro_rules! forward {
    ($to:ty: $($name:ident)*) => {
        define! { $($name(a: Self) -> Self = <$to>::$name(a);)* }
    };
}

/// Operations that are the function of the same name in a module of `math`.
macro_rules! from_math {
    ($module:ident: $($name:ident)*) => {
        define! { $($name(a: Self) -> Self = math::$module::$name(a);)* }
    };
}

/// Operations from `libm`, which gives the same bits on every operating system. `f32` goes
/// through `f64`, as some of its own versions are less accurate than the language promises.
macro_rules! from_libm {
    ($($name:ident = $function:ident($($arg:ident),*);)*) => {
        define! { $($name($($arg: Self),*) -> Self = libm::$function($($arg.into()),*) as Self;)* }
    };
}

macro_rules! real {
    ($ty:ident, $variant:ident, $bits:ty, $from:ident, $math:ident) => {
        impl Ops for $ty {
            const TYPE: ScalarType = ScalarType::$variant;

            #[inline(always)]
            fn to_word(self) -> u64 {
                self.to_bits().into()
            }

            #[inline(always)]
            fn cast<U: Ops>(self) -> U {
                U::$from(self)
            }

            comparisons!();
            forward!($ty: abs signum recip sqrt floor ceil trunc fract round round_ties_even);
            from_math!($math: exp exp2 exp_m1 sinh cosh tanh ln ln_1p log2 log10 cbrt);
            from_math!($math: sin cos tan asin acos atan asinh acosh atanh);
            define! {
                from_word(word: u64) -> Self = Self::from_bits(word as $bits);
                from_i64(value: i64) -> Self = value as Self;
                from_f32(value: f32) -> Self = value as Self;
                from_f64(value: f64) -> Self = value as Self;
                is_integer_zero(_a: Self) -> bool = false;
                plus(a: Self, b: Self) -> Self = a + b;
                minus(a: Self, b: Self) -> Self = a - b;
                times(a: Self, b: Self) -> Self = a * b;
                divide(a: Self, b: Self) -> Self = a / b;
                remainder(a: Self, b: Self) -> Self = a % b;
                rem_euclid(a: Self, b: Self) -> Self = a.rem_euclid(b);
                min(a: Self, b: Self) -> Self = select((b < a) | a.is_nan(), b, a);
                max(a: Self, b: Self) -> Self = select((b > a) | a.is_nan(), b, a);
                // -0 is below +0, so that the order of a reduction does not show. The two selects
                // differ only for zeros and NaNs, and each is one instruction.
                least(a: Self, b: Self) -> Self = Self::from_bits(select(a < b, a, b).to_bits() | select(b < a, b, a).to_bits());
                greatest(a: Self, b: Self) -> Self = Self::from_bits(
                    select(a > b, a, b).to_bits() & select(b > a, b, a).to_bits() | select(a.is_nan() | b.is_nan(), !0, 0)
                );
                negate(a: Self) -> Self = -a;
                copysign(a: Self, b: Self) -> Self = a.copysign(b);
                mul_add(a: Self, b: Self, c: Self) -> Self = a.mul_add(b, c);
                hypot(a: Self, b: Self) -> Self = math::$math::hypot(a, b);
                atan2(a: Self, b: Self) -> Self = math::$math::atan2(a, b);
                powf(a: Self, b: Self) -> Self = math::$math::powf(a, b);
                powi(a: Self, b: i32) -> Self = math::$math::powi(a, b);
                is_nan(a: Self) -> bool = a.is_nan();
                is_finite(a: Self) -> bool = a.is_finite();
                is_infinite(a: Self) -> bool = a.is_infinite();
            }
            from_libm! {
                erf = erf(a);
                erfc = erfc(a);
                gamma = tgamma(a);
            }
        }
    };
}

real!(f32, F32, u32, from_f32, single);
real!(f64, F64, u64, from_f64, double);

/// `value as Self`, spelt so that LLVM vectorises it.
macro_rules! saturate {
    ($value:ident: $real:ty) => {{
        let above = $value >= Self::MAX as $real;
        let inside = ($value > Self::MIN as $real) & !above;
        // SAFETY: the operand is zero or lies strictly between the type's least and greatest values.
        let truncated = unsafe { select(inside, $value, 0.0).to_int_unchecked() };
        let below = $value <= Self::MIN as $real;
        select(above, Self::MAX, select(below, Self::MIN, truncated))
    }};
}

macro_rules! integers {
    ($($ty:ident $variant:ident),*) => {$(
        impl Ops for $ty {
            const TYPE: ScalarType = ScalarType::$variant;

            #[inline(always)]
            fn to_word(self) -> u64 {
                self as u64
            }

            #[inline(always)]
            fn cast<U: Ops>(self) -> U {
                U::from_i64(self.into())
            }

            comparisons!();
            bitwise!();
            define! {
                from_word(word: u64) -> Self = word as Self;
                from_i64(value: i64) -> Self = value as Self;
                from_f32(value: f32) -> Self = saturate!(value: f32);
                from_f64(value: f64) -> Self = saturate!(value: f64);
                is_integer_zero(a: Self) -> bool = a == 0;
                plus(a: Self, b: Self) -> Self = a.wrapping_add(b);
                minus(a: Self, b: Self) -> Self = a.wrapping_sub(b);
                times(a: Self, b: Self) -> Self = a.wrapping_mul(b);
                divide(a: Self, b: Self) -> Self = a.wrapping_div(select(b == 0, 1, b));
                remainder(a: Self, b: Self) -> Self = a.wrapping_rem(select(b == 0, 1, b));
                rem_euclid(a: Self, b: Self) -> Self = a.wrapping_rem_euclid(select(b == 0, 1, b));
                min(a: Self, b: Self) -> Self = Ord::min(a, b);
                max(a: Self, b: Self) -> Self = Ord::max(a, b);
                least(a: Self, b: Self) -> Self = Ord::min(a, b);
                greatest(a: Self, b: Self) -> Self = Ord::max(a, b);
                negate(a: Self) -> Self = a.wrapping_neg();
                abs(a: Self) -> Self = select(a > 0, a, a.wrapping_neg());
                signum(a: Self) -> Self = a.cmp(&0) as Self;
                shift_left(a: Self, b: i64) -> Self = a.wrapping_shl(b as u32);
                shift_right(a: Self, b: i64) -> Self = a.wrapping_shr(b as u32);
                pow(a: Self, b: i64) -> Self = a.wrapping_pow(b as u32);
            }
        }
    )*};
}

integers!(i8 I8, i16 I16, i32 I32, i64 I64, u8 U8);

impl Ops for bool {
    const TYPE: ScalarType = ScalarType::Bool;

    #[inline(always)]
    fn to_word(self) -> u64 {
        self.into()
    }

    #[inline(always)]
    fn cast<U: Ops>(self) -> U {
        U::from_i64(self.into())
    }

    #[inline(always)]
    unsafe fn load(from: *const Self) -> Self {
        // SAFETY: the caller's promise. Scratch memory holds any bytes, so read a byte.
        unsafe { *from.cast::<u8>() != 0 }
    }

    comparisons!();
    bitwise!();
    define! {
        from_word(word: u64) -> Self = word != 0;
        from_i64(value: i64) -> Self = value != 0;
        from_f32(value: f32) -> Self = value != 0.0;
        from_f64(value: f64) -> Self = value != 0.0;
        is_integer_zero(_a: Self) -> bool = false;
    }
}
