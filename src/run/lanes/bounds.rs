//! What scalar code knows of all lanes at once.

use stencil_core::scalar::Ops;

/// Each lane of an integer or a `bool` is `least` plus at most `spread`, in the wrapping arithmetic of
/// its type. They are worked out beside the lanes, so a lookup does not wait for those to know its levels.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Bounds {
    pub(super) least: i64,
    pub(super) spread: u64,
}

impl Bounds {
    pub(super) const UNKNOWN: Self = Self { least: 0, spread: u64::MAX };

    #[inline(always)]
    pub(super) fn exactly<T: Ops>(value: T) -> Self {
        if T::TYPE.is_real() { Self::UNKNOWN } else { Self { least: value.to_i64(), spread: 0 } }
    }

    /// Of the integer `T` as a `U`, which need not wrap where `T` does.
    #[inline(always)]
    pub(super) fn cast<T: Ops, U: Ops>(self) -> Self {
        if !U::TYPE.is_integer() {
            return Self::UNKNOWN;
        } else if size_of::<U>() <= size_of::<T>() {
            return self;
        }
        let is_signed = T::from_i64(-1).to_i64() < 0;
        let greatest = u64::MAX >> (64 - 8 * size_of::<T>() + usize::from(is_signed));
        let least = T::from_i64(self.least).to_i64();
        let fits = self.spread <= greatest.wrapping_sub(least as u64);
        Self { least, spread: if fits { self.spread } else { u64::MAX } }
    }

    #[inline(always)]
    pub(super) fn sum(self, other: Self) -> Self {
        Self {
            least: self.least.wrapping_add(other.least),
            spread: self.spread.saturating_add(other.spread),
        }
    }

    #[inline(always)]
    pub(super) fn difference(self, other: Self) -> Self {
        self.sum(Self {
            least: other.least.wrapping_add_unsigned(other.spread).wrapping_neg(),
            ..other
        })
    }

    #[inline(always)]
    pub(super) fn unknown(self, _: Self) -> Self {
        Self::UNKNOWN
    }

    #[inline(always)]
    pub(super) fn hull(self, other: Self) -> Self {
        let least = Ord::min(self.least, other.least);
        let spread = |one: Self| (one.least.wrapping_sub(least) as u64).saturating_add(one.spread);
        Self { least, spread: Ord::max(spread(self), spread(other)) }
    }
}
