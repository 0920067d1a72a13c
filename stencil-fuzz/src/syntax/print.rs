//! The tree as Rust source.

use std::fmt::{self, Display};

use stencil_core::geometry::Axes;

use super::{Along, Annotation, Function, Kind, Move, Node, Order, Parameter, Passing, Program};
use super::{GRAV, MODES, RADII, STATE, Scalar, Type, WEIGHTS};

fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn braced(lines: impl IntoIterator<Item = String>) -> String {
    let text: String = lines.into_iter().map(|line| format!("\n{line}")).collect();
    format!("{{{}\n}}", text.replace('\n', "\n    "))
}

fn field(element: &Type, axes: Axes) -> String {
    match axes {
        Axes::IJK => format!("Field<{element}>"),
        _ => format!("Field<{element}, {axes}>"),
    }
}

impl Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Plain(ty) => ty.name(),
            Self::Generic => "T",
            Self::RealAlias => "Wp",
            Self::IntegerAlias => "Count",
            Self::Mode => "Mode",
        })
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unit => write!(f, "()"),
            Self::Scalar(scalar) => write!(f, "{scalar}"),
            Self::Array(element, length) => write!(f, "[{element}; {length}]"),
            Self::Tuple(members) => write!(f, "({})", list(members)),
        }
    }
}

impl Display for Along {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Axis(axis) => write!(f, "{axis}"),
            Self::Parameter => write!(f, "A"),
        }
    }
}

impl Node {
    /// The text for a place that gives a literal its type.
    fn bare(&self) -> String {
        let Some(value) = self.as_literal() else { return self.to_string() };
        match self.ty.scalar() {
            Scalar::BOOL => (value != 0.0).to_string(),
            Scalar::Mode => format!("Mode::{}", MODES[value as usize]),
            ty if ty.is_real() => format!("{value:?}"),
            _ => (value as i64).to_string(),
        }
    }

    /// The text for an operand, which binds more tightly than any operator.
    fn operand(&self) -> String {
        let text = self.to_string();
        let is_loose = match self.kind {
            Kind::Literal(_) => text.contains(['-', ' ']),
            Kind::Unary(_) | Kind::Binary(_) | Kind::Cast => true,
            Kind::Block | Kind::If | Kind::IfSome(_) | Kind::Match(_) => true,
            _ => false,
        };
        if is_loose { format!("({text})") } else { text }
    }

    /// The text for an operand, where `other` has the same type.
    fn operand_beside(&self, other: &Self) -> String {
        let takes_type = self.as_literal().is_some() && other.as_literal().is_none();
        if takes_type { self.bare() } else { self.operand() }
    }

    fn bound(&self) -> String {
        if self.as_literal().is_some() { self.bare() } else { self.operand() }
    }

    fn line(&self) -> String {
        let needs_semicolon = self.ty == Type::Unit
            && !matches!(self.kind, Kind::If | Kind::IfSome(_) | Kind::Match(_) | Kind::Block)
            && !matches!(self.kind, Kind::Levels(_) | Kind::For { .. } | Kind::While | Kind::Loop);
        format!("{self}{}", if needs_semicolon { ";" } else { "" })
    }

    fn as_block(&self) -> String {
        match self.kind {
            Kind::Block => braced(self.children.iter().map(Self::line)),
            _ => braced([self.line()]),
        }
    }

    fn shift(&self, moves: &[Move]) -> String {
        let indices = moves.iter().zip(&self.children[1..]).map(|(step, amount)| {
            match (step, amount.as_literal()) {
                (Move::To(axis), _) => format!("{axis}.at({})", amount.bare()),
                (Move::By(axis), Some(by)) if by < 0.0 => format!("{axis} - {}", -by),
                (Move::By(axis), _) => format!("{axis} + {}", amount.bound()),
            }
        });
        // A bare constant with an index is a table.
        let shifted = match self.children[0].operand() {
            constant if constant == "GRAV" => format!("({constant} as f64)"),
            other => other,
        };
        match moves {
            [_] => format!("{shifted}[{}]", list(indices)),
            _ => format!("{shifted}[[{}]]", list(indices)),
        }
    }

    fn arms(&self, ranges: &[[i64; 2]]) -> String {
        let patterns = ranges.iter().map(|&[first, last]| match self.children[0].ty.scalar() {
            Scalar::Mode => format!("Mode::{}", MODES[first as usize]),
            _ if first == last => first.to_string(),
            _ if first + 1 == last => format!("{first} | {last}"),
            _ => format!("{first}..={last}"),
        });
        let arms = patterns.chain(["_".into()]).zip(&self.children[1..]);
        braced(arms.map(|(pattern, arm)| format!("{pattern} => {}", arm.as_block())))
    }

    fn binding(&self, names: &[String], is_mutable: bool, annotation: &Annotation) -> String {
        let prefix = if is_mutable { "mut " } else { "" };
        let names = list(names.iter().map(|name| format!("{prefix}{name}")));
        let pattern = if names.contains(',') { format!("({names})") } else { names };
        let ty = match annotation {
            Annotation::None => String::new(),
            Annotation::Value(ty) => format!(": {ty}"),
            Annotation::Field(ty, axes) => format!(": {}", field(ty, *axes)),
        };
        match self.children.first() {
            None => format!("let {pattern}{ty}"),
            Some(value) if ty.is_empty() => format!("let {pattern} = {value}"),
            Some(value) => format!("let {pattern}{ty} = {}", value.bare()),
        }
    }
}

impl Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let children = &self.children;
        let branches =
            |blocks: &[Self]| blocks.iter().map(Self::as_block).collect::<Vec<_>>().join(" else ");
        let range = |dots: &str| format!("{}{dots}{}", children[0].bound(), children[1].bound());
        f.write_str(&match &self.kind {
            Kind::Literal(_) => match self.ty.scalar() {
                Scalar::BOOL | Scalar::Mode => self.bare(),
                Scalar::Plain(ty) => format!("{}{}", self.bare(), ty.name()),
                opaque => format!("{} as {opaque}", self.bare()),
            },
            Kind::Name(name) => name.clone(),
            Kind::Position(axis) => axis.to_string(),
            Kind::Length(axis) => format!("{axis}.len()"),
            Kind::TableLength(table) => format!("{table}.len()"),
            Kind::Element(table) => format!("{table}[{}]", children[0].bare()),
            Kind::Shift(moves) => self.shift(moves),
            Kind::Component => format!("{}[{}]", children[0].operand(), children[1].bare()),
            Kind::Unary(operator) => format!("{operator}{}", children[0].operand()),
            Kind::Binary(operator @ ("<<" | ">>")) => {
                format!("{} {operator} {}", children[0].operand(), children[1].bound())
            }
            Kind::Binary(operator) => {
                let (a, b) = (&children[0], &children[1]);
                format!("{} {operator} {}", a.operand_beside(b), b.operand_beside(a))
            }
            Kind::Method(name) => {
                let arguments = list(children[1..].iter().map(Self::bare));
                format!("{}.{name}({arguments})", children[0].operand())
            }
            Kind::Cast => format!("{} as {}", children[0].operand(), self.ty),
            Kind::Array => format!("[{}]", list(children)),
            Kind::Splat => {
                let length = self.ty.scalars().len() / children[0].ty.scalars().len();
                format!("[{}; {length}]", children[0])
            }
            Kind::Tuple => format!("({})", list(children)),
            Kind::Call(name, None) => format!("{name}({})", list(children)),
            Kind::Call(name, Some(axis)) => format!("{name}::<{axis}>({})", list(children)),
            Kind::Reduce(name, None) => format!("reduce::{name}({})", children[0]),
            Kind::Reduce(name, Some(axes)) => {
                format!("reduce::{name}_over({axes}, {})", children[0])
            }
            Kind::Block => self.as_block(),
            Kind::If => format!("if {} {}", children[0], branches(&children[1..])),
            Kind::IfSome(name) => format!("if let Some({name}) = {name} {}", branches(children)),
            Kind::Match(ranges) => format!("match {} {}", children[0], self.arms(ranges)),
            Kind::Let { names, is_mutable, annotation } => {
                self.binding(names, *is_mutable, annotation)
            }
            Kind::Const(name, values) => {
                format!("const {name}: [i32; {}] = {values:?}", values.len())
            }
            Kind::Assign(operator) => format!("{} {operator}= {}", children[0], children[1]),
            Kind::Levels(order) => {
                let order = match order {
                    Order::Forward => "forward",
                    Order::Backward => "backward",
                    Order::Parallel => "parallel",
                };
                format!("for K in {order}({}) {}", range(".."), children[2].as_block())
            }
            Kind::Open => String::new(),
            Kind::For { variable, is_inclusive } => {
                let range = range(if *is_inclusive { "..=" } else { ".." });
                format!("for {variable} in {range} {}", children[2].as_block())
            }
            Kind::While => format!("while {} {}", children[0], children[1].as_block()),
            Kind::Loop => format!("loop {}", children[0].as_block()),
            Kind::Break => "break".into(),
            Kind::Continue => "continue".into(),
            Kind::Return => format!("return {}", children[0]),
            Kind::Assert { is_debug } => {
                let message = children.get(1).map(|shown| format!(", \"found {{}}\", {shown}"));
                let prefix = if *is_debug { "debug_" } else { "" };
                format!("{prefix}assert!({}{})", children[0], message.unwrap_or_default())
            }
        })
    }
}

impl Parameter {
    fn declaration(&self) -> String {
        let Self { name, ty, passing } = self;
        match (name.strip_prefix(STATE), *passing) {
            (Some(member), Passing::Field { axes, .. }) => format!("{member}: {}", field(ty, axes)),
            (Some(member), _) => format!("{member}: {ty}"),
            (None, Passing::Value) => format!("{name}: {ty}"),
            (None, Passing::Table) => format!("{name}: &[{ty}]"),
            (None, Passing::Field { axes, is_mutable, is_optional }) => {
                let ty = format!("&{}{}", if is_mutable { "mut " } else { "" }, field(ty, axes));
                if is_optional { format!("{name}: Option<{ty}>") } else { format!("{name}: {ty}") }
            }
        }
    }
}

impl Function {
    fn declarations(&self, in_struct: bool) -> Vec<String> {
        let chosen = self.parameters.iter().filter(|p| p.name.starts_with(STATE) == in_struct);
        chosen.map(Parameter::declaration).collect()
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let generics = [
            (self.has_axis, "A: Axis"),
            (self.has_type(Scalar::Generic), "T: Real"),
            (self.mentions("LIMIT"), "const LIMIT: bool"),
            (self.mentions("R"), "const R: i32"),
        ];
        let generics = list(generics.iter().filter(|(is_used, _)| *is_used).map(|(_, text)| text));
        let generics = if generics.is_empty() { generics } else { format!("<{generics}>") };
        let mut parameters = self.declarations(false);
        if !self.declarations(true).is_empty() {
            parameters.push("state: &mut State".into());
        }
        write!(f, "fn {}{generics}({})", self.name, list(parameters))?;
        if self.body.ty != Type::Unit {
            write!(f, " -> {}", self.body.ty)?;
        }
        writeln!(f, " {}", self.body.as_block())
    }
}

impl Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let has_type = |ty| self.definitions().any(|function| function.has_type(ty));
        let mentions = |name| self.definitions().any(|function| function.mentions(name));
        let members = self.stencil.declarations(true);
        let derive = "#[derive(Clone, Copy, PartialEq, stencil::Parameters)]";
        let items = [
            (has_type(Scalar::RealAlias), "type Wp = f32;".into()),
            (has_type(Scalar::IntegerAlias), "type Count = i16;".into()),
            (mentions("GRAV"), format!("const GRAV: f64 = {GRAV:?};")),
            (mentions("WEIGHTS"), format!("const WEIGHTS: [f64; 3] = {WEIGHTS:?};")),
            (has_type(Scalar::Mode), format!("{derive}\nenum Mode {{ {} }}", list(MODES))),
            (
                !members.is_empty(),
                format!("#[derive(stencil::Parameters)]\nstruct State {{ {} }}", list(&members)),
            ),
        ];
        for (_, item) in items.iter().filter(|(is_used, _)| *is_used) {
            writeln!(f, "{item}")?;
        }
        for function in &self.functions {
            write!(f, "#[stencil::function]\n{function}")?;
        }
        let radii = self.stencil.mentions("R").then(|| format!("R in {RADII:?}"));
        let options = list(radii.into_iter().chain(self.is_staggered.then(|| "staggered".into())));
        let options = if options.is_empty() { options } else { format!("({options})") };
        write!(f, "#[stencil{options}]\n{}", self.stencil)
    }
}
