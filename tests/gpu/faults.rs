//! Refusals and faults are those of the CPU, and leave the card usable.

use stencil::Tiles;
use stencil::prelude::*;

use crate::workloads::stencils::transport;
use crate::{assert_alike, noisy, stored};

#[stencil]
fn look_up(index: &Field<i32>, table: &[f64], out: &mut Field<f64>) {
    let found = table[index];
    assert!(found < 100.0, "entry {index} is {found}");
    out = found + (60 / (index - 3)) as f64;
}

/// Zeros, but for one point.
fn indices<S: Space>(odd_one: i32) -> Result<Field<i32, IJK, S>, Error> {
    let value = |at| if at == [34, 9, 3] { odd_one } else { 0 };
    Field::<i32>::from_fn([40, 12, 5], [0; 3], value).to_space()
}

const TABLE: [f64; 4] = [1.0, 2.0, 250.5, 4.0];

#[test]
fn a_fault_has_the_words_and_the_point_of_the_cpu() {
    fn calls<S: Space>() -> Result<(Vec<String>, Vec<f64>), Error> {
        let (mut out, mut errors) = (noisy::<S>(1, [40, 12, 5], [0; 3])?, Vec::new());
        for index in [-1, 4, 2, 3] {
            let call = look_up::on([0..40, 0..12, 2..5]).run(&*indices(index)?, &TABLE, &mut out);
            let error = call.unwrap_err();
            assert!(error.is_fault() && error.to_string().contains("I = 34, J = 9, K = 3"));
            errors.push(error.to_string());
        }
        errors.push(look_up(&*indices(0)?, &[], &mut out).unwrap_err().is_fault().to_string());
        look_up(&*indices(1)?, &TABLE, &mut out)?;
        Ok((errors, stored(&out)?))
    }
    assert_alike!(calls());
}

/// The stand-in fills new memory with NaNs.
#[test]
fn an_empty_table_lets_no_unwritten_memory_into_a_field() -> Result<(), Error> {
    let mut out = noisy::<Device>(1, [40, 12, 5], [0; 3])?;
    assert!(look_up(&*indices(0)?, &[], &mut out).unwrap_err().is_fault());
    assert!(stored(&out)?.iter().all(|value| value.is_finite()));
    Ok(())
}

#[test]
fn a_program_reports_a_fault_before_other_code_runs() {
    #[stencil::program]
    fn steps(
        [good, bad]: &[Field<i32, IJK, Device>; 2],
        out: &mut Field<f64, IJK, Device>,
        faulty_step: usize,
        log: &mut Vec<&str>,
    ) -> Result<(), Error> {
        for step in 0..5 {
            if step == faulty_step {
                look_up(bad, &TABLE, out)?;
            }
            look_up(good, &TABLE, out)?;
        }
        log.push("done");
        Ok(())
    }
    let fields = [0, 2].map(|index| indices(index).unwrap());
    let (mut out, mut log) = (noisy(1, [40, 12, 5], [0; 3]).unwrap(), Vec::new());
    let error = steps(&fields, &mut out, 2, &mut log).unwrap_err().to_string();
    assert!(error.ends_with("entry 2 is 250.5") && log.is_empty(), "{error}");
    steps(&fields, &mut out, 9, &mut log).unwrap();
    assert_eq!(log, ["done"]);
}

#[test]
fn a_fault_ends_a_loop_that_it_makes_endless() {
    #[stencil]
    fn count_down(step: &Field<i32, I>, out: &mut Field<i32, I>) {
        out = 10;
        while out > 0 {
            assert!(step > 0);
            out -= step;
        }
    }
    let step = Field::<i32, I>::from_slice(&[3, 0, 1], [3], [0]).unwrap().to_device().unwrap();
    let error = count_down(&step, &mut step.zeros_like()).unwrap_err().to_string();
    assert!(error.contains("I = 1"), "{error}");
}

#[test]
fn a_refusal_writes_nothing() {
    let field = |halo| noisy::<Device>(1, [8, 8, 2], [halo, halo, 0]).unwrap();
    let (wide, narrow, mut out) = (field(3), field(2), field(0));
    let before = stored(&out).unwrap();
    let mut refusal = |tiles, q: &Field<f64, IJK, Device>| {
        let error = Device::with_tiles(tiles, || transport(q, &wide, &wide, &mut out)).unwrap_err();
        assert!(!error.is_fault());
        error.to_string()
    };
    assert!(refusal(Tiles::Automatic, &narrow).starts_with("transport: `q` needs the positions"));
    for tile in [[0, 8], [64, 17], [usize::MAX; 2]] {
        assert!(refusal(Tiles::Fixed(tile), &wide).ends_with("must have 1 to 1024 columns"));
    }
    assert!(refusal(Tiles::Fixed([1024, 1]), &wide).contains("bytes of shared memory"));
    assert_eq!(stored(&out).unwrap(), before);
}
