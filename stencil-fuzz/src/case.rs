//! A stencil's source with its OIR, and what the oracle says of its calls.

use stencil_core::demand::Geometry;
use stencil_core::geometry::Axis;
use stencil_core::ids::{BufferId, FieldId};
use stencil_core::interpret::{Fields, Inputs, Stop, interpret};
use stencil_core::oir::{Input, Stencil};
use stencil_core::scalar::Value;
use stencil_core::table::{Field, Footprint, Role, Switch};
use stencil_core::{analysis, front};

use crate::call::{Call, Outcome, message};
use crate::signature::{Signature, scalar};
use crate::syntax::{GRAV, MODES, RADII, RADIUS, Scalar, Type, WEIGHTS};

pub struct Case {
    pub source: String,
    pub signature: Signature,
    pub stencil: Stencil,
    pub footprint: Footprint,
    /// What each `Ty::Generic` stands for.
    generics: Vec<Scalar>,
}

impl Case {
    /// `Err` has the compiler's errors.
    pub fn new(source: &str) -> Result<Self, Vec<String>> {
        let listed = format!("R in {RADII:?}");
        if source.contains(&listed) {
            front::lower_source(source)?;
        }
        let chosen = source.replace(&listed, &format!("R in [{RADIUS}]"));
        let (stencil, generics) = front::lower_generic_source(&chosen)?;
        let generics = generics.iter().map(|name| generic_type(name)).collect::<Option<_>>();
        let generics = generics.ok_or(vec!["an unknown type or constant".into()])?;
        if stencil.tables.values().any(|table| table.name == "GRAV") {
            return Err(vec!["a scalar constant is indexed, which rustc refuses".into()]);
        }
        let signature = Signature::parse(source).ok_or(vec!["an unusual signature".into()])?;
        Ok(Self {
            source: source.into(),
            signature,
            footprint: analysis::footprint(&stencil),
            stencil,
            generics,
        })
    }

    /// The field parameter of this name, unless it is a member of a struct that is never used.
    pub fn field(&self, name: &str) -> Option<(FieldId, &Field)> {
        self.stencil.fields.iter().find(|(_, field)| field.name == name)
    }

    pub fn is_assigned(&self, name: &str) -> bool {
        self.field(name).is_some_and(|(_, field)| field.assigned)
    }

    /// Each buffer that is a parameter, with its field's name and its component.
    pub fn parameters(&self) -> impl Iterator<Item = (BufferId, &str, usize)> {
        self.stencil.buffers.iter().filter_map(|(id, buffer)| match buffer.role {
            Role::Parameter { field, component } => {
                Some((id, &*self.stencil.fields[field].name, component))
            }
            _ => None,
        })
    }

    pub fn geometry(&self, call: &Call) -> Geometry {
        let given = |field: &Field| call.fields.get(&field.name);
        let is_on = |switch: &Switch| match *switch {
            Switch::Present(field) => given(&self.stencil.fields[field]).is_some(),
            Switch::Constant(id) => self.scalar_value(&self.stencil.scalars[id], call).get(),
        };
        Geometry {
            domain: call.domain,
            lengths: call.lengths,
            switches: self.footprint.conds.switches().filter(is_on).collect(),
            shorter: self
                .stencil
                .fields
                .map(|field| given(field).map(|given| given.shorter).unwrap_or_default()),
        }
    }

    pub fn inputs(&self, call: &Call) -> Inputs {
        let table = |input: &Input| match input.name.as_str() {
            "WEIGHTS" => WEIGHTS.map(Value::new).into(),
            name => call.values[name].clone(),
        };
        Inputs {
            geometry: self.geometry(call),
            generics: self.generics.iter().map(|ty| ty.resolve(call.instance.real)).collect(),
            scalars: self.stencil.scalars.map(|input| self.scalar_value(input, call)),
            tables: self.stencil.tables.map(table),
        }
    }

    fn scalar_value(&self, input: &Input, call: &Call) -> Value {
        let name = input.name.as_str();
        if let Some(variant) = MODES.iter().position(|mode| name == format!("Mode::{mode}")) {
            return Value::new(variant as i32);
        }
        match name {
            "GRAV" => Value::new(GRAV),
            "LIMIT" => Value::new(call.instance.limit),
            "debug_assertions" => Value::new(call.instance.is_debug),
            _ => {
                let mut parts = name.split(['[', ']']).filter(|part| !part.is_empty());
                let whole = parts.next().unwrap_or_default();
                let declared = self.signature.parameters.iter().find(|known| known.name == whole);
                let mut ty = &declared.expect("a scalar that the generator uses").ty;
                let component = parts.fold(0, |outer, index| {
                    let Type::Array(element, length) = ty else { return outer };
                    ty = element;
                    outer * length + index.parse::<usize>().expect("a literal index")
                });
                call.values[whole][component]
            }
        }
    }

    /// How a call must end, unless it never does. `Err` means that the compiler is wrong.
    pub fn expected(&self, call: &Call) -> Result<Option<Outcome>, String> {
        let mut arrays = call.arrays();
        if call.must_be_refused {
            let message = "a halo is too small, or the column too short".into();
            return Ok(Some(Outcome::Refused { fields: arrays, message }));
        }
        let given = |(id, name, component): (_, &str, usize)| {
            Some((id, arrays.get(name)?[component].clone()))
        };
        let mut fields: Fields = self.parameters().filter_map(given).collect();
        match interpret(&self.stencil, &self.footprint, &self.inputs(call), &mut fields) {
            Ok(results) => {
                for (id, name, component) in self.parameters() {
                    if let Some((components, array)) = arrays.get_mut(name).zip(fields.remove(&id))
                    {
                        components[component] = array;
                    }
                }
                Ok(Some(Outcome::Done { fields: arrays, results }))
            }
            Err(Stop::Fault { site, mut point, shown }) => {
                let (sites, site) = (&self.stencil.sites, &self.stencil.sites[site]);
                // The text does not tell one copy of an unrolled or inlined statement from another.
                let copies = sites.values().filter(|other| other.statement == site.statement);
                let is_alone = copies.filter(|other| other.problem == site.problem).count() == 1;
                point[Axis::K] += call.first_level.unwrap_or(0);
                let message = message(0, &shown).filter(|_| is_alone);
                Ok(Some(Outcome::Fault(site.describe(&self.footprint, point, message))))
            }
            Err(Stop::Endless) => Ok(None),
            Err(Stop::Undefined(place)) => Err(format!("an unassigned value: it decides {place}")),
        }
    }
}

/// The type of this name, or of the constant of this name.
fn generic_type(name: &str) -> Option<Scalar> {
    match name {
        "GRAV" | "WEIGHTS" => Some(Scalar::F64),
        _ if name.starts_with("Mode::") => Some(Scalar::Mode),
        _ => scalar(name),
    }
}
