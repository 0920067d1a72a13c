// A message shows the value of the point that fails, in a search too.
#[stencil]
fn case(u: &Field<f64>, v: &Field<f64>, x: &mut Field<f64>) {
    let mut n = 0;
    while n < K.len() && u[K.at(n)] < v + 9.0 {
        n += 1;
    }
    assert!(n < K.len(), "found {}", v - n as f64);
    x = n as f64;
}
