//! The stencils that programs call. What matters of them is which points they touch.

use fastrand::Rng;
use stencil_core::front::lower_source;
use stencil_core::geometry::{Axes, Axis};

pub(super) const MOST_REACH: i64 = 2;
pub(super) const COPY: &str = "copy";
const STENCILS: usize = 20;
/// So many of them are two-dimensional.
const FLAT: usize = 4;

/// The type of a field.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Cube,
    Plane,
    Column,
    /// A cube of vectors.
    Pair,
}

impl Kind {
    pub(super) fn axes(self) -> Axes {
        match self {
            Self::Cube | Self::Pair => Axes::IJK,
            Self::Plane => Axes::IJ,
            Self::Column => Axes::K,
        }
    }

    /// The number of such fields that a program is given.
    fn supply(self) -> usize {
        match self {
            Self::Cube => 4,
            Self::Plane => 3,
            Self::Pair => 2,
            Self::Column => 1,
        }
    }
}

/// After its fields, a stencil takes a scalar and a table.
pub(super) struct Stencil {
    pub name: String,
    pub inputs: Vec<Kind>,
    pub outputs: Vec<Kind>,
    pub axes: Axes,
    pub reach: i64,
    /// The axes along which it reads neighbours.
    pub moves: Axes,
    pub returns: bool,
    pub can_fault: bool,
    source: String,
}

impl Stencil {
    /// Whether it can be a part of a joint stencil, and takes and gives a field of this kind.
    pub(super) fn can_link(&self, kind: Kind) -> bool {
        let is_plain =
            !self.can_fault && ["reduce", ".at("].iter().all(|it| !self.source.contains(it));
        is_plain
            && self.axes == kind.axes()
            && self.inputs.contains(&kind)
            && self.outputs.contains(&kind)
    }
}

pub(super) struct Pool(pub Vec<Stencil>);

impl Pool {
    pub(super) fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let accepted = |number| loop {
            let stencil = Writer::stencil(rng.fork(), format!("k{number}"), number < FLAT);
            if lower_source(&stencil.source).is_ok() {
                break stencil;
            }
        };
        let copy = Stencil {
            name: COPY.into(),
            inputs: vec![Kind::Cube],
            outputs: vec![Kind::Cube],
            axes: Axes::IJK,
            reach: 0,
            moves: Axes::NONE,
            returns: false,
            can_fault: false,
            source: format!(
                "#[stencil]\npub fn {COPY}(f0: &Field<i64>, f1: &mut Field<i64>, n: i64, table: &[i64]) {{ f1 = f0; }}\n"
            ),
        };
        Self((0..STENCILS).map(accepted).chain([copy]).collect())
    }

    /// The source of the stencils that a text names.
    pub(super) fn called_in(&self, text: &str) -> String {
        let is_called = |stencil: &&Stencil| {
            ["(", "::"].iter().any(|next| text.contains(&format!("{}{next}", stencil.name)))
        };
        self.0.iter().filter(is_called).map(|stencil| stencil.source.as_str()).collect()
    }
}

#[derive(Clone)]
struct Variable {
    name: String,
    kind: Kind,
    /// How far it may be read.
    reach: i64,
    is_input: bool,
    /// Whether an output depends on it, or need not.
    is_used: bool,
}

struct Writer {
    rng: Rng,
    variables: Vec<Variable>,
    /// The axes along which the stencil reads neighbours.
    moves: Axes,
    reach: i64,
    lines: Vec<String>,
}

impl Writer {
    fn stencil(mut rng: Rng, name: String, is_flat: bool) -> Stencil {
        let main = if is_flat { Kind::Plane } else { Kind::Cube };
        let others = [Kind::Plane, Kind::Plane, Kind::Pair, Kind::Column];
        let mut kinds = vec![main];
        for _ in 0..rng.usize(1..4) {
            let kind = if is_flat || rng.u32(..10) < 7 { main } else { others[rng.usize(..4)] };
            let is_left = kinds.iter().filter(|&&other| other == kind).count() < kind.supply();
            kinds.extend(is_left.then_some(kind));
        }
        rng.shuffle(&mut kinds);
        let written = [0, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 3][rng.usize(..12)].min(kinds.len());
        let (inputs, outputs) = kinds.split_at(kinds.len() - written);

        let reach = [0, 1, 1, 1, MOST_REACH][rng.usize(..5)];
        let moves = Axes::such_that(|axis| main.axes().has(axis) && rng.u32(..4) > 0);
        let mut writer = Self { rng, variables: Vec::new(), moves, reach, lines: Vec::new() };
        let mut parameters = String::new();
        for (number, &kind) in kinds.iter().enumerate() {
            let (name, is_input) = (format!("f{number}"), number < inputs.len());
            let element = if kind == Kind::Pair { "[i64; 2]" } else { "i64" };
            let borrow = if is_input { "&" } else { "&mut " };
            parameters += &format!("{name}: {borrow}Field<{element}, {}>, ", kind.axes());
            writer.variables.push(Variable { name, kind, reach, is_input, is_used: !is_input });
        }
        let returns = outputs.is_empty() || writer.chance(4);
        let can_fault = writer.chance(12);
        writer.body(main, inputs.len()..kinds.len(), can_fault);
        if returns {
            let term = writer.sum_of_unused(main.axes());
            writer.lines.push(format!("reduce::sum({term})"));
        }
        let (result, body) = (if returns { " -> i64" } else { "" }, writer.lines.join("\n    "));
        let source = format!(
            "#[stencil]\npub fn {name}({parameters}n: i64, table: &[i64]){result} {{\n    {body}\n}}\n"
        );
        let (inputs, outputs) = (inputs.into(), outputs.into());
        Stencil {
            name,
            inputs,
            outputs,
            axes: main.axes(),
            reach,
            moves,
            returns,
            can_fault,
            source,
        }
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    fn body(&mut self, main: Kind, outputs: std::ops::Range<usize>, can_fault: bool) {
        let updates_in_place = self.chance(25);
        let hidden: Vec<_> = self.variables.drain(outputs.clone()).collect();
        if updates_in_place {
            self.variables.extend(hidden.clone());
        }
        while self.chance(30) {
            self.temporary(main);
        }
        if can_fault {
            let term = self.sum(main.axes(), 0);
            self.lines.push(format!("assert!(n != 5 || ({term}) & 255 != 0);"));
        }
        for output in hidden {
            self.assign(&output);
            if !updates_in_place && self.chance(40) {
                self.variables.push(output);
            }
        }
    }

    fn temporary(&mut self, kind: Kind) {
        let (name, reach) = (format!("t{}", self.lines.len()), self.rng.i64(0..=self.reach));
        let value = self.sum(kind.axes(), reach);
        self.lines.push(format!("let mut {name}: Field<i64, {}> = {value};", kind.axes()));
        if kind == Kind::Cube && self.chance(25) {
            self.lines.push(format!("for K in forward(1..) {{ {name} -= 3 * {name}[K - 1]; }}"));
        }
        self.variables.push(Variable { name, kind, reach, is_input: false, is_used: false });
    }

    fn assign(&mut self, output: &Variable) {
        let (axes, name) = (output.kind.axes(), &output.name);
        let mut value = self.sum_of_unused(axes);
        if output.kind == Kind::Pair {
            value = format!("[{value}, {}]", self.sum(axes, 0));
        }
        let axis = self.rng.choice(axes.iter().collect::<Vec<_>>()).unwrap_or(Axis::I);
        let has_levels = axes.has(Axis::K);
        let line = match self.rng.u32(..24) {
            0..3 => format!("{name} += {value};"),
            3 => format!("if {axis} > 1 {{ {name} = {value}; }}"),
            4 => format!("if {axis} == {axis}.len() - 1 {{ {name} -= {value}; }}"),
            5 => format!("if ({}) & 2 == 0 {{ {name} = {value}; }}", self.sum(axes, 0)),
            6 if has_levels => format!("for K in parallel(1..-1) {{ {name} = {value}; }}"),
            7 if has_levels => {
                format!("for K in forward(1..) {{ {name} = 3 * {name}[K - 1] + {value}; }}")
            }
            8 if has_levels => format!(
                "{name} = {value};\n    for K in backward(..-1) {{ {name} -= 5 * {name}[K + 1]; }}"
            ),
            9..11 => format!("if n > 1 {{ {name} = {value}; }}"),
            11 => format!("{name} = {value};\n    if n == 0 || {axis} > 1 {{ {name} *= 3; }}"),
            12 => format!(
                "{name} = {value};\n    if n % 2 == 1 && ({}) & 2 == 0 {{ {name} *= 3; }}",
                self.sum(axes, 0)
            ),
            _ => format!("{name} = {value};"),
        };
        self.lines.push(line);
    }

    /// A sum that varies along `axes` at most, and has a term for each variable not yet used.
    fn sum_of_unused(&mut self, axes: Axes) -> String {
        let mut terms = vec![self.sum(axes, 0)];
        while let Some(index) = self.variables.iter().position(|variable| !variable.is_used) {
            terms.push(self.read(index, axes, 0));
        }
        terms.join(" + ")
    }

    /// A sum that may be read at `margin` from the domain.
    fn sum(&mut self, axes: Axes, margin: i64) -> String {
        let term = |_| {
            let fitting = (0..self.variables.len()).filter(|&n| self.variables[n].reach >= margin);
            let term = match (self.rng.u32(..16), self.rng.choice(fitting.collect::<Vec<_>>())) {
                (0, _) => "table[1]".into(),
                (1, _) => format!("({} as i64)", axes.first().unwrap_or(Axis::I)),
                (2, Some(index)) if self.chance(30) => {
                    format!("(if n < 1 {{ {} }} else {{ n }})", self.read(index, axes, margin))
                }
                (2..4, _) | (_, None) => "n".into(),
                (_, Some(index)) => self.read(index, axes, margin),
            };
            format!("{} * {term}", 2 * self.rng.i32(0..20) + 1)
        };
        (0..3).map(term).collect::<Vec<_>>().join(" + ")
    }

    fn read(&mut self, index: usize, axes: Axes, margin: i64) -> String {
        self.variables[index].is_used = true;
        let Variable { name, kind, reach, is_input, .. } = self.variables[index].clone();
        let mut indices = Vec::new();
        for axis in kind.axes().iter() {
            let by = self.rng.i64(margin - reach..=reach - margin);
            if (is_input || axis == Axis::K) && self.chance(1) {
                indices.push(format!("{axis}.at({axis}.len() - 1)"));
            } else if by != 0 && self.moves.has(axis) {
                indices.push(format!("{axis} {} {}", if by < 0 { '-' } else { '+' }, by.abs()));
            }
        }
        let mut text = name;
        if !indices.is_empty() {
            text += &format!("[[{}]]", indices.join(", "));
        }
        if kind == Kind::Pair {
            text += &format!("[{}]", self.rng.usize(..2));
        }
        match kind.axes() - axes {
            Axes::NONE => text,
            surplus => format!("reduce::sum_over({surplus}, {text})"),
        }
    }
}
