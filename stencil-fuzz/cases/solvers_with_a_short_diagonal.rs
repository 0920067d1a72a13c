#[stencil]
fn case(
    lower: &Field<f64>,
    upper: &Field<f64>,
    flux: &Field<f64>,
    near: &Field<f64>,
    out: &mut Field<f64>,
    top: &mut Field<f64, IJ>,
) {
    let mut ratio = lower;
    let mut x = out;
    for K in forward(1..) {
        let pivot = 1.0 / (4.0 - lower * ratio[K - 1]);
        let side = if I == 0 { pivot } else { 0.5 * pivot };
        ratio = upper * side;
        x = (x - lower * x[K - 1]) * pivot;
        top += x;
    }
    let mut carried = x;
    for K in backward(..-1) {
        x -= ratio * carried[K + 1];
        carried = x + flux[K - 1];
        out = x;
    }
    let mut low = out;
    for K in forward(1..5) {
        out += low[K - 1];
        low = out * near;
    }
}
