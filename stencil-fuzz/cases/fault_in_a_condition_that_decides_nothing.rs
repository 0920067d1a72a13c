#[stencil]
fn case(u: &Field<f64>, out: &mut Field<f64>, table: &[u8]) {
    out = if table[1] > 1 { u } else { u };
}
