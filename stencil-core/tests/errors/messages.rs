//! Each mistake gives one message. `UPDATE_EXPECT=1` renews them.

use expect_test::{Expect, expect};

use crate::{only_error, stencil};

#[track_caller]
fn check(texts: &[&str], source: fn(&str) -> String, expected: Expect) {
    let errors = texts.iter().map(|text| format!("> {text}\n{}\n", only_error(&source(text))));
    expected.assert_eq(&errors.collect::<String>());
}

#[track_caller]
fn bodies(texts: &[&str], expected: Expect) {
    check(texts, stencil, expected);
}

#[track_caller]
fn items(texts: &[&str], expected: Expect) {
    check(texts, str::to_owned, expected);
}

#[test]
fn accesses() {
    bodies(
        &[
            "out = u[0];",
            "out = u[[0, 0, 0]];",
            "out = u[[I + 1, I - 1]];",
            "out = u[I * 2];",
            "out = u[I + RADIUS];",
            "out = out[I.at(0)];",
            "let t = u; out = t[I.at(0)];",
            "out = v;",
            "out = v[3];",
            "out = v.dot(u);",
            "out = v.T;",
            "out = table;",
            "out = maybe;",
        ],
        expect![[r#"
            > out = u[0];
            `u` is a scalar at each point, and cannot be indexed like this
            help: start the index with an axis: `u[I + 1]` is a neighbour, and `u[K.at(n)]` is level `n`
            > out = u[[0, 0, 0]];
            `u` is a scalar at each point, and cannot be indexed like this
            help: an offset names the axes that move; write `u`
            > out = u[[I + 1, I - 1]];
            `I` is named twice
            help: name each axis at most once
            > out = u[I * 2];
            this is neither an offset nor a position
            help: write an offset such as `I + 1`, or a position such as `K.at(n + 1)`; put a component's index in parentheses, as in `v[(K % 3)]`
            > out = u[I + RADIUS];
            an offset along `I` must be known at compile time
            help: the macro cannot see the value of a `const` outside the body; move it inside
            > out = out[I.at(0)];
            `at` along `I` or `J` cannot read `out`, which this stencil assigns
            help: read one field and assign another
            > let t = u; out = t[I.at(0)];
            `at` along `I` or `J` reads only a parameter that the stencil does not assign
            help: store this in a field with an earlier stencil
            > out = v;
            expected a scalar, found a vector of 3
            help: take one component, as in `v[0]`
            > out = v[3];
            there is no component 3
            help: the components are numbered 0 to 2
            > out = v.dot(u);
            `dot` cannot multiply a vector of 3 by a scalar
            help: multiply by a scalar with `*`; a `const` array is a vector only if the body declares it
            > out = v.T;
            a vector of 3 has no member `T`
            help: call the method, as in `x.t()`
            > out = table;
            `table` is a table, not a value
            help: take one element, as in `table[n]`
            > out = maybe;
            `maybe` is optional, not a value
            help: use it inside `if let Some(f) = f { .. }`
        "#]],
    );
}

#[test]
fn assignments() {
    bodies(
        &[
            "dt = 1.0;",
            "let t = u; t = 2.0 * t; t += 1.0;",
            "table[0] = 1.0;",
            "top = u;",
            "out == u;",
            "if out = 0.0 {}",
            "out = if u > 0.0 { u };",
            "out = { top = 1.0; u };",
            "let (a, b) = (u, u, u); out = a + b;",
            "let t = Field::zeros([4; 3], [0; 3]); out = t;",
            "out = u; Ok(())",
        ],
        expect![[r#"
            > dt = 1.0;
            cannot assign to `dt`
            help: make a temporary of it: `let mut dt = dt;`
            > let t = u; t = 2.0 * t; t += 1.0;
            cannot assign twice to `t`
            help: declare it with `let mut t`
            > table[0] = 1.0;
            cannot assign to `table`
            help: a table is only read; use a field
            > top = u;
            `top` has no axis K, but its value varies along K
            help: take one level with `K.at(n)`, reduce with `reduce::sum_over(K, ..)`, or assign it inside `forward`
            > out == u;
            this value is not used
            help: assign it, as in `out = ..;`; a function's value has no `;` after it
            > if out = 0.0 {}
            this assigns, and is no condition
            help: compare with `==`
            > out = if u > 0.0 { u };
            this `if` gives no value where its condition is false
            help: add an `else` with a value, or end the branch with `;`
            > out = { top = 1.0; u };
            a block that is used as a value cannot assign to `top`, which is declared outside it
            help: assign it in a statement of its own
            > let (a, b) = (u, u, u); out = a + b;
            this pattern does not fit a tuple (a scalar, a scalar, a scalar)
            help: give each part a name or a `_`
            > let t = Field::zeros([4; 3], [0; 3]); out = t;
            `Field::zeros` is not a `#[stencil::function]`
            help: a temporary needs no allocation: write `let mut t = 0.0;`
            > out = u; Ok(())
            `Ok` is not a `#[stencil::function]`
            help: leave it out: the body gives no `Result`, and fails with `assert!`
        "#]],
    );
}

#[test]
fn loops() {
    bodies(
        &[
            "for K in forward(1, None) {}",
            "for K in forward(..) { for K in forward(..) {} }",
            "for K in forward(..) { break; }",
            "for K in forward(..m) { out = u; }",
            "if u > 0.0 { for K in forward(..) { out = u; } }",
            "for K in forward(..) { out[K + 1] = u; }",
            "for k in 1..K.len() { out = out[K - 1]; }",
            "loop { out += u; }",
            "for x in table { out += x; }",
            "for n in 0..9 { out += v[n]; }",
        ],
        expect![[r#"
            > for K in forward(1, None) {}
            `forward` takes one range
            help: write `forward(..)` for all levels, `forward(1..-1)` for the inner ones, or `forward(..1)` for level 0
            > for K in forward(..) { for K in forward(..) {} }
            `for K` loops do not nest
            help: end the outer loop first, or read other levels with `for n in 0..K.len()` and `u[K.at(n)]`
            > for K in forward(..) { break; }
            a `for K` loop cannot be left early
            help: carry a flag, `let mut done: Field<bool, IJ> = false;`, and put the body under `if !done`
            > for K in forward(..m) { out = u; }
            this bound varies along K
            help: use a scalar or a `Field<i32, IJ>`, or one level of it as in `top[K.at(0)]`
            > if u > 0.0 { for K in forward(..) { out = u; } }
            a `for K` loop cannot stand under a condition that varies along K
            help: move the `if` inside the loop
            > for K in forward(..) { out[K + 1] = u; }
            at an end of the loop, this store to `out` lands outside the domain
            help: leave that level out, as in `for K in forward(..-1)` for a store at `K + 1`
            > for k in 1..K.len() { out = out[K - 1]; }
            a run-time loop iterates at each point by itself, so it cannot read `out`, which it assigns, at an offset
            help: for a recurrence along K write `for K in forward(..)`; else give the loop known bounds, or call the stencil in a loop of a `#[stencil::program]`
            > loop { out += u; }
            this loop never ends
            help: leave it with `break`
            > for x in table { out += x; }
            a `for` loop needs a range with both bounds
            help: write `for n in 0..count` and index with `n`, or `for K in forward(..)` for the levels
            > for n in 0..9 { out += v[n]; }
            there is no component 3
            help: the components are numbered 0 to 2
        "#]],
    );
}

#[test]
fn reductions() {
    bodies(
        &[
            "out = reduce::mean(u);",
            "out = sum(u);",
            "out = maxval(u);",
            "out = max(u);",
            "out = u.max();",
            "for K in forward(..) { out = reduce::sum(u); }",
            "if u > 0.0 { out = reduce::sum(u); }",
        ],
        expect![[r#"
            > out = reduce::mean(u);
            there is no reduction `mean`
            help: the reductions are `sum`, `min`, `max`, `any` and `all`, and each with `_over`
            > out = sum(u);
            `sum` is not a `#[stencil::function]`
            help: write `reduce::sum(..)`
            > out = maxval(u);
            `maxval` is not a `#[stencil::function]`
            help: write `reduce::max(..)`
            > out = max(u);
            `max` is not a `#[stencil::function]`
            help: for one value over the domain, write `reduce::max(u)`
            > out = u.max();
            `max` takes one argument
            help: for one value over the domain, write `reduce::max(..)`
            > for K in forward(..) { out = reduce::sum(u); }
            a reduction cannot stand inside a `for K` loop
            help: reduce before the loop; to choose levels, reduce `if K < n { e } else { 0.0 }`
            > if u > 0.0 { out = reduce::sum(u); }
            a reduction cannot stand under a condition that varies from point to point
            help: reduce first with `let`, or move the condition inside, as in `reduce::sum(if c { x } else { 0.0 })`
        "#]],
    );
}

#[test]
fn expressions() {
    bodies(
        &[
            "if u { out = u; }",
            "out = float(n);",
            "out = n as u32 as f64;",
            "out = pow(u, 1.5);",
            "out = np.ones(3);",
            "out = u.abs;",
            "out = u.iter().map(|x| x * x);",
            "let small: u8 = 300;",
            "panic!();",
        ],
        expect![[r#"
            > if u { out = u; }
            mismatched types: expected `bool`, found `f64`
            help: compare it, as in `x > 0.0`
            > out = float(n);
            `float` is not a `#[stencil::function]`
            help: convert with `as`, as in `n as f64`
            > out = n as u32 as f64;
            a stencil cannot compute with `u32`
            help: use `f32`, `f64`, `i8`, `i16`, `i32`, `i64`, `u8` or `bool`
            > out = pow(u, 1.5);
            `pow` is not a `#[stencil::function]`
            help: mathematical functions are methods: write `u.powf(1.5)`
            > out = np.ones(3);
            a stencil cannot use `np`
            help: write what happens at one point, as in `out = 2.0 * u;`
            > out = u.abs;
            a scalar has no member `abs`
            help: call the method, as in `x.abs()`
            > out = u.iter().map(|x| x * x);
            a stencil has no method `map`
            help: a statement covers all points, as in `out = 2.0 * u;`
            > let small: u8 = 300;
            `300` is out of range for `u8`
            help: use a wider type
            > panic!();
            a stencil cannot use `panic!`
            help: write `assert!(false, "..")`
        "#]],
    );
}

#[test]
fn signatures() {
    items(
        &[
            "#[stencil] fn f(dt: f64) {}",
            "#[stencil] fn f(u: &mut Field<f64>, dt: &f64) {}",
            "#[stencil] fn f(u: &mut Field<usize>) {}",
            "#[stencil] fn f(u: &mut Field<[f64; N]>) {}",
            "#[stencil] fn f(u: &mut Field<f64, IJ>) { u = u[K + 1]; u = u[K - 1]; }",
            "#[stencil] fn f(u: &Field<f64>) -> f64 { u }",
            "#[stencil] fn f(u: &Field<f64>) -> Result<(), Error> {}",
            "#[stencil(R in [1])] fn f(u: &Field<f64>) {}",
            "#[stencil::function] fn f(u: &mut Field<f64>) {}",
            "#[stencil::function] fn f(x: f64) -> f64 { x; }",
            "#[stencil::function] fn f(x: f64) -> f64 { f(x) }",
        ],
        expect![[r#"
            > #[stencil] fn f(dt: f64) {}
            a stencil needs a field that is not optional
            help: its fields give a stencil its grid: add a parameter such as `out: &mut Field<f64>`
            > #[stencil] fn f(u: &mut Field<f64>, dt: &f64) {}
            a stencil cannot take a reference to this type
            help: pass a scalar or an array by value, a table as `&[T]`, and a field as `&Field<T>`
            > #[stencil] fn f(u: &mut Field<usize>) {}
            a field or a table cannot hold this type
            help: use `i32` or `i64`: any integer can be an index
            > #[stencil] fn f(u: &mut Field<[f64; N]>) {}
            an array's length must be a literal here
            help: write the number, as in `[f64; 3]`: the compiler splits a vector into its components
            > #[stencil] fn f(u: &mut Field<f64, IJ>) { u = u[K + 1]; u = u[K - 1]; }
            this stencil has no axis `K`: its fields are over IJ
            help: give it a field that has `K`, or use another axis
            > #[stencil] fn f(u: &Field<f64>) -> f64 { u }
            a stencil returns one value, but this varies along I
            help: reduce it, as in `reduce::sum(..)`, or assign it to a field
            > #[stencil] fn f(u: &Field<f64>) -> Result<(), Error> {}
            the body does not return a `Result`
            help: write only the type of the value, or none: a stencil's function returns a `Result` of it
            > #[stencil(R in [1])] fn f(u: &Field<f64>) {}
            `R` is not a const generic of this stencil
            help: declare it, as in `fn f<const R: i32>(..)`
            > #[stencil::function] fn f(u: &mut Field<f64>) {}
            a stencil function is pure, and cannot take `&mut`
            help: take it with `&`, and return the new value
            > #[stencil::function] fn f(x: f64) -> f64 { x; }
            this value is not used
            help: assign it, as in `out = ..;`; a function's value has no `;` after it
            > #[stencil::function] fn f(x: f64) -> f64 { f(x) }
            a stencil function cannot be recursive
            help: write a loop
        "#]],
    );
}

#[test]
fn a_sweep_reads_no_level_of_a_loop_that_a_branch_may_skip() {
    let in_sweep = |test: &str| {
        let call = stencil("for K in forward(..) { out = above(u, dt); }");
        let branch = "let mut x = u; while x > 0.3 { x *= 0.5; } x[K + 1]";
        format!(
            "#[stencil::function] fn above(u: &Field<f64>, dt: f64) -> f64 \
             {{ if {test} {{ {branch} }} else {{ 0.0 }} }} {call}"
        )
    };
    check(
        &["u > 1.0", "K < 3 || dt > 0.0"],
        in_sweep,
        expect![[r#"
        > u > 1.0
        `x` depends on a run-time loop inside a branch on data, and is read at a neighbour, where that branch may not be taken
        help: compute it before the branch with a value for every point, as in `let q = if d != 0 { a / d } else { 0 };`
        > K < 3 || dt > 0.0
        `x` depends on a run-time loop inside a branch on data, and is read at a neighbour, where that branch may not be taken
        help: compute it before the branch with a value for every point, as in `let q = if d != 0 { a / d } else { 0 };`
    "#]],
    );
}
