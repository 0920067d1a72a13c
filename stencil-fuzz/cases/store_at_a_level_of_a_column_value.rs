#[stencil]
fn case(out: &mut Field<f64>) {
    let mut t: Field<f64, K> = 1.0;
    for K in forward(..) {
        t[K.at(1)] = 0.0;
    }
    out = t;
}
