#[stencil]
fn case(u: &Field<f64>, out: &mut Field<f64>) {
    let t = u.exp();
    let mut n = 0i32;
    while n < 3 && u > 0.0 {
        n += 1;
        out += t[K - 1] + t;
    }
}
