// A phase has work for several threads, but no output has a point, and so there is no tile.
#[derive(Clone, Copy, PartialEq, stencil::Parameters)]
enum Mode { Dry, Moist, Frozen }
#[derive(stencil::Parameters)]
struct State { u2: Field<f32>, p4: Field<[[f32; 2]; 2]>, mode6: Mode }
#[stencil]
fn case(p3: &mut Field<[[f32; 2]; 3]>, state: &mut State) {
    let mut t7: Field<[f32; 2]> = [1.0f32; 2];
    match state.mode6 {
        Mode::Moist => {
            let t15;
            t15 = 1.0 - state.u2;
            state.p4 = match state.mode6 {
                Mode::Moist => {
                    if I.len() == I {
                        if J != 0 {
                            [[1.0f32, t15]; 2]
                        } else {
                            state.p4[K - 1]
                        }
                    } else {
                        state.p4[J + 1]
                    }
                }
                _ => {
                    [t7, [t15; 2]]
                }
            };
        }
        _ => {
        }
    }
}
