#[stencil::function]
fn above(u: &Field<f64>, table: &[f64]) -> f64 {
    if u > 1.0 {
        return (table[1] + u)[K + 1];
    }
    0.0
}

#[stencil]
fn case(u: &Field<f64>, out: &mut Field<f64>, table: &[f64]) {
    for K in forward(..) {
        out = above(u, table);
    }
}
