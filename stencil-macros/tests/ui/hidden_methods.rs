use stencil::prelude::*;

trait Shift {
    fn reverse(&mut self) {}
    fn scatter(&mut self, _: usize, _: f64) -> Result<(), Error> {
        Ok(())
    }
}

impl Shift for Vec<Field<f64>> {}
impl Shift for Field<f32, IJ> {}

#[stencil::program]
fn step(levels: &mut Vec<Field<f64>>, u: &mut Field<f32, IJ>) -> Result<(), Error> {
    levels.reverse();
    u.scatter(1, 0.5)?;
    Shift::reverse(levels);
    Ok(())
}

fn main() {}
