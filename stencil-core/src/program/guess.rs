//! Guesses what a stencil's aliases, generics and constants are, since a macro cannot see that.
//!
//! The run time compares a guess with the truth. It need only be one that rustc would accept.

use super::concatenate::Obstacle;
use crate::front::Lowered;
use crate::front::types::Check;
use crate::scalar::ScalarType;
use crate::table::Ty;

/// A type for each `Ty::Generic`. Fields are taken to hold `real`, if they can.
pub fn generics(lowered: &Lowered, real: ScalarType) -> Result<Vec<ScalarType>, Obstacle> {
    let checks = || lowered.checks.iter().map(|(check, _)| check);
    let likeliest = |number: usize, real: ScalarType| {
        let fits = |&ty: &ScalarType| {
            checks().all(|check| match check {
                Check::Meets(Ty::Generic(own), needed) if *own == number => needed.is_met_by(ty),
                _ => true,
            })
        };
        [real, ScalarType::I32, ScalarType::Bool].into_iter().find(fits).unwrap_or(real)
    };
    let is_of_field = |number: usize| {
        let mut buffers = lowered.stencil.buffers.values();
        buffers.any(|buffer| buffer.role.field().is_some() && buffer.ty == Ty::Generic(number))
    };
    let mut guesses = vec![None; lowered.witnesses.len()];
    let mut order = Vec::from_iter(0..guesses.len());
    order.sort_by_key(|&number| !is_of_field(number));
    for number in order {
        while let Some((open, ty)) = checks().find_map(|check| implied(check, &guesses)) {
            guesses[open] = Some(ty);
        }
        let real = if is_of_field(number) { real } else { ScalarType::F64 };
        guesses[number].get_or_insert_with(|| likeliest(number, real));
    }
    let guesses = Vec::from_iter(guesses.into_iter().flatten());
    let is_accepted = checks().all(|check| holds(check, &guesses));
    is_accepted.then_some(guesses).ok_or("has an alias or a constant whose type cannot be guessed")
}

/// A type with no guess yet, which must be the same as one that has.
fn implied(check: &Check, guesses: &[Option<ScalarType>]) -> Option<(usize, ScalarType)> {
    let Check::Same { expected, found } = *check else { return None };
    [(expected, found), (found, expected)].into_iter().find_map(|pair| match pair {
        (Ty::Generic(open), _) if guesses[open].is_some() => None,
        (Ty::Generic(open), Ty::Known(ty)) => Some((open, ty)),
        (Ty::Generic(open), Ty::Generic(other)) => Some((open, guesses[other]?)),
        (Ty::Known(_), _) => None,
    })
}

fn holds(check: &Check, guesses: &[ScalarType]) -> bool {
    match *check {
        Check::Same { expected, found } => expected.resolve(guesses) == found.resolve(guesses),
        Check::Meets(ty, needed) => needed.is_met_by(ty.resolve(guesses)),
        Check::Holds(ty, value) => ty.resolve(guesses).holds(value.into()),
        Check::RealDivision(ty) => ty.resolve(guesses).is_real(),
        Check::Exhaustive(..) => false,
    }
}
