//! A stencil as a typed syntax tree. As in Rust, a statement is an expression without a value.

mod print;

use stencil_core::geometry::{Axes, Axis};
use stencil_core::scalar::ScalarType;

/// The name of every generated stencil.
pub const STENCIL: &str = "case";
/// What the names of members of the struct parameter start with.
pub const STATE: &str = "state.";
/// The variants of the enum `Mode`.
pub const MODES: [&str; 3] = ["Dry", "Moist", "Frozen"];
/// The values that the known const generic `R` can have.
pub const RADII: [i64; 2] = [1, 2];
/// The one that calls choose.
pub const RADIUS: i64 = RADII[1];
/// Constants outside the stencil: a scalar and a table.
pub const GRAV: f64 = 1.25;
pub const WEIGHTS: [f64; 3] = [0.25, -0.5, 1.5];

/// A scalar type, as it is written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    Plain(ScalarType),
    /// `T: Real`
    Generic,
    /// `Wp`, an alias of `f32`.
    RealAlias,
    /// `Count`, an alias of `i16`.
    IntegerAlias,
    Mode,
}

impl Scalar {
    pub const BOOL: Self = Self::Plain(ScalarType::Bool);
    pub const I32: Self = Self::Plain(ScalarType::I32);
    pub const F64: Self = Self::Plain(ScalarType::F64);

    /// The type that values have, if `T` is `real`.
    pub fn resolve(self, real: ScalarType) -> ScalarType {
        match self {
            Self::Plain(ty) => ty,
            Self::Generic => real,
            Self::RealAlias => ScalarType::F32,
            Self::IntegerAlias => ScalarType::I16,
            Self::Mode => ScalarType::I32,
        }
    }

    pub fn is_real(self) -> bool {
        self.resolve(ScalarType::F64).is_real()
    }

    pub fn is_integer(self) -> bool {
        self != Self::Mode && self.resolve(ScalarType::F64).is_integer()
    }

    pub fn is_unsigned(self) -> bool {
        self == Self::Plain(ScalarType::U8)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Unit,
    Scalar(Scalar),
    Array(Box<Type>, usize),
    Tuple(Vec<Type>),
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Self {
        Self::Scalar(scalar)
    }
}

impl Type {
    pub fn array(element: impl Into<Self>, length: usize) -> Self {
        Self::Array(Box::new(element.into()), length)
    }

    /// The type of each scalar within, in order.
    pub fn scalars(&self) -> Vec<Scalar> {
        match self {
            Self::Unit => Vec::new(),
            Self::Scalar(scalar) => vec![*scalar],
            Self::Array(element, length) => element.scalars().repeat(*length),
            Self::Tuple(members) => members.iter().flat_map(Self::scalars).collect(),
        }
    }

    /// The type of a scalar, or of the components of a vector or matrix.
    pub fn scalar(&self) -> Scalar {
        self.scalars()[0]
    }
}

/// An axis, as it is written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Along {
    Axis(Axis),
    /// `A`, the axis parameter of a function.
    Parameter,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Move {
    /// `I + e`
    By(Along),
    /// `I.at(e)`
    To(Along),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    Forward,
    Backward,
    Parallel,
}

/// What a `let` says of its type.
#[derive(Clone, Debug, PartialEq)]
pub enum Annotation {
    None,
    Value(Type),
    Field(Type, Axes),
}

/// What a node is. The comments name its children.
#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// Of any scalar type.
    Literal(f64),
    Name(String),
    Position(Along),
    Length(Along),
    TableLength(String),
    /// Index.
    Element(String),
    /// Value, then an amount for each move.
    Shift(Vec<Move>),
    /// Array, index.
    Component,
    Unary(&'static str),
    Binary(&'static str),
    /// Receiver, arguments.
    Method(&'static str),
    Cast,
    Array,
    /// Component.
    Splat,
    Tuple,
    /// Arguments.
    Call(String, Option<Along>),
    /// Term. Without axes it reduces the whole domain.
    Reduce(&'static str, Option<Axes>),
    /// Statements, and last the value if there is one.
    Block,
    /// Condition, block, and perhaps another block.
    If,
    /// Block, and perhaps another block.
    IfSome(String),
    /// Value, a block for each inclusive range, and a block for `_`.
    Match(Vec<[i64; 2]>),
    /// Perhaps a value. Several names take a tuple apart.
    Let {
        names: Vec<String>,
        is_mutable: bool,
        annotation: Annotation,
    },
    /// A `const` table of `i32` inside the body.
    Const(String, Vec<i64>),
    /// Target, value. The text is the operator before `=`.
    Assign(&'static str),
    /// Start, end, block.
    Levels(Order),
    /// A bound that is left out.
    Open,
    /// Start, end, block.
    For {
        variable: String,
        is_inclusive: bool,
    },
    /// Condition, block.
    While,
    /// Block.
    Loop,
    Break,
    Continue,
    /// Value.
    Return,
    /// Condition, and perhaps a value for the message.
    Assert {
        is_debug: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub kind: Kind,
    pub ty: Type,
    pub children: Vec<Node>,
}

impl Node {
    pub fn new(kind: Kind, ty: impl Into<Type>, children: impl Into<Vec<Self>>) -> Self {
        Self { kind, ty: ty.into(), children: children.into() }
    }

    pub fn statement(kind: Kind, children: impl Into<Vec<Self>>) -> Self {
        Self::new(kind, Type::Unit, children)
    }

    pub fn literal(value: f64, ty: Scalar) -> Self {
        Self::new(Kind::Literal(value), ty, [])
    }

    pub fn integer(value: i64) -> Self {
        Self::literal(value as f64, Scalar::I32)
    }

    pub fn name(name: &str, ty: impl Into<Type>) -> Self {
        Self::new(Kind::Name(name.into()), ty, [])
    }

    /// A block with the type of its last node.
    pub fn block(nodes: impl Into<Vec<Self>>) -> Self {
        let nodes = nodes.into();
        Self::new(Kind::Block, nodes.last().map_or(Type::Unit, |last| last.ty.clone()), nodes)
    }

    /// An operator that keeps the type.
    pub fn binary(self, operator: &'static str, other: Self) -> Self {
        Self::new(Kind::Binary(operator), self.ty.clone(), [self, other])
    }

    pub fn compare(self, operator: &'static str, other: Self) -> Self {
        Self::new(Kind::Binary(operator), Scalar::BOOL, [self, other])
    }

    /// A method that keeps the type.
    pub fn method(self, name: &'static str, arguments: impl IntoIterator<Item = Self>) -> Self {
        let ty = self.ty.clone();
        Self::new(Kind::Method(name), ty, Vec::from_iter([self].into_iter().chain(arguments)))
    }

    pub fn as_literal(&self) -> Option<f64> {
        match self.kind {
            Kind::Literal(value) => Some(value),
            _ => None,
        }
    }

    /// This node and all below it, parents first.
    pub fn descendants(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.children.iter().flat_map(Self::descendants)).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Passing {
    Value,
    Table,
    Field { axes: Axes, is_mutable: bool, is_optional: bool },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    pub name: String,
    /// Of the value, or of one point or entry.
    pub ty: Type,
    pub passing: Passing,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    pub name: String,
    pub has_axis: bool,
    pub parameters: Vec<Parameter>,
    pub body: Node,
}

/// A stencil with the functions that it calls. It prints as the items of a module.
#[derive(Clone, Debug, PartialEq)]
pub struct Program {
    pub is_staggered: bool,
    pub functions: Vec<Function>,
    pub stencil: Function,
}

impl Function {
    /// Whether a name is used in the body.
    pub fn mentions(&self, name: &str) -> bool {
        self.body.descendants().into_iter().any(|node| match &node.kind {
            Kind::Name(used)
            | Kind::TableLength(used)
            | Kind::Element(used)
            | Kind::IfSome(used)
            | Kind::Call(used, _) => used == name,
            _ => false,
        })
    }

    pub fn has_type(&self, scalar: Scalar) -> bool {
        let in_body = self.body.descendants().into_iter().map(|node| &node.ty);
        let mut types = self.parameters.iter().map(|parameter| &parameter.ty).chain(in_body);
        types.any(|ty| ty.scalars().contains(&scalar))
    }
}

impl Program {
    /// The functions, and then the stencil.
    pub fn definitions(&self) -> impl Iterator<Item = &Function> {
        self.functions.iter().chain([&self.stencil])
    }
}
