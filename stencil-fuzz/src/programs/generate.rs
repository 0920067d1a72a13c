//! A seeded generator of programs. Each has its own weights for the forms of statements.

use fastrand::Rng;
use stencil_core::geometry::{Axes, Axis};

use super::HALO;
use super::pool::{COPY, Kind, MOST_REACH, Pool, Stencil};
use super::tree::{Program, Statement};

/// The fields that a program is given.
const GIVEN: [(&str, Kind); 10] = [
    ("*a", Kind::Cube),
    ("*b", Kind::Cube),
    ("s.c", Kind::Cube),
    ("s.d", Kind::Cube),
    ("s.p", Kind::Plane),
    ("s.q", Kind::Plane),
    ("s.r", Kind::Plane),
    ("s.z", Kind::Column),
    ("s.v", Kind::Pair),
    ("s.w", Kind::Pair),
];

type Form = fn(&mut Generator) -> Statement;

/// Each with its weight, and the share of programs that have it.
const FORMS: [(Form, u32, u32); 12] = [
    (|this| this.call(), 10, 100),
    (|this| this.swap(), 3, 80),
    (|this| this.fill(), 4, 50),
    (|this| this.points(), 3, 35),
    (|this| this.local(), 3, 50),
    (|this| this.chain(), 4, 40),
    (|this| this.ladder(), 3, 30),
    (|this| this.repeat(), 1, 40),
    (|this| this.branch(), 2, 35),
    (|this| this.arithmetic(), 2, 50),
    (|this| this.exit(), 1, 25),
    (|this| this.other_code(), 1, 25),
];

pub(super) fn program(pool: &Pool, seed: u64) -> Program {
    let mut rng = Rng::with_seed(seed);
    let main = if rng.u32(..100) < 15 { Kind::Plane } else { Kind::Cube };
    let mut stencils: Vec<_> = pool.0.iter().filter(|one| one.axes == main.axes()).collect();
    let copy = stencils.pop_if(|last| last.name == COPY);
    rng.shuffle(&mut stencils);
    stencils.truncate(rng.usize(1..5));
    let links = pool.0.iter().filter(|one| one.can_link(main)).collect();
    let forms = FORMS.iter().filter(|&&(_, _, percent)| rng.u32(..100) < percent);
    let forms = forms.flat_map(|&(form, weight, _)| (0..weight).map(move |_| form)).collect();
    let fields = GIVEN.map(|(place, kind)| Field { place: place.into(), kind }).into();
    let mut generator = Generator {
        rng,
        stencils,
        copy,
        links,
        forms,
        main,
        fields,
        latest: None,
        counters: Vec::new(),
        depth: 0,
        names: 0,
    };
    let mut body = generator.statements(0..2);
    body.push(if generator.chance(85) { generator.repeat() } else { generator.local() });
    body.extend(generator.chance(25).then(|| generator.chain()));
    body.extend(generator.statements(0..3));
    Program(body)
}

#[derive(Clone, PartialEq)]
struct Field {
    place: String,
    kind: Kind,
}

struct Generator<'a> {
    rng: Rng,
    stencils: Vec<&'a Stencil>,
    /// The stencil that only copies, if there is one over the main axes.
    copy: Option<&'a Stencil>,
    /// Those that can pass a work field on in a joint stencil.
    links: Vec<&'a Stencil>,
    forms: Vec<Form>,
    /// The kind of most fields.
    main: Kind,
    fields: Vec<Field>,
    /// What was written last, and so is worth reading.
    latest: Option<Field>,
    /// The variables of the enclosing loops.
    counters: Vec<String>,
    depth: usize,
    names: usize,
}

fn nest(head: String, body: Vec<Statement>, tail: &str, is_open: bool) -> Statement {
    Statement::Nest { head, body, tail: tail.into(), is_open }
}

impl Generator<'_> {
    fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn statements(&mut self, count: std::ops::Range<usize>) -> Vec<Statement> {
        self.depth += 1;
        let count = self.rng.usize(count);
        let statement = |_| match self.depth {
            ..3 => self.forms[self.rng.usize(..self.forms.len())](self),
            _ => self.call(),
        };
        let statements = (0..count).map(statement).collect();
        self.depth -= 1;
        statements
    }

    /// A field of a kind that is not `taken`: `wanted` if that will do.
    fn field(&mut self, kind: Kind, taken: &[Field], wanted: Option<Field>) -> Field {
        let fits = |field: &Field| field.kind == kind && !taken.contains(field);
        let free: Vec<_> = self.fields.iter().filter(|field| fits(field)).cloned().collect();
        wanted.filter(|wanted| free.contains(wanted)).unwrap_or_else(|| self.pick(&free))
    }

    /// Mostly the field that was written last.
    fn busy_field(&mut self) -> Field {
        let latest = self.latest.clone().filter(|_| self.chance(70));
        self.field(latest.as_ref().map_or(self.main, |field| field.kind), &[], latest)
    }

    /// An `i64` that may change from step to step.
    fn scalar(&mut self) -> String {
        let step = self.counters.last().cloned().unwrap_or("steps".into());
        let choices = [step.clone(), format!("2 * {step} - 1"), "x".into(), "s.count".into()];
        if self.chance(25) { "7".into() } else { self.pick(&choices) }
    }

    fn call(&mut self) -> Statement {
        let input = self.latest.clone().filter(|_| self.chance(70));
        self.call_with(None, input, None, [0; 3])
    }

    /// A call that reads and writes these fields if it can, and reaches `margin` into the halo.
    fn call_with(
        &mut self,
        stencil: Option<&Stencil>,
        input: Option<Field>,
        output: Option<Field>,
        margin: [i64; 3],
    ) -> Statement {
        let stencil = stencil.unwrap_or(self.stencils[self.rng.usize(..self.stencils.len())]);
        let (mut taken, mut arguments) = (Vec::new(), Vec::new());
        let spared = input.iter().filter(|input| stencil.inputs.contains(&input.kind));
        let spared: Vec<_> = spared.cloned().collect();
        for &kind in &stencil.outputs {
            let field = self.field(kind, &[&taken[..], &spared].concat(), output.clone());
            arguments.push(format!("&mut {}", field.place));
            taken.push(field);
        }
        let mut input = input;
        for &kind in stencil.inputs.iter().rev() {
            let wanted = input.take_if(|input| input.kind == kind);
            let place = self.field(kind, &taken, wanted).place;
            let is_view = kind == Kind::Cube && self.chance(2);
            let view = format!("&({place}).slice([0..ni, 0..nj, 0..nk], [{HALO}; 3])");
            arguments.insert(0, if is_view { view } else { format!("&{place}") });
        }
        self.latest = taken.first().cloned().or(self.latest.take());
        let callee = match self.domain(stencil, margin) {
            Some(ranges) => format!("{}::on([{ranges}]).run", stencil.name),
            None => stencil.name.clone(),
        };
        let call = format!("{callee}({}, {}, &s.table)", arguments.join(", "), self.scalar());
        Statement::Line(match stencil.returns {
            true => format!("x = x.wrapping_add({call}?) % 1000;"),
            false if !stencil.can_fault && self.chance(3) => {
                format!("s.count += {call}.is_err() as i64;")
            }
            false => format!("{call}?;"),
        })
    }

    fn domain(&mut self, stencil: &Stencil, margin: [i64; 3]) -> Option<String> {
        let is_random = self.chance(if margin == [0; 3] { 20 } else { 10 });
        let room = HALO - stencil.reach;
        let step = self.counters.last().map_or("0".into(), |step| format!("{step} as isize"));
        let range = |(length, margin): (&&str, i64)| match self.rng.u32(..100) {
            _ if !is_random => format!("-{margin}..{length} + {margin}"),
            // Sooner or later it is refused.
            0..3 => format!("0..{length} + {step}"),
            3..10 => format!("{step} % 3..{length}"),
            10..20 => format!("{length} / 2..{length} / 2 + 1"),
            _ => format!("{}..{length} + {}", self.rng.i64(-room..=1), self.rng.i64(-1..=room)),
        };
        let ranges: Vec<_> = ["ni", "nj", "nk"][..stencil.axes.iter().count()]
            .iter()
            .zip(margin)
            .map(range)
            .collect();
        (is_random || margin != [0; 3]).then(|| ranges.join(", "))
    }

    /// A field of the program's own, which some calls write and others read.
    fn local(&mut self) -> Statement {
        let model = self.field(self.main, &[], None);
        let (own, outer) = (Field { place: self.fresh("t"), ..model }, self.latest.clone());
        let declaration = format!("let mut {} = ({}).zeros_like();", own.place, model.place);
        self.fields.push(own.clone());
        let [first, last] = [(); 2].map(|()| self.copy.filter(|_| self.chance(20)));
        let margins = [0, 0, 0, 1, HALO / 2, HALO / 2, HALO / 2];
        let margin = self.pick(if last.is_some() { &margins[..4] } else { &margins[2..] });
        let mut body = vec![self.call_with(first, outer, Some(own.clone()), [margin; 3])];
        if self.chance(30) {
            body.extend(self.statements(1..3));
        } else if self.fields.len() < GIVEN.len() + 3 && self.chance(30) {
            body.push(self.local());
        }
        body.push(self.call_with(last, Some(own.clone()), None, [0; 3]));
        self.fields.pop();
        self.latest.take_if(|latest| *latest == own);
        match self.chance(60) {
            true => nest(format!("{{ {declaration}"), body, "}", false),
            false => nest(declaration, body, "", false),
        }
    }

    /// Calls that pass work fields on, each mostly on the points that the later ones need.
    fn chain(&mut self) -> Statement {
        if self.links.is_empty() {
            return self.local();
        }
        let model = self.field(self.main, &[], None);
        let (mut declarations, mut body) = (String::new(), Vec::new());
        let (mut output, mut margin) = (None, [0; 3]);
        // From the last call back.
        for earlier in (0..self.rng.usize(2..5)).rev() {
            let stencil = self.links[self.rng.usize(..self.links.len())];
            let needed = Axis::ALL
                .map(|axis| margin[axis] + stencil.reach * i64::from(stencil.moves.has(axis)));
            let has_room = needed.iter().all(|width| width + MOST_REACH <= HALO);
            let input =
                (earlier > 0 && has_room).then(|| Field { place: self.fresh("t"), ..model });
            let count = self.fields.len();
            self.fields.extend(input.iter().chain(&output).cloned());
            body.insert(0, self.call_with(Some(stencil), input.clone(), output, margin));
            self.fields.truncate(count);
            let Some(input) = input else { break };
            declarations += &format!("let mut {} = ({}).zeros_like(); ", input.place, model.place);
            (output, margin) = (Some(input), needed);
        }
        self.latest = None;
        nest(format!("{{ {declarations}"), body, "}", false)
    }

    /// Two work fields that take turns, in a short loop or under branches, on ever fewer points.
    fn ladder(&mut self) -> Statement {
        if self.links.is_empty() {
            return self.local();
        }
        let model = self.field(self.main, &[], None);
        let [old, new] = [(); 2].map(|()| Field { place: self.fresh("t"), ..model });
        let mut margin = HALO - MOST_REACH;
        let mut link = |this: &mut Self, input: Option<&Field>, output: Option<&Field>| {
            let stencil = this.links[this.rng.usize(..this.links.len())];
            margin = match (input, output) {
                (_, None) => 0,
                (Some(_), _) if this.chance(70) => (margin - stencil.reach).max(0),
                _ => margin,
            };
            let count = this.fields.len();
            this.fields.extend(input.into_iter().chain(output).cloned());
            let margins = Axis::ALL.map(|axis| if axis == Axis::K { margin / 2 } else { margin });
            let call = this.call_with(Some(stencil), input.cloned(), output.cloned(), margins);
            this.fields.truncate(count);
            call
        };
        let mut body = vec![link(self, None, Some(&old))];
        for _ in 0..self.rng.usize(1..3) {
            let (a, b, n) = (&old.place, &new.place, self.fresh("n"));
            let is_loop = self.chance(60);
            let head = match is_loop {
                true => self.loop_head(&n, "2"),
                false => format!("if ({}) % 2 == 1 {{", self.scalar()),
            };
            self.counters.extend(is_loop.then_some(n));
            let swaps = [
                format!("std::mem::swap(&mut {a}, &mut {b});"),
                format!("({a}, {b}) = ({b}, {a});"),
            ];
            let step = vec![link(self, Some(&old), Some(&new)), Statement::Line(self.pick(&swaps))];
            self.counters.pop_if(|_| is_loop);
            body.push(nest(head, step, "}", false));
        }
        body.push(link(self, Some(&old), None));
        self.latest = None;
        let [a, b] =
            [old, new].map(|it| format!("let mut {} = ({}).zeros_like();", it.place, model.place));
        nest(format!("{{ {a} {b}"), body, "}", false)
    }

    fn swap(&mut self) -> Statement {
        let kind = self.latest.as_ref().map_or(self.main, |latest| latest.kind);
        let kind = if kind == Kind::Column { self.main } else { kind };
        let mut ring = vec![self.field(kind, &[], self.latest.clone())];
        for _ in 0..if kind != Kind::Pair && self.chance(30) { 2 } else { 1 } {
            ring.push(self.field(kind, &ring, None));
        }
        let swap =
            |[a, b]: &[Field; 2]| format!("std::mem::swap(&mut {}, &mut {});", a.place, b.place);
        self.latest = ring.last().cloned();
        Statement::Line(ring.array_windows().map(swap).collect::<Vec<_>>().join(" "))
    }

    fn fill(&mut self) -> Statement {
        let Field { place, kind } = self.busy_field();
        let some = Axes::such_that(|axis| kind.axes().has(axis) && self.rng.bool());
        let axes = if some.is_empty() { kind.axes() } else { some };
        let side = axes.first().filter(|_| self.chance(30));
        let sides = side
            .map_or(axes.to_string(), |axis| format!("{axis}.{}()", self.pick(&["low", "high"])));
        let value = match kind {
            Kind::Pair => format!("[-1, {}]", self.scalar()),
            _ => self.scalar(),
        };
        Statement::Line(
            match self.pick(&[
                "periodic",
                "nearest",
                "mirror",
                "constant",
                "reflect",
                "reflect_staggered",
            ]) {
                "periodic" => format!("boundary::periodic(&mut {place}, {axes})?;"),
                name @ ("nearest" | "mirror") => {
                    format!("boundary::{name}(&mut {place}, {sides})?;")
                }
                name => format!("boundary::{name}(&mut {place}, {sides}, {value})?;"),
            },
        )
    }

    /// Sources and receivers. Calls use the planes that hold traces, too.
    fn points(&mut self) -> Statement {
        let field = self.field(self.main, &[], self.latest.clone());
        let (place, scalar) = (&field.place, self.scalar());
        let points = if self.main == Kind::Cube { "&s.points" } else { "&s.flat_points" };
        let step = self.counters.last().cloned().unwrap_or("0".into());
        Statement::Line(match self.rng.u32(..10) {
            0..4 => format!("({place}).scatter_add({points}, &[{scalar}, 3, x])?;"),
            4 => format!("({place}).scatter({points}, &[{scalar}, 3, x])?;"),
            5..8 => format!("({place}).record({points}, &mut s.traces, {step} as usize)?;"),
            _ => {
                let traces = self.field(Kind::Plane, std::slice::from_ref(&field), None).place;
                format!("({place}).record({points}, &mut {traces}, {step} as usize % 3)?;")
            }
        })
    }

    fn repeat(&mut self) -> Statement {
        let (n, end) = (self.fresh("n"), if self.counters.is_empty() { "steps" } else { "2" });
        self.counters.push(n.clone());
        let mut body = self.statements(1..5);
        body.insert(self.rng.usize(..=body.len()), self.call());
        self.counters.pop();
        nest(self.loop_head(&n, end), body, "}", false)
    }

    fn loop_head(&mut self, n: &str, end: &str) -> String {
        match self.rng.u32(..7) {
            0 => format!("let mut {n} = 0_i64; while {n} < {end} {{ {n} += 1;"),
            1 => format!("let mut {n} = -1_i64; loop {{ {n} += 1; if {n} == {end} {{ break; }}"),
            2 => format!("for {n} in (0_i64..{end}).rev() {{"),
            3 => format!("for {n} in (1_i64..=2 * {end}).step_by(2) {{"),
            _ => format!("for {n} in 0_i64..{end} {{"),
        }
    }

    fn branch(&mut self) -> Statement {
        let scalar = self.scalar();
        let (head, tail) = self.pick(&[
            (format!("if ({scalar}) % 2 == 0 {{"), "}"),
            (format!("if {scalar} == 1 {{ x += 1; }} else {{"), "}"),
            (format!("match ({scalar}) % 3 {{ 0 => {{}} _ => {{"), "} }"),
            (format!("match ({scalar}) % 3 {{ 0 => {{}} _rest => {{"), "} }"),
        ]);
        nest(head, self.statements(1..3), tail, true)
    }

    fn arithmetic(&mut self) -> Statement {
        let lines = [
            "x = (3 * x + 1) % 101;",
            "s.count += 1;",
            "s.table[1] = x + s.count;",
            "s.table.rotate_left(1);",
        ];
        Statement::Line(self.pick(&lines).into())
    }

    fn exit(&mut self) -> Statement {
        let exits = ["return Ok(-x)", "break", "continue", "continue"];
        let exit = if self.counters.is_empty() { exits[0] } else { self.pick(&exits) };
        Statement::Line(format!("if {} == 3 {{ {exit}; }}", self.scalar()))
    }

    fn other_code(&mut self) -> Statement {
        let field = self.field(self.main, &[], self.latest.clone());
        let (place, other) = (&field.place, self.field(self.main, &[], None).place);
        Statement::Line(match self.rng.u32(..3) {
            0 => format!("{place} = ({other}).clone();"),
            _ => format!("s.log.push(({place}).to_host()?.iter().fold(0, i64::wrapping_add));"),
        })
    }
}
