//! The one error type.

use std::fmt;

use stencil_core::table::{Footprint, Site};

/// Why a call failed.
///
/// A *refusal* comes before anything is written: shapes disagree, say, or a halo is too small. A
/// *fault* comes while a stencil runs, and leaves the values of its outputs unspecified.
///
/// ```
/// use stencil::prelude::*;
///
/// let mut surface = Field::<f64, IJ>::zeros([4, 4], [1, 1]);
/// let error = boundary::nearest(&mut surface, K).unwrap_err();
/// assert!(!error.is_fault());
/// assert_eq!(error.to_string(), "boundary::nearest: a field over IJ has no axis K");
/// ```
pub struct Error(Box<Details>);

struct Details {
    message: String,
    is_fault: bool,
}

impl Error {
    #[cold]
    pub(crate) fn refusal(message: String) -> Self {
        Self(Box::new(Details { message, is_fault: false }))
    }

    /// Another process's error.
    #[cfg(feature = "mpi")]
    pub(crate) fn relayed(message: String, is_fault: bool) -> Self {
        Self(Box::new(Details { message, is_fault }))
    }

    /// `at` is in the fields' positions, and `message` is that of an assertion.
    #[cold]
    pub(crate) fn fault(
        footprint: &Footprint,
        site: &Site,
        at: [i64; 3],
        message: Option<String>,
    ) -> Self {
        let message = site.describe(footprint, at, message);
        Self(Box::new(Details { message, is_fault: true }))
    }

    /// Whether a stencil failed while it ran: by an index out of range, an integer division by
    /// zero or a failed `assert!`.
    pub fn is_fault(&self) -> bool {
        self.0.is_fault
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

/// The bare message, since this is what `main` and `unwrap` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
