//! Past a limit there is one clear error, and up to it the whole compiler runs.

use proc_macro2::TokenStream;
use stencil_core::{expand, limits};

use crate::{only_error, stencil};

/// Runs with the stack that rustc gives a macro.
fn as_in_rustc<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(8 << 20);
        thread.spawn_scoped(scope, work).unwrap().join().unwrap()
    })
}

#[track_caller]
fn refuses(source: &str, words: &str) {
    let error = as_in_rustc(|| only_error(source));
    assert!(error.contains(words) && error.contains("\nhelp: "), "{error}");
}

#[track_caller]
fn compiles(body: &str) {
    let expanded = as_in_rustc(|| {
        expand::stencil(TokenStream::new(), stencil(body).parse().unwrap(), 0).to_string()
    });
    let error = expanded.find("compile_error").map(|at| &expanded[at..]);
    assert!(error.is_none(), "{:.300}", error.unwrap_or_default());
    assert!(expanded.contains("__kernels"));
}

/// Functions `f0` to `f{levels}`, each with `body`, in which `inner` is the one before.
fn tower(levels: usize, body: &str) -> String {
    let function =
        |level, body: &str| format!("#[stencil::function] fn f{level}(x: f64) -> f64 {{ {body} }}");
    let upper =
        (0..levels).map(|level| function(level + 1, &body.replace("inner", &format!("f{level}"))));
    function(0, "x") + &upper.collect::<String>()
}

fn nested(open: &str, core: &str, close: &str, depth: usize) -> String {
    open.repeat(depth) + core + &close.repeat(depth)
}

#[test]
fn unrolling() {
    let unrolled = |count: usize| format!("for _ in 0..{count} {{ out += u; }}");
    let words = "more than 20000 unrolled iterations";
    refuses(&stencil(&unrolled(1_000_000)), words);
    refuses(&stencil(&format!("for _ in 0..1000 {{ {} }}", unrolled(1000))), words);
    refuses(&stencil("for _ in 0..=9223372036854775807_i64 {}"), words);
    refuses(&stencil(&unrolled(limits::EXPANSIONS + 1)), words);
    compiles(&unrolled(limits::EXPANSIONS));
}

#[test]
fn inlining() {
    let in_sweep = stencil("for K in forward(..) { out = f12(u); }");
    refuses(&(tower(12, "inner(x[K - 1]) + inner(x[K + 1])") + &in_sweep), "statements to search");
    let deep = tower(3, &("inner(x)".to_owned() + &" + x".repeat(400)));
    refuses(&(deep + &stencil("out = f3(u);")), "more than 1000 levels of nested expressions");
}

#[test]
fn functions_that_double_at_forty_levels() {
    refuses(
        &(tower(40, "inner(x) + inner(x[I + 1])") + &stencil("out = f40(u);")),
        "this stencil is too large",
    );
}

#[test]
fn statements_and_operations() {
    refuses(
        &stencil("let mut a = [u; 1000]; for _ in 0..21 { a += u; }"),
        "more than 20000 statements",
    );
    let products = "let a = [[u; 32]; 32]; for _ in 0..7 { out = a.dot(a)[0][0]; }";
    refuses(&stencil(products), "more than 400000 operations");
}

#[test]
fn long_and_deep_expressions() {
    let sum = |terms: usize| format!("out = u{};", " + u".repeat(terms - 1));
    let brackets = |depth| format!("out = {};", nested("(", "u", ")", depth));
    let branches = |depth| nested("if u > 0.0 {", "out = u;", "}", depth);
    let negations = |depth| format!("out = {}u;", "- ".repeat(depth));
    for body in [sum(20_000), brackets(1000), branches(1000), negations(20_000)] {
        refuses(&stencil(&body), "too long, or nested too deeply");
    }
    for body in [sum(980), brackets(145), branches(100), negations(990)] {
        compiles(&body);
    }
}

#[test]
fn conditions() {
    let choice = |arms| {
        let arms: String = (0..arms).map(|arm| format!("{arm} => {arm}.0,")).collect();
        format!("out = match m {{ {arms} _ => u }};")
    };
    refuses(&stencil(&choice(limits::CONDITION_TERMS + 1)), "more than 2000 tests");
    compiles(&choice(limits::CONDITION_TERMS));
}

#[test]
fn run_time_loops() {
    let loops = |depth| nested("for _ in 0..n {", "out += u;", "}", depth);
    refuses(&stencil(&loops(limits::LOOP_DEPTH + 1)), "more than 6 nested run-time loops");
    compiles(&loops(limits::LOOP_DEPTH));
}

#[test]
fn offsets_and_levels() {
    for offset in ["I + (1 << 40)", "K + 1099511627776", "J + 2_i64.pow(40)"] {
        refuses(
            &stencil(&format!("out = u[{offset}];")),
            "an offset of 1099511627776 is beyond the limit of 1024",
        );
    }
    refuses(&stencil("out = u[I - 1025];"), "beyond the limit");
    refuses(&stencil("for K in forward(1099511627776..) { out = u; }"), "within 10000 of an end");
    compiles("out = u[[I - 1024, J + 1024, K + 1024]];");
    compiles("for K in forward(10000..) { out += out[K - 1]; }");
}

#[test]
fn arrays() {
    let doubling = "let t = u;".to_owned() + &"let t = (t, t);".repeat(40);
    for body in [
        "let a = [u; 1025];",
        "let a = [0.0; 1000000000];",
        "let a = [[[0.0; 1000]; 1000]; 1000];",
        "let a: [f64; 99999999999999999999999];",
        &doubling,
    ] {
        refuses(&stencil(body), "more than 1024 components");
    }
    compiles("let a = [u; 1024]; out = a.sum() + a[m];");
}

#[test]
fn listed_constants() {
    let values = "[1, 2, 3, 4, 5, 6, 7, 8, 9]";
    let source = format!(
        "#[stencil(A in {values}, B in {values})] fn f<const A: i32, const B: i32>(u: &Field<f64>) {{}}"
    );
    refuses(&source, "more than 64 combinations");
}
