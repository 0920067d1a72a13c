//! A seeded generator of stencils.
//!
//! It keeps to the language's types and scopes, but only roughly to its rules about offsets in
//! loops, so that some of its stencils lie just inside them. The compiler refuses the others.
//! Each stencil uses a random subset of the features, as a few features used densely meet in more
//! ways than all of them used thinly.

mod access;
mod condition;
mod expression;
mod loops;
mod scope;
mod signature;
mod statement;

use fastrand::Rng;
use stencil_core::geometry::{Axes, Axis};

use crate::syntax::{Function, Program, Scalar};
use scope::{Place, Variable};

macro_rules! features {
    ($($(#[$doc:meta])* $name:ident $percent:literal,)*) => {
        /// A part of the language that a stencil may use.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Feature {
            $($(#[$doc])* $name,)*
        }

        impl Feature {
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            /// The share of stencils that may use it.
            fn percent(self) -> u32 {
                match self {
                    $(Self::$name => $percent,)*
                }
            }
        }
    };
}

features! {
    /// Reads of fields that the stencil assigns.
    InPlace 65,
    Sweeps 60,
    Sections 45,
    RunTimeBounds 20,
    OffsetStores 20,
    /// `let t;`
    LateValues 25,
    Branches 45,
    Regions 40,
    Matches 15,
    UnrolledLoops 20,
    RunTimeLoops 25,
    RunTimePositions 25,
    /// Run-time loops that test a value at a run-time position.
    Searches 20,
    /// Checks that nothing guards, and so may fail.
    Faults 10,
    Assertions 12,
    Reductions 20,
    Functions 25,
    FewerAxes 40,
    ManyTypes 35,
    /// Aliases, constants in scope and `T: Real`.
    OpaqueTypes 15,
    ConstGenerics 15,
    Vectors 20,
    Tuples 20,
    Tables 15,
    OptionalFields 15,
    Structs 8,
    Enums 10,
    Staggered 10,
    ExactMath 40,
    /// Functions whose last bits may differ between back ends.
    InexactMath 20,
}

/// The stencil of a seed, which uses no features but those that are `allowed`.
pub fn generate(seed: u64, allowed: &[Feature]) -> Program {
    let mut rng = Rng::with_seed(seed);
    let richness = [50, 100, 100, 160][rng.usize(..4)];
    let is_on = |feature: &&Feature| rng.u32(..10_000) < feature.percent() * richness;
    let features = allowed.iter().filter(is_on).copied().collect();
    let generator = Generator {
        rng,
        features,
        axes: Axes::IJK,
        real: Scalar::F64,
        callees: Vec::new(),
        variables: Vec::new(),
        place: Place::default(),
        names: 0,
    };
    generator.program()
}

/// A function, and what decides where it can be called.
#[derive(Clone)]
struct Callee {
    function: Function,
    /// The axes along which it may read its arguments at an offset, besides its axis parameter.
    shifts: Axes,
    has_levels: bool,
}

struct Generator {
    rng: Rng,
    features: Vec<Feature>,
    /// The stencil's axes.
    axes: Axes,
    /// The type that most values have.
    real: Scalar,
    callees: Vec<Callee>,
    /// What is in scope, the latest last.
    variables: Vec<Variable>,
    place: Place,
    /// The number of names given out.
    names: usize,
}

impl Generator {
    fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    fn uses(&mut self, feature: Feature, percent: u32) -> bool {
        self.has(feature) && self.chance(percent)
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn pick_axis(&mut self, axes: Axes) -> Option<Axis> {
        self.rng.choice(axes.iter().collect::<Vec<_>>())
    }

    /// Some of `axes`, perhaps none.
    fn subset(&mut self, axes: Axes) -> Axes {
        Axes::such_that(|axis| axes.has(axis) && self.rng.bool())
    }

    fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }
}
