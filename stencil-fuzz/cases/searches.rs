// Searches beside each kind of stage: some may join them, and some may not.
#[stencil]
fn case(u: &Field<f64>, v: &Field<f64>, table: &[f64], x: &mut Field<f64>, y: &mut Field<f64>) {
    let top = K.len() - 1;
    let mut n = K;
    while n < top && u[K.at(n)] < v {
        let mut m = 0;
        while m < table.len() as i32 && table[m] < u[K.at(n)] {
            m += 1;
        }
        n += 1 + (m & 1) * (top - n - 1);
    }
    let found = v[K.at(n + I % 2 * 1000)];
    x = if I == 0 { found } else { u[K.at(n)] };
    y = x + n[I + 1] as f64;

    let mut level: Field<i32, IJ> = 0;
    for K in forward(..) {
        while level < top && v[K.at(level)] < y {
            level += 1;
            assert!(level <= top, "{level}");
        }
        y += u[K.at(level)];
    }
}
