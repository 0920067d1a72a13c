//! The errors in which rustc plays no part. Those in `stencil-macros/tests/ui` also pin underlines.

mod limits;
mod messages;

use stencil_core::front::lower_source;

/// A stencil with this body, and parameters of most kinds.
fn stencil(body: &str) -> String {
    format!(
        "#[stencil] fn test(u: &Field<f64>, m: &Field<i32>, v: &Field<[f64; 3]>, \
         maybe: Option<&Field<f64>>, table: &[f64], dt: f64, n: i32, \
         top: &mut Field<f64, IJ>, out: &mut Field<f64>) {{ {body} }}"
    )
}

/// The one error of a source text.
#[track_caller]
fn only_error(source: &str) -> String {
    let mut errors = lower_source(source).err().unwrap_or_default();
    assert_eq!(errors.len(), 1, "{errors:#?} in {source:.400}");
    errors.remove(0)
}
