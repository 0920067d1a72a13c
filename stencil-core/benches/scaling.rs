//! How the macro's time grows from 100 statements to 1,000, over 40 fields.
//!
//! Users' macros are built without optimisation, so run it that way:
//!
//! ```text
//! CARGO_PROFILE_BENCH_OPT_LEVEL=0 cargo bench -p stencil-core --features compiler --bench scaling
//! ```

use std::time::Instant;

use proc_macro2::TokenStream;

/// The fields `a0..` that are read, and as many `b0..` that are assigned.
const FIELDS: usize = 20;
const TRIES: usize = 3;

/// Gives the `n`th statement of a body.
type Shape = fn(usize) -> String;

const SHAPES: [(&str, Shape); 7] = [
    ("chain with offsets", |n| match n % 5 {
        0 if n == 0 => "let t = a0;".into(),
        4 => format!("{} += t;", b(n / 5)),
        _ => format!("let t = t[{}] * {} + t;", ["I + 1", "J + 1", "I - 1", "J - 1"][n % 4], a(n)),
    }),
    ("independent", |n| format!("{} += {n}.5 * {}[I + 1] - {};", b(n), a(7 * n), a(3 * n))),
    ("updates in place", |n| {
        format!("{0} = {1}[I + 1] + {0}[J - 1] * {2};", b(n), b(n + 19), a(n))
    }),
    ("sweeps both ways", |n| {
        let (order, level) = [("forward(1..)", "K - 1"), ("backward(..-1)", "K + 1")][n % 2];
        format!("for K in {order} {{ {} += {} * {}[{level}]; }}", b(n), a(n), b(n + 1))
    }),
    ("sweeps upwards", |n| {
        format!("for K in forward(1..) {{ {} += {} * {}[K - 1]; }}", b(n), a(n), b(n + 1))
    }),
    ("branches", |n| format!("if {} > {} {{ {} += {}[I + 1]; }}", b(n), a(n), b(n + 1), a(n + 3))),
    ("regions", |n| {
        format!("if {} == {} {{ {} += {}; }}", ["I", "J", "K"][n % 3], n % 4, b(n), b(n + 1))
    }),
];

fn a(number: usize) -> String {
    format!("a{}", number % FIELDS)
}

fn b(number: usize) -> String {
    format!("b{}", number % FIELDS)
}

/// The least time that the attribute takes, in seconds.
fn time(shape: Shape, statements: usize) -> f64 {
    let pair = |n| format!("{}: &Field<f64>, {}: &mut Field<f64>,", a(n), b(n));
    let parameters: String = (0..FIELDS).map(pair).collect();
    let body: String = (0..statements).map(shape).collect();
    let item: TokenStream = format!("fn large({parameters}) {{ {body} }}").parse().expect("tokens");
    let once = |_| {
        let start = Instant::now();
        let expanded = stencil_core::expand::stencil(TokenStream::new(), item.clone(), 0);
        let seconds = start.elapsed().as_secs_f64();
        assert!(!expanded.to_string().contains("compile_error"), "the stencil is refused");
        seconds
    };
    (0..TRIES).map(once).fold(f64::INFINITY, f64::min)
}

fn main() {
    println!("{:20} {:>8} {:>8} {:>6}", "statements", "100", "1,000", "ratio");
    for (name, shape) in SHAPES {
        let (small, large) = (time(shape, 100), time(shape, 1000));
        println!("{name:20} {small:7.3}s {large:7.3}s {:6.1}", large / small);
    }
}
