//! Vectors, matrices and tuples, which lowering splits into scalars.

use crate::errors::Reported;
use crate::ids::ExprId;

/// A scalar, or arrays and tuples of them.
#[derive(Clone, Debug)]
pub enum Tree<T> {
    Leaf(T),
    Array(Vec<Self>),
    Tuple(Vec<Self>),
}

pub type Value = Tree<ExprId>;

/// Why some syntax has no value.
#[derive(Clone, Copy, Debug)]
pub enum Stop {
    Failed,
    /// Every point leaves it by `return`, `break` or `continue`.
    Diverged,
}

impl From<Reported> for Stop {
    fn from(_: Reported) -> Self {
        Self::Failed
    }
}

pub type Flow<T> = Result<T, Stop>;

impl<T: Copy> Tree<T> {
    pub const UNIT: Self = Self::Tuple(Vec::new());

    pub fn leaves(&self) -> Vec<T> {
        match self {
            Self::Leaf(leaf) => vec![*leaf],
            Self::Array(parts) | Self::Tuple(parts) => {
                parts.iter().flat_map(Self::leaves).collect()
            }
        }
    }

    /// The number of leaves, where an empty tuple counts as one.
    pub fn size(&self) -> usize {
        match self {
            Self::Leaf(_) => 1,
            Self::Array(parts) | Self::Tuple(parts) => {
                parts.iter().map(Self::size).sum::<usize>().max(1)
            }
        }
    }

    /// What follows a variable's name for each leaf, such as `[1][0]` or `.1`.
    pub fn suffixes(&self) -> Vec<String> {
        let (Self::Array(parts) | Self::Tuple(parts)) = self else {
            return vec![String::new()];
        };
        let suffixes = parts.iter().enumerate().flat_map(|(number, part)| {
            part.suffixes().into_iter().map(move |rest| match self {
                Self::Array(_) => format!("[{number}]{rest}"),
                _ => format!(".{number}{rest}"),
            })
        });
        suffixes.collect()
    }

    pub fn try_map<U, E>(&self, change: &mut impl FnMut(T) -> Result<U, E>) -> Result<Tree<U>, E> {
        let mut all = |parts: &[Self]| -> Result<_, E> {
            parts.iter().map(|part| part.try_map(change)).collect()
        };
        Ok(match self {
            Self::Array(parts) => Tree::Array(all(parts)?),
            Self::Tuple(parts) => Tree::Tuple(all(parts)?),
            Self::Leaf(leaf) => Tree::Leaf(change(*leaf)?),
        })
    }

    pub fn map<U>(&self, mut change: impl FnMut(T) -> U) -> Tree<U> {
        let Ok(changed) = self.try_map(&mut |leaf| Ok::<_, std::convert::Infallible>(change(leaf)));
        changed
    }

    /// Pairs the leaves of two trees, if they have one shape.
    pub fn zip<U: Copy>(&self, other: &Tree<U>) -> Option<Tree<(T, U)>> {
        let all = |ours: &[Self], theirs: &[Tree<U>]| {
            let pairs = ours.iter().zip(theirs).map(|(a, b)| a.zip(b));
            (ours.len() == theirs.len()).then(|| pairs.collect::<Option<Vec<_>>>())?
        };
        match (self, other) {
            (Self::Leaf(a), Tree::Leaf(b)) => Some(Tree::Leaf((*a, *b))),
            (Self::Array(ours), Tree::Array(theirs)) => all(ours, theirs).map(Tree::Array),
            (Self::Tuple(ours), Tree::Tuple(theirs)) => all(ours, theirs).map(Tree::Tuple),
            _ => None,
        }
    }

    /// The lengths of the nested arrays, if there is no tuple among them.
    pub fn dimensions(&self) -> Option<Vec<usize>> {
        match self {
            Self::Leaf(_) => Some(Vec::new()),
            Self::Array(parts) => Some([vec![parts.len()], parts[0].dimensions()?].concat()),
            Self::Tuple(_) => None,
        }
    }

    pub fn is_unit(&self) -> bool {
        matches!(self, Self::Tuple(members) if members.is_empty())
    }

    /// The shape in words, for messages.
    pub fn describe(&self) -> String {
        match (self, self.dimensions().as_deref()) {
            (Self::Leaf(_), _) => "a scalar".into(),
            (Self::Tuple(_), _) if self.is_unit() => "no value".into(),
            (Self::Tuple(members), _) => {
                let members: Vec<_> = members.iter().map(Self::describe).collect();
                format!("a tuple ({})", members.join(", "))
            }
            (_, Some([length])) => format!("a vector of {length}"),
            (_, Some([rows, columns])) => format!("a {rows} by {columns} matrix"),
            (Self::Array(parts), _) => {
                format!("an array of {} times {}", parts.len(), parts[0].describe())
            }
        }
    }
}
