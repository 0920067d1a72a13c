//! Comparing two fields.

use std::fmt;

use stencil_core::scalar::Ops;

use crate::{Axes, Element, Error, Field, FieldRef, IJK};

/// How two fields differ over their interior, from [`FieldRef::compare`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Comparison<T, A: Axes = IJK> {
    /// The greatest absolute difference of any component. It is NaN if either field has a NaN,
    /// so that no test `max < tolerance` passes.
    pub max: f64,
    /// The root mean square of the differences.
    pub rms: f64,
    /// The number of points whose values are not equal.
    pub differing: usize,
    /// The first position with the difference `max`, and both fields' values there; `None` if no
    /// point differs.
    pub worst: Option<(A::Position, T, T)>,
}

impl<T: Element, A: Axes> FieldRef<T, A> {
    /// Compares the interiors, and finds the worst point.
    ///
    /// ```
    /// use stencil::prelude::*;
    ///
    /// let u = Field::<f64, K>::from_slice(&[1.0, 2.0, 3.0, 4.0], [4], [0])?;
    /// let exact = Field::<f64, K>::from_slice(&[1.0, 2.0, 3.5, 4.0], [4], [1])?;
    /// let error = u.compare(&exact)?;
    /// assert_eq!((error.max, error.worst), (0.5, Some(([2], 3.0, 3.5))));
    /// assert_eq!(
    ///     error.to_string(),
    ///     "1 point differs, by at most 5.000e-1 (rms 2.500e-1), at [2]: 3.0 against 3.5",
    /// );
    /// # Ok::<(), stencil::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the shapes differ. The halos may.
    pub fn compare(&self, other: &Self) -> Result<Comparison<T, A>, Error> {
        self.require_shape_of(other, "compare")?;
        let (mut max, mut norm, mut differing, mut worst) = (0.0_f64, 0.0_f64, 0, None);
        for position in self.positions() {
            let (ours, theirs) = (self.get(position), other.get(position));
            differing += usize::from(ours != theirs);
            for (&a, &b) in ours.components().iter().zip(theirs.components()) {
                let distance = distance(a, b);
                norm = norm.hypot(distance);
                if distance > max || (distance.is_nan() && !max.is_nan()) {
                    (max, worst) = (distance, Some((position, ours, theirs)));
                }
            }
        }
        let scalars = (self.positions().len() * T::COMPONENTS).max(1) as f64;
        let rms = if max.is_nan() { max } else { norm / scalars.sqrt() };
        Ok(Comparison { max, rms, differing, worst })
    }
}

/// Zero just for equal values, infinities and large integers included.
fn distance<S: Ops>(a: S, b: S) -> f64 {
    match (a == b, S::TYPE.is_real()) {
        (true, _) => 0.0,
        (false, true) => (a.cast::<f64>() - b.cast::<f64>()).abs(),
        (false, false) => a.to_i64().abs_diff(b.to_i64()) as f64,
    }
}

impl<T: Element, A: Axes> fmt::Display for Comparison<T, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((position, ours, theirs)) = self.worst else {
            return f.write_str("no point differs");
        };
        let Self { max, rms, differing, .. } = self;
        let verb = if *differing == 1 { "point differs" } else { "points differ" };
        write!(
            f,
            "{differing} {verb}, by at most {max:.3e} (rms {rms:.3e}), \
             at {position:?}: {ours:?} against {theirs:?}"
        )
    }
}

/// Whether the interiors have the same shape and equal values.
impl<T: Element, A: Axes> PartialEq for FieldRef<T, A> {
    fn eq(&self, other: &Self) -> bool {
        self.shape() == other.shape() && self.iter().eq(other.iter())
    }
}

/// Whether the interiors have the same shape and equal values.
impl<T: Element, A: Axes> PartialEq for Field<T, A> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}
