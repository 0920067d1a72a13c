//! The optimised schedule on the real executor, with interpreted kernels.
//!
//! This tests every pass, the plans and the tiles, without waiting for rustc.

#[cfg(feature = "cuda")]
pub(crate) mod gpu;
pub(crate) mod kernels;
mod point;
mod shadow;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use stencil::__private::{Arguments, run_with};
use stencil::RawField;
use stencil_core::Compiled;
use stencil_core::interpret::{Array, Inputs};
use stencil_core::oir::Stencil;
use stencil_core::scalar::{ScalarType, Value};
use stencil_core::table::Role;

use crate::call::{Call, FieldArgument, Outcome};
use crate::case::Case;
use crate::setting::Setting;
use kernels::Kernels;

/// A field's components, one after the other and without gaps.
struct Packed {
    ty: ScalarType,
    /// Aligned for every type.
    words: Vec<u64>,
}

impl Packed {
    fn new(components: &[Array], ty: ScalarType) -> Self {
        let values = components
            .iter()
            .flat_map(|array| array.extent().points().filter_map(|at| array.get(at)));
        let values: Vec<_> = values.collect();
        let mut packed = Self { ty, words: vec![0; values.len()] };
        for (index, value) in values.into_iter().enumerate() {
            // SAFETY: there is a word for each value, and no value is larger.
            unsafe { value.write(packed.address(index)) }
        }
        packed
    }

    fn address(&mut self, index: usize) -> *mut u8 {
        self.words.as_mut_ptr().cast::<u8>().wrapping_add(index * self.ty.size())
    }

    /// `start` is where the values are.
    fn raw(&self, field: &FieldArgument, start: *mut u8) -> RawField {
        let axes: Vec<_> = field.axes.iter().map(|axis| axis as usize).collect();
        let raw = RawField::dense(start, self.ty.size(), &axes, field.shape, field.halo);
        raw.expect("the field is small")
    }

    fn unpack(&mut self, models: &[Array]) -> Vec<Array> {
        let mut count = 0;
        let mut next = |_| {
            count += 1;
            // SAFETY: the models have the points that were packed.
            unsafe { Value::read(self.ty, self.address(count - 1)) }
        };
        models.iter().map(|model| Array::from_fn(model.extent(), &mut next)).collect()
    }
}

/// A call's fields and results, as the run time takes them.
struct Prepared<'a> {
    call: &'a Call,
    stencil: &'a Stencil,
    packed: BTreeMap<&'a str, Packed>,
    ranges: Option<Vec<Range<isize>>>,
    results: Vec<Value>,
}

impl<'a> Prepared<'a> {
    fn new(case: &'a Case, stencil: &'a Stencil, call: &'a Call, inputs: &Inputs) -> Self {
        let mut packed = BTreeMap::new();
        for (id, name, _) in case.parameters().filter(|&(_, _, component)| component == 0) {
            let ty = stencil.buffers[id].ty.resolve(&inputs.generics);
            packed.extend(
                call.fields.get(name).map(|field| (name, Packed::new(&field.components, ty))),
            );
        }
        let ranges = call.named_domain().map(|domain| {
            stencil
                .axes
                .iter()
                .map(|axis| domain[axis].start as isize..domain[axis].end as isize)
                .collect()
        });
        let returned =
            stencil.buffers.values().filter(|buffer| matches!(buffer.role, Role::Result(_)));
        Self { call, stencil, packed, ranges, results: vec![Value::new(false); returned.count()] }
    }

    /// `start` tells where a field's values are.
    fn fields(
        &mut self,
        mut start: impl FnMut(&str, &mut Packed) -> *mut u8,
    ) -> Vec<Option<RawField>> {
        let fields = self.stencil.fields.values().map(|field| {
            let packed = self.packed.get_mut(&*field.name)?;
            let start = start(&field.name, packed);
            Some(packed.raw(&self.call.fields[&field.name], start))
        });
        fields.collect()
    }

    fn arguments<'b>(
        &'b mut self,
        fields: &'b [Option<RawField>],
        inputs: &'b Inputs,
    ) -> Arguments<'b> {
        Arguments {
            domain: self.ranges.as_deref(),
            fields,
            scalars: inputs.scalars.values().as_slice(),
            tables: &[],
            message: crate::call::message,
            results: &mut self.results,
        }
    }

    fn outcome(mut self, ended: Result<(), stencil::Error>) -> Outcome {
        let mut arrays = self.call.arrays();
        for (name, packed) in &mut self.packed {
            arrays.insert(name.to_string(), packed.unpack(&self.call.fields[*name].components));
        }
        match ended {
            Ok(()) => Outcome::Done { fields: arrays, results: self.results },
            Err(error) if error.is_fault() => Outcome::Fault(error.to_string()),
            Err(error) => Outcome::Refused { fields: arrays, message: error.to_string() },
        }
    }
}

/// Makes a call. `Err` describes a kernel that was run against the executor's promise.
pub(crate) fn run(
    case: &Case,
    compiled: &Compiled,
    call: &Call,
    setting: &Setting,
) -> Result<Outcome, String> {
    let inputs = case.inputs(call);
    let mut prepared = Prepared::new(case, &compiled.stencil, call, &inputs);
    let fields = prepared.fields(|_, packed| packed.address(0));
    let arguments = prepared.arguments(&fields, &inputs);
    let kernels =
        Mutex::new(Exclusive(Kernels::new(compiled, &inputs, call, setting.0.is_reversed)));
    let (table, generics, arguments) = (&compiled.table, &inputs.generics, Exclusive(arguments));
    let ended = setting.install(|| {
        let run_stage = |stage, call: stencil::__private::kernel::Call<'_>, piece: &_| {
            kernels.lock().expect("no kernel has panicked").0.run(stage, call, piece)
        };
        // SAFETY: the fields have the table's types and are ours alone, and the kernels check each
        // address before they use it. They read tables from `inputs`.
        unsafe { run_with(table, generics, arguments.into_inner(), &setting.0, &run_stage, 1) }
    });
    kernels.into_inner().expect("no kernel has panicked").0.verdict()?;
    Ok(prepared.outcome(ended))
}

/// Lends a value to other threads while its owner waits.
struct Exclusive<T>(T);

// SAFETY: one thread at a time uses the value. OIR is not `Send` only for its tokens, which no
// kernel looks at, and arguments only for their pointers.
unsafe impl<T> Send for Exclusive<T> {}

impl<T> Exclusive<T> {
    fn into_inner(self) -> T {
        self.0
    }
}
