//! The values of sixteen points of a search, in AVX-512 registers.
//!
//! LLVM vectorises no loop that holds another, so this is written with its instructions. Neighbours
//! mostly end their searches a few levels apart. A lookup therefore loads the rows of those levels,
//! and blends them, which is quicker than the processor's gather.
//!
//! Methods of lanes are not always inlined, as that would overflow the stack of an unoptimised build.

#![expect(clippy::missing_safety_doc, reason = "all need AVX-512, as their attributes say")]

use std::arch::x86_64::*;
use std::marker::PhantomData;
use std::mem::{transmute, transmute_copy};

use stencil_core::scalar::{Ops, ScalarType};

use super::kernel::select;
use super::search::Line;

pub const LANES: usize = 16;

/// Beyond this many levels it pays to find those that the lanes really have.
const LOOSEST: i64 = 8;
/// Beyond this many, one point at a time is quicker.
const WIDEST: i64 = 40;

#[derive(Clone, Copy)]
pub struct Lanes<T> {
    /// The values, from the first byte on; or for `bool`, nothing.
    vectors: [__m512i; 2],
    /// For `bool`, the values.
    bits: u16,
    bounds: Bounds,
    element: PhantomData<T>,
}

/// The least and the greatest that any lane of an integer or a `bool` can be. They are worked out in
/// scalar code beside the lanes, so a lookup does not wait for those to know its levels.
#[derive(Clone, Copy)]
struct Bounds(i64, i64);

impl Bounds {
    /// It stands for all that is beyond an `i32`, and so beyond every field. Its sums cannot overflow.
    const UNKNOWN: Self = Self(-(1 << 40), 1 << 40);

    /// Themselves, unless a `T` between them may have wrapped around.
    #[inline(always)]
    fn of<T: Ops>(self) -> Self {
        let fits = |end: i64| T::from_i64((end as i32).into()).to_i64() == end;
        if !T::TYPE.is_real() && fits(self.0) && fits(self.1) {
            return self;
        }
        Self::UNKNOWN
    }

    #[inline(always)]
    fn sum(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }

    #[inline(always)]
    fn difference(self, other: Self) -> Self {
        Self(self.0 - other.1, self.1 - other.0)
    }

    #[inline(always)]
    fn unknown(self, _: Self) -> Self {
        Self::UNKNOWN
    }

    #[inline(always)]
    fn hull(self, other: Self) -> Self {
        Self(Ord::min(self.0, other.0), Ord::max(self.1, other.1))
    }
}

/// An array with `$value` for each lane `$n`. Without a loop, it can stay in registers.
macro_rules! each {
    ($n:ident => $value:expr) => { each!($n => $value; 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15) };
    ($n:ident => $value:expr; $($lane:literal)*) => { [$({ let $n: usize = $lane; $value }),*] };
}

impl<T: Ops> Lanes<T> {
    const IS_BOOL: bool = matches!(T::TYPE, ScalarType::Bool);

    #[inline]
    #[target_feature(enable = "avx512f")]
    pub fn splat(value: T) -> Self {
        let (word, exact) = (value.to_word(), value.to_i64());
        let lanes = match size_of::<T>() {
            8 => Self::of([_mm512_set1_epi64(word as i64); 2]),
            4 => Self::of([_mm512_set1_epi32(word as i32); 2]),
            _ => Self::from_fn(|_| value),
        };
        Self { bounds: Bounds(exact, exact).of::<T>(), ..lanes }
    }

    /// # Safety
    /// The points may be read.
    #[inline]
    #[target_feature(enable = "avx512f")]
    pub unsafe fn load(row: *mut T) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let vector = |n| _mm512_loadu_si512(row.cast::<__m512i>().add(n));
            match size_of::<T>() {
                8 => Self::of([vector(0), vector(1)]),
                4 => Self::of([vector(0); 2]),
                _ => Self::from_fn(|n| T::load(row.add(n))),
            }
        }
    }

    /// # Safety
    /// The points may be written. If it `streams`, as for [`Lane::store`](super::blocks::Lane::store).
    #[inline]
    #[target_feature(enable = "avx512f")]
    pub unsafe fn store(self, row: *mut T, streams: bool) {
        let to = row.cast::<__m512i>();
        // SAFETY: the caller's promise.
        unsafe {
            if size_of::<T>() >= 4 && streams && to.is_aligned() {
                _mm512_stream_si512(to, self.vectors[0]);
                if size_of::<T>() == 8 {
                    _mm512_stream_si512(to.add(1), self.vectors[1]);
                }
            } else if size_of::<T>() >= 4 {
                _mm512_storeu_si512(to, self.vectors[0]);
                if size_of::<T>() == 8 {
                    _mm512_storeu_si512(to.add(1), self.vectors[1]);
                }
            } else {
                row.cast::<[T; LANES]>().write(each!(n => self.lane(n)));
            }
        }
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    fn of(vectors: [__m512i; 2]) -> Self {
        Self { vectors, bits: 0, bounds: Bounds::UNKNOWN, element: PhantomData }
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    fn of_bits(bits: u16) -> Self {
        // SAFETY: any bytes are a vector.
        Self { bits, ..Self::of(unsafe { std::mem::zeroed() }) }
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    fn from_fn(lane: impl Fn(usize) -> T) -> Self {
        let values = each!(n => lane(n));
        if Self::IS_BOOL {
            let mut bits = 0;
            each!(n => bits |= (values[n].to_word() as u16) << n);
            return Self::of_bits(bits);
        }
        // SAFETY: eight times the values fill two vectors at least, and any bytes are a vector.
        Self::of(unsafe { transmute_copy(&[values; 8]) })
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    pub fn lane(self, n: usize) -> T {
        if Self::IS_BOOL {
            return T::from_word((self.bits >> n & 1).into());
        }
        // SAFETY: the values fit in the vectors, and any bytes are a number.
        unsafe { transmute_copy::<_, [T; LANES]>(&self.vectors)[n] }
    }

    /// Of an integer.
    #[inline]
    #[target_feature(enable = "avx512f")]
    pub fn cast<U: Ops>(self) -> Lanes<U> {
        let lanes = match (T::TYPE, U::TYPE) {
            // SAFETY: any bytes are a vector.
            (ScalarType::I32, ScalarType::I64) => unsafe {
                let [low, high] = transmute::<__m512i, [__m256i; 2]>(self.vectors[0]);
                Lanes::of([_mm512_cvtepi32_epi64(low), _mm512_cvtepi32_epi64(high)])
            },
            _ => Lanes::from_fn(|n| self.lane(n).cast()),
        };
        Lanes { bounds: self.bounds.of::<U>(), ..lanes }
    }

    /// `REAL` and `INTEGER` are the instructions' codes for `test`.
    #[inline]
    #[target_feature(enable = "avx512f")]
    fn compare<const REAL: i32, const INTEGER: i32>(
        self,
        other: Self,
        test: impl Fn(T, T) -> bool,
    ) -> Lanes<bool> {
        let ([a, b], [c, d]) = (self.vectors, other.vectors);
        // SAFETY: any bytes are a vector.
        Lanes::of_bits(unsafe {
            let both = |low: u8, high: u8| _mm512_kunpackb(high.into(), low.into());
            let (twice, single) = (transmute::<__m512i, __m512d>, transmute::<__m512i, __m512>);
            match T::TYPE {
                ScalarType::F64 => both(
                    _mm512_cmp_pd_mask::<REAL>(twice(a), twice(c)),
                    _mm512_cmp_pd_mask::<REAL>(twice(b), twice(d)),
                ),
                ScalarType::I64 => both(
                    _mm512_cmp_epi64_mask::<INTEGER>(a, c),
                    _mm512_cmp_epi64_mask::<INTEGER>(b, d),
                ),
                ScalarType::F32 => _mm512_cmp_ps_mask::<REAL>(single(a), single(c)),
                ScalarType::I32 => _mm512_cmp_epi32_mask::<INTEGER>(a, c),
                _ => Lanes::from_fn(|n| test(self.lane(n), other.lane(n))).bits,
            }
        })
    }
}

/// Each has its instructions, and the bounds of an integer result.
macro_rules! arithmetic {
    ($($name:ident: $($ty:ident $instruction:ident),*; $bounds:ident;)*) => {
        impl<T: Ops> Lanes<T> {$(
            #[inline]
            #[target_feature(enable = "avx512f")]
            #[allow(clippy::missing_transmute_annotations, clippy::useless_transmute)]
            pub fn $name(self, other: Self) -> Self {
                let ([a, b], [c, d]) = (self.vectors, other.vectors);
                let lanes = match T::TYPE {
                    // SAFETY: any bytes are a vector.
                    $(ScalarType::$ty => Self::of(unsafe {
                        transmute([$instruction(transmute(a), transmute(c)), $instruction(transmute(b), transmute(d))])
                    }),)*
                    _ => Self::from_fn(|n| T::$name(self.lane(n), other.lane(n))),
                };
                Self { bounds: self.bounds.$bounds(other.bounds).of::<T>(), ..lanes }
            }
        )*}
    };
}

arithmetic! {
    plus: F64 _mm512_add_pd, F32 _mm512_add_ps, I64 _mm512_add_epi64, I32 _mm512_add_epi32; sum;
    minus: F64 _mm512_sub_pd, F32 _mm512_sub_ps, I64 _mm512_sub_epi64, I32 _mm512_sub_epi32; difference;
    times: F64 _mm512_mul_pd, F32 _mm512_mul_ps; unknown;
    divide: F64 _mm512_div_pd, F32 _mm512_div_ps; unknown;
}

macro_rules! comparisons {
    ($($name:ident: $real:ident $integer:ident;)*) => {
        impl<T: Ops> Lanes<T> {$(
            #[inline]
            #[target_feature(enable = "avx512f")]
            pub fn $name(self, other: Self) -> Lanes<bool> {
                self.compare::<$real, $integer>(other, T::$name)
            }
        )*}
    };
}

comparisons! {
    equal: _CMP_EQ_OQ _MM_CMPINT_EQ;
    not_equal: _CMP_NEQ_UQ _MM_CMPINT_NE;
    less: _CMP_LT_OQ _MM_CMPINT_LT;
    less_or_equal: _CMP_LE_OQ _MM_CMPINT_LE;
    greater: _CMP_GT_OQ _MM_CMPINT_NLE;
    greater_or_equal: _CMP_GE_OQ _MM_CMPINT_NLT;
}

impl Lanes<bool> {
    #[inline]
    #[target_feature(enable = "avx512f")]
    pub fn any(self) -> bool {
        self.bits != 0
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    pub fn and(self, other: Self) -> Self {
        Self::of_bits(self.bits & other.bits)
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    pub fn or(self, other: Self) -> Self {
        Self::of_bits(self.bits | other.bits)
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    pub fn invert(self) -> Self {
        Self::of_bits(!self.bits)
    }

    /// Other lanes, from what `lane` gives for each.
    #[inline]
    #[target_feature(enable = "avx512f")]
    pub fn map<T: Ops>(self, lane: impl Fn(usize) -> T) -> Lanes<T> {
        Lanes::from_fn(lane)
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    pub fn select<T: Ops>(self, then: Lanes<T>, otherwise: Lanes<T>) -> Lanes<T> {
        if self.bounds.0 == 1 {
            return then;
        }
        let (bits, [a, b], [c, d]) = (self.bits, then.vectors, otherwise.vectors);
        let chosen = match size_of::<T>() {
            _ if Lanes::<T>::IS_BOOL => Lanes::of_bits(bits & then.bits | !bits & otherwise.bits),
            8 => Lanes::of([
                _mm512_mask_mov_epi64(c, bits as u8, a),
                _mm512_mask_mov_epi64(d, (bits >> 8) as u8, b),
            ]),
            4 => Lanes::of([_mm512_mask_mov_epi32(c, bits, a); 2]),
            _ => Lanes::from_fn(|n| select(self.lane(n), then.lane(n), otherwise.lane(n))),
        };
        Lanes { bounds: then.bounds.hull(otherwise.bounds), ..chosen }
    }
}

/// The levels of a lookup, and the stored ones among those that the running lanes may have.
#[derive(Clone, Copy)]
pub struct Scan {
    levels: Lanes<i64>,
    line: Line,
    pub low: i64,
    pub high: i64,
}

impl Lanes<i64> {
    /// Whether each is one of the line's positions.
    #[inline]
    #[target_feature(enable = "avx512f")]
    pub fn are_on(self, line: Line) -> Lanes<bool> {
        if line.has(self.bounds.0) && line.has(self.bounds.1) {
            return Lanes::of_bits(u16::MAX);
        }
        self.greater_or_equal(Self::splat(line.first)).and(self.less(Self::splat(line.end())))
    }

    /// `None` if the levels lie too far apart.
    #[inline]
    #[target_feature(enable = "avx512f")]
    pub fn scan(self, line: Line, running: Lanes<bool>) -> Option<Scan> {
        let (mut low, mut high) = (line.nearest(self.bounds.0), line.nearest(self.bounds.1));
        if high - low > LOOSEST {
            let ([a, b], [first, second]) = (self.vectors, running.bits.to_le_bytes());
            low = line.nearest(Ord::min(
                _mm512_mask_reduce_min_epi64(first, a),
                _mm512_mask_reduce_min_epi64(second, b),
            ));
            high = line.nearest(Ord::max(
                _mm512_mask_reduce_max_epi64(first, a),
                _mm512_mask_reduce_max_epi64(second, b),
            ));
            if high - low > WIDEST {
                return None;
            }
        }
        Some(Scan { levels: self, line, low, high })
    }
}

impl Scan {
    /// Each running lane's value at its level, if that is stored. `bottom` is at the line's first.
    ///
    /// # Safety
    /// The lanes' columns may be read, all along the line.
    #[inline]
    #[target_feature(enable = "avx512f")]
    pub unsafe fn load<T: Ops>(self, bottom: *mut T) -> Lanes<T> {
        // SAFETY: the caller's promise.
        unsafe {
            let mut row = bottom.wrapping_offset(self.line.to(self.low));
            let (mut found, mut level) = (Lanes::load(row), self.low);
            while level < self.high {
                (level, row) =
                    (super::isa::opaque(level + 1), row.wrapping_offset(self.line.stride as isize));
                found = self.levels.equal(Lanes::splat(level)).select(Lanes::load(row), found);
            }
            found
        }
    }
}
