#[stencil]
fn case(a: &Field<f64>, b: &Field<f64>, x: &mut Field<f64>) {
    let mut upper = a;
    for K in forward(1..) {
        let pivot = 1.0 / (4.0 - upper[K - 1] * b);
        upper = a * pivot;
        x = (x + b * x[K - 1]) * pivot;
    }
    for K in backward(..-1) {
        x += upper * x[K + 1];
    }
}
