//! A program's statements, with just enough structure to take some away.

use std::fmt;

#[derive(Clone)]
pub(super) enum Statement {
    Line(String),
    /// Statements between two texts. Those that `is_open` still compile without the texts.
    Nest {
        head: String,
        body: Vec<Statement>,
        tail: String,
        is_open: bool,
    },
}

/// It prints as a function `program`.
#[derive(Clone)]
pub struct Program(pub(super) Vec<Statement>);

impl Program {
    /// The programs with one statement or one nest's texts less.
    pub(super) fn smaller(&self) -> Vec<Self> {
        smaller(&self.0).into_iter().map(Self).collect()
    }
}

fn smaller(statements: &[Statement]) -> Vec<Vec<Statement>> {
    let mut found = Vec::new();
    for (index, statement) in statements.iter().enumerate() {
        let with =
            |new: &[Statement]| [&statements[..index], new, &statements[index + 1..]].concat();
        found.push(with(&[]));
        if let Statement::Nest { head, body, tail, is_open } = statement {
            found.extend(is_open.then(|| with(body)));
            found.extend(smaller(body).into_iter().map(|body| {
                let (head, tail, is_open) = (head.clone(), tail.clone(), *is_open);
                with(&[Statement::Nest { head, body, tail, is_open }])
            }));
        }
    }
    found
}

fn write(f: &mut fmt::Formatter<'_>, statements: &[Statement], indent: usize) -> fmt::Result {
    statements.iter().try_for_each(|statement| match statement {
        Statement::Line(line) => writeln!(f, "{:indent$}{line}", ""),
        Statement::Nest { head, body, tail, .. } => {
            writeln!(f, "{:indent$}{head}", "")?;
            write(f, body, indent + 4)?;
            writeln!(f, "{:indent$}{tail}", "")
        }
    })
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let field = "&mut Field<i64, IJK, S>";
        writeln!(
            f,
            "pub fn program<S: Space>(a: {field}, b: {field}, s: &mut State<S>, steps: i64) -> Result<i64, Error> {{"
        )?;
        writeln!(f, "    let [ni, nj, nk] = a.shape().map(|length| length as isize);")?;
        writeln!(f, "    let mut x = 1_i64;")?;
        write(f, &self.0, 4)?;
        writeln!(f, "    Ok(x)\n}}")
    }
}
