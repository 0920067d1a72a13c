//! Errors as rustc shows them. `TRYBUILD=overwrite cargo test -p stencil-macros` renews the outputs.
//!
//! They stand in this crate because trybuild builds all development dependencies once more.

#[test]
fn each_mistake_gives_its_error() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
