//! What the run time checks before it runs one stencil in place of several calls.

use serde::{Deserialize, Serialize};

use crate::ids::{FieldId, ScalarId};
use crate::scalar::ScalarType;

/// What stands for a field that calls pass to each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Slot {
    /// A parameter of the joint stencil.
    Kept(FieldId),
    /// Temporaries. The number only tells work fields apart.
    Work(usize),
}

/// A scalar argument that is compiled in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Constant {
    pub scalar: ScalarId,
    pub name: String,
    /// The bits of its value.
    pub word: u64,
}

/// One of the calls that a joint stencil stands for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Part {
    /// That of the stencil whose statements were taken.
    pub fingerprint: u64,
    /// What each of its generic types was taken to be.
    pub generics: Vec<ScalarType>,
    /// One for each of its fields.
    pub slots: Vec<Slot>,
    pub constants: Vec<Constant>,
    /// Whether it depends on where its column starts or ends.
    pub sees_levels: bool,
}
