//! What a stencil tells of itself, and `println!`.

use std::process::Command;

use stencil::prelude::*;

#[stencil]
fn diffuse(u: &Field<f64>, out: &mut Field<f64>) {
    let flux = (u[I + 2] - u).exp();
    out = u + flux - flux[J - 1];
}

#[test]
fn the_halos_are_enough_and_no_more() {
    assert_eq!(diffuse::halo("nothing"), None);
    let run = |halo| {
        let mut out = Field::zeros([6; 3], diffuse::halo("out").unwrap());
        diffuse(&Field::zeros([6; 3], halo), &mut out).is_ok()
    };
    assert_eq!(diffuse::halo("u"), Some([2, 1, 0]));
    assert!(run([2, 1, 0]) && !run([1, 1, 0]) && !run([2, 0, 0]));
}

#[test]
fn the_explanation_has_halos_traffic_and_storage() {
    let text = diffuse::explain();
    let halo = "u: I 0 before and 2 after, J 1 before and 0 after";
    for part in [halo, "16 bytes", "OIR", "Decisions", "Storage\n  flux: a "] {
        assert!(text.contains(part), "no `{part}` in\n{text}");
    }
    assert!(diffuse::dot().starts_with("digraph") && diffuse::dot().contains("of flux"));
}

#[stencil::function]
fn halved(x: f32) -> f32 {
    if x == 1.0 {
        println!("halving {x:.2}");
    }
    0.5 * x
}

#[stencil]
fn talk(u: &mut Field<f32>, large: i64) -> f32 {
    let slope = u[I + 1] - u;
    if I == 3 && J == 1 && K == 2 {
        println!("slope = {slope}, {} and {}", large + I as i64, slope > 0.0);
    }
    if u < -1.0 {
        println!("never");
    }
    for K in forward(1..) {
        let below = u[K - 1];
        if below > 110.0 {
            println!("{below} lies below, {}", f32::NAN);
        }
        u = halved(u[K.at(0)]) + u;
    }
    reduce::max(u)
}

#[test]
fn printing_changes_no_value() -> Result<(), Error> {
    let mut u = Field::from_fn([5, 2, 3], [1, 0, 0], |[i, j, k]| (i + 10 * j + 100 * k) as f32);
    assert_eq!(talk(&mut u, 1 << 60)?, 221.0);
    Ok(())
}

#[test]
fn each_println_tells_of_the_first_point_that_reaches_it() {
    let flags = ["--exact", "printing_changes_no_value", "--nocapture"];
    let output = Command::new(std::env::current_exe().unwrap()).args(flags).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    let lines: Vec<_> =
        text.lines().filter_map(|line| Some(line.split_once("talk at ")?.1)).collect();
    assert_eq!(
        lines,
        [
            "I = 3, J = 1, K = 2: slope = 1, 1152921504606846979 and true",
            "I = 0, J = 1, K = 2, the first of 5 points: 115 lies below, NaN",
            "I = 1, J = 0, K = 1, the first of 2 points: halving 1.00",
        ]
    );
}
