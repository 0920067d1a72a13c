#[stencil]
fn case(u: &Field<f64>, ground: &Field<f64, IJ>, wall: &mut Field<f64, I>, out: &mut Field<f64>) {
    let t = u * ground[I + 1].exp() + (I as f64).exp();
    wall = 0.5 * wall;
    if J > 0 && u > 0.0 {
        out = t[[I - 1, K + 1]] * wall[I - 1].exp();
    }
    for K in forward(1..) {
        let own = ground[J - 1].exp();
        out += out[K - 1] * own + wall.exp();
    }
}
