//! The calls of a program share a kernel where they may, and give the CPU's bits.

use stencil::prelude::*;

use crate::workloads::stencils::{heat, transport, triad};
use crate::{assert_alike, noisy, stored};

const SHAPE: [usize; 3] = [45, 19, 21];

type Fields<S> = [Field<f64, IJK, S>; 3];

#[stencil]
fn narrow(u: &Field<f64>, out: &mut Field<f32>) {
    out = u as f32;
}

#[stencil]
fn add<T: Real>(u: &Field<T>, out: &mut Field<f64>) {
    out += u as f64;
}

/// Asserts that a program gives the same on both, and that each phrase is in its explanation.
macro_rules! assert_program {
    ($program:ident, $phrases:expr) => {{
        fn run<S: Space>() -> Result<Vec<Vec<f64>>, Error> {
            let mut fields = [1, 2, 3].map(|seed| noisy::<S>(seed, SHAPE, [3; 3]).unwrap());
            $program(&mut fields)?;
            fields.iter().map(|field| stored(field)).collect()
        }
        assert_alike!(run());
        let (_, report) = stencil::explain(run::<Device>);
        let report = report.replace(|letter: char| letter.is_ascii_digit(), "");
        for phrase in $phrases {
            assert!(report.contains(phrase), "no `{phrase}` in\n{report}");
        }
    }};
}

#[test]
fn a_producer_shares_a_kernel_with_the_consumers_of_its_own_points() {
    #[stencil::program]
    fn chain<S: Space>(fields: &mut Fields<S>) -> Result<(), Error> {
        let [u, v, w] = fields;
        let mut single = Field::<f32>::zeros(SHAPE, [0; 3]).to_space::<S>()?;
        heat(u, v, 0.1)?;
        narrow(v, &mut single)?;
        add(&single, w)?;
        add(w, v)?;
        heat(v, u, 0.1)?;
        Ok(())
    }
    let shared =
        "one kernel runs `heat` at line , `narrow` at line , `add` at line , `add` at line \n";
    assert_program!(chain, [shared, "starts a kernel, as `u` of `heat` is assigned, and used"]);
}

#[test]
fn other_work_keeps_its_place_among_the_calls() {
    #[stencil::program]
    fn mixed<S: Space>(fields: &mut Fields<S>) -> Result<(), Error> {
        let [u, v, w] = fields;
        for _ in 0..2 {
            triad(u, v, w, 0.5)?;
            boundary::periodic(w, IJK)?;
            add(w, u)?;
            u.scatter_add(&[[1, 2, 3]], &[4.0])?;
            let mut own = u.zeros_like();
            triad(u, w, &mut own, 2.0)?;
            add(&own, v)?;
        }
        transport(u, v, v, w)?;
        add::on([1..44, 0..19, 0..21]).run(w, u)?;
        Ok(())
    }
    assert_program!(mixed, ["`triad` at line , `add`", "another domain or other tiles"]);
}

#[test]
fn the_same_level_of_a_shifted_domain_is_a_neighbour() {
    #[stencil::program]
    fn shifted<S: Space>(fields: &mut Fields<S>) -> Result<(), Error> {
        let [u, v, w] = fields;
        add::on([0..45, 0..19, 1..21]).run(v, w)?;
        add::on([0..45, 0..19, 0..20]).run(u, v)?;
        Ok(())
    }
    assert_program!(shifted, ["`out` of `add` is assigned, and used at neighbours"]);
}
