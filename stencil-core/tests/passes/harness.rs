//! From the body of a stencil to what the compiler made of it.

use expect_test::Expect;
use stencil_core::front::lower_source;
use stencil_core::oir::Stencil;
use stencil_core::{Options, compile};

/// A body has those of these parameters that it names.
const PARAMETERS: [(&str, &str); 13] = [
    ("a", "&Field<f64>"),
    ("b", "&Field<f64>"),
    ("u", "&Field<f64>"),
    ("out", "&mut Field<f64>"),
    ("x", "&mut Field<f64>"),
    ("ground", "&Field<f64, IJ>"),
    ("top", "&mut Field<f64, IJ>"),
    ("height", "&Field<f64, K>"),
    ("slice", "&mut Field<f64, JK>"),
    ("level", "&Field<i32>"),
    ("extra", "Option<&Field<f64>>"),
    ("dt", "f64"),
    ("table", "&[f64]"),
];

const FUNCTIONS: &str = "
    #[stencil::function]
    fn curvature(u: &Field<f64>) -> f64 { u[I - 1] - 2.0 * u + u[I + 1] }";

/// A body that ends in an expression returns it, as an `f64`.
pub fn lower(body: &str) -> Stencil {
    let words: Vec<_> = body.split(|letter: char| !letter.is_alphanumeric()).collect();
    let named = PARAMETERS.iter().filter(|(name, _)| words.contains(name));
    let parameters: String = named.map(|(name, ty)| format!("{name}: {ty},")).collect();
    let result = if body.ends_with([';', '}']) { "" } else { "-> f64" };
    lower_source(&format!("{FUNCTIONS} #[stencil] fn test({parameters}) {result} {{ {body} }}"))
        .unwrap()
}

/// The decisions, the homes of temporaries, and the loops.
#[track_caller]
pub fn check_schedule(body: &str, expected: Expect) {
    let compiled = compile(lower(body), &Options::default());
    let notes = compiled.decisions() + &compiled.storage();
    let notes: String = notes.lines().map(|line| format!("// {line}\n")).collect();
    expected.assert_eq(&(notes + &compiled.schedule()));
}
