//! The words of the language that look like functions. They mean something only in a stencil's
//! body, and are declared here so that they can be imported and looked up.

#![allow(non_camel_case_types)]

/// `for K in forward(1..) { .. }` runs its whole body for one level, then for the one above.
pub enum forward {}

/// `for K in backward(..-1) { .. }` runs its whole body for one level, then for the one below.
pub enum backward {}

/// `for K in parallel(1..-1) { .. }` is the condition that `K` is in the range.
pub enum parallel {}

/// Reductions, in a stencil's body. A NaN anywhere makes the result NaN.
///
/// ```
/// use stencil::prelude::*;
///
/// #[stencil]
/// fn heaviest_column(mass: &Field<f64>) -> f64 {
///     reduce::max(reduce::sum_over(K, mass))
/// }
///
/// let mass = Field::from_fn([3, 3, 10], [0; 3], |[i, _, _]| i as f64);
/// assert_eq!(heaviest_column(&mass)?, 20.0);
/// # Ok::<(), stencil::Error>(())
/// ```
pub mod reduce {
    macro_rules! reductions {
        ($($whole:ident $partial:ident $what:literal)*) => {$(
            #[doc = concat!("`", stringify!($whole), "(e)` gives ", $what, " over the domain.")]
            pub enum $whole {}
            #[doc = concat!("`", stringify!($partial), "(K, e)` gives ", $what, " along the named axes.")]
            pub enum $partial {}
        )*};
    }

    reductions! {
        sum sum_over "the sum of `e`"
        min min_over "the least `e`"
        max max_over "the greatest `e`"
        any any_over "whether `e` holds anywhere"
        all all_over "whether `e` holds everywhere"
    }
}
