// The language's operations, with Rust's meanings. All are total, as in stencil-core's `Ops`.

#define INLINE __device__ __forceinline__

using f32 = float;
using f64 = double;
using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using u8 = unsigned char;
using u32 = unsigned;
using u64 = unsigned long long;

template <class A, class B> constexpr bool is_same = false;
template <class A> constexpr bool is_same<A, A> = true;
template <class T> constexpr bool is_real = is_same<T, f32> || is_same<T, f64>;

// An unsigned type that holds a `T`, and whose arithmetic wraps.
template <int SIZE> struct Unsigned { using Type = u32; };
template <> struct Unsigned<8> { using Type = u64; };
template <class T> using Bits = typename Unsigned<sizeof(T)>::Type;

INLINE u32 to_bits(f32 x) { return __float_as_uint(x); }
INLINE u64 to_bits(f64 x) { return __double_as_longlong(x); }
INLINE f32 from_bits(u32 bits) { return __uint_as_float(bits); }
INLINE f64 from_bits(u64 bits) { return __longlong_as_double(bits); }

// A constant that is given in each precision.
template <class T> INLINE constexpr T real(f32 single, f64 twice) {
    if constexpr (is_same<T, f32>) return single;
    else return twice;
}

template <class T> INLINE T infinity() { return from_bits(0x7f800000u); }
template <class T> INLINE T not_a_number() { return from_bits(0x7fc00000u); }

template <class To, class From> INLINE To Cast(From x) {
    if constexpr (is_real<From> && !is_real<To> && !is_same<To, bool>) {
        constexpr To most = is_same<To, u8> ? 255 : To(~0ull >> (65 - 8 * sizeof(To)));
        constexpr To least = is_same<To, u8> ? 0 : -most - 1;
        return x != x ? To(0) : x >= From(most) ? most : x <= From(least) ? least : To(x);
    } else {
        return To(x);
    }
}

#define UNARY(Result, name, value) \
    template <class T> INLINE Result name(T a) { return value; }
#define BINARY(Result, name, value) \
    template <class T> INLINE Result name(T a, T b) { return value; }
#define UNARY_BY_KIND(name, of_real, of_integer) \
    template <class T> INLINE T name(T a) { \
        if constexpr (is_real<T>) return of_real; \
        else return T(of_integer); \
    }
#define BINARY_BY_KIND(name, of_real, of_integer) \
    template <class T> INLINE T name(T a, T b) { \
        if constexpr (is_real<T>) return of_real; \
        else return T(of_integer); \
    }
#define FROM_LIBRARY(name, function) \
    template <class T, class... Rest> INLINE T name(T a, Rest... rest) { \
        if constexpr (is_same<T, f32>) return function##f(a, rest...); \
        else return function(a, rest...); \
    }

FROM_LIBRARY(Magnitude, fabs)
FROM_LIBRARY(Modulo, fmod)
FROM_LIBRARY(Copysign, copysign)
FROM_LIBRARY(MulAdd, fma)
FROM_LIBRARY(Sqrt, sqrt)
FROM_LIBRARY(Floor, floor)
FROM_LIBRARY(Ceil, ceil)
FROM_LIBRARY(Trunc, trunc)
FROM_LIBRARY(Round, round)
FROM_LIBRARY(RoundTiesEven, rint)

// These may differ from the CPU's in their last bits.
FROM_LIBRARY(Cbrt, cbrt)
FROM_LIBRARY(Hypot, hypot)
FROM_LIBRARY(Exp2, exp2)
FROM_LIBRARY(ExpM1, expm1)
FROM_LIBRARY(Ln1p, log1p)
FROM_LIBRARY(Log2, log2)
FROM_LIBRARY(Log10, log10)
FROM_LIBRARY(Sin, sin)
FROM_LIBRARY(Cos, cos)
FROM_LIBRARY(Tan, tan)
FROM_LIBRARY(Asin, asin)
FROM_LIBRARY(Acos, acos)
FROM_LIBRARY(Atan, atan)
FROM_LIBRARY(Atan2, atan2)
FROM_LIBRARY(Sinh, sinh)
FROM_LIBRARY(Cosh, cosh)
FROM_LIBRARY(Tanh, tanh)
FROM_LIBRARY(Asinh, asinh)
FROM_LIBRARY(Acosh, acosh)
FROM_LIBRARY(Atanh, atanh)
FROM_LIBRARY(Erf, erf)
FROM_LIBRARY(Erfc, erfc)
FROM_LIBRARY(Gamma, tgamma)

BINARY(bool, Eq, a == b)
BINARY(bool, Ne, a != b)
BINARY(bool, Lt, a < b)
BINARY(bool, Le, a <= b)
BINARY(bool, Gt, a > b)
BINARY(bool, Ge, a >= b)
UNARY(bool, IsIntegerZero, (!is_real<T> && !is_same<T, bool> && a == T(0)))
UNARY(bool, IsNan, a != a)
UNARY(bool, IsFinite, Magnitude(a) < infinity<T>())
UNARY(bool, IsInfinite, Magnitude(a) == infinity<T>())

BINARY_BY_KIND(Add, a + b, Bits<T>(a) + Bits<T>(b))
BINARY_BY_KIND(Sub, a - b, Bits<T>(a) - Bits<T>(b))
BINARY_BY_KIND(Mul, a * b, Bits<T>(a) * Bits<T>(b))
UNARY_BY_KIND(Neg, -a, Bits<T>(0) - Bits<T>(a))
UNARY_BY_KIND(Abs, Magnitude(a), a > 0 ? a : Neg(a))
UNARY_BY_KIND(Signum, a != a ? a : Copysign(T(1), a), (a > 0) - (a < 0))
BINARY_BY_KIND(Div, a / b, b == 0 ? a : i64(b) == -1 ? Neg(a) : a / b)
BINARY_BY_KIND(Rem, Modulo(a, b), b == 0 || i64(b) == -1 ? 0 : a % b)
BINARY(T, RemEuclid, f64(Rem(a, b)) < 0 ? Add(Rem(a, b), Abs(b)) : Rem(a, b))
BINARY(T, Min, (b < a) | (a != a) ? b : a)
BINARY(T, Max, (b > a) | (a != a) ? b : a)
BINARY(T, Least, (b < a) | (b != b) | ((b == a) & (to_bits(f64(b)) >> 63 == 1)) ? b : a)
BINARY(T, Greatest, (b > a) | (b != b) | ((b == a) & (to_bits(f64(b)) >> 63 == 0)) ? b : a)
UNARY(T, Recip, T(1) / a)
UNARY(T, Fract, a - Trunc(a))

UNARY(T, Not, T(~a))
INLINE bool Not(bool a) { return !a; }
BINARY(T, And, T(a & b))
BINARY(T, Or, T(a | b))
BINARY(T, Xor, T(a ^ b))

template <class T> INLINE T Shl(T a, i64 b) { return T(Bits<T>(a) << (b & (8 * sizeof(T) - 1))); }
template <class T> INLINE T Shr(T a, i64 b) { return T(a >> (b & (8 * sizeof(T) - 1))); }

template <class T> INLINE T Pow(T a, i64 b) {
    T power = 1;
    for (u32 count = u32(b); count != 0; count >>= 1, a = Mul(a, a)) {
        if (count & 1) power = Mul(power, a);
    }
    return power;
}

