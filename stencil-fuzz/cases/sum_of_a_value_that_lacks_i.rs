#[stencil]
fn case(u: &Field<f64, K>, out: &mut Field<f64>) -> (f64, f64) {
    out = reduce::sum_over(IJ, u);
    (reduce::sum(1.5), reduce::max(u))
}
