//! The generated CUDA on the real run time, without waiting for rustc.

use std::collections::BTreeMap;

use stencil::__private::kernel::{Compiled as Callable, Shared};
use stencil::__private::{Arguments, RawTable};
use stencil::{Device, Tiles};
use stencil_core::scalar::Value;
use stencil_core::{Compiled, with_scalar_type};
use stencil_cuda::Card;

use super::{Packed, Prepared};
use crate::call::{Call, Outcome};
use crate::case::Case;

/// What the macro would put in a static.
pub(crate) fn load(compiled: &Compiled) -> &'static Shared {
    let (program, text) = (compiled.cuda.program.encode(), compiled.cuda.text.clone());
    let shared = Shared::new(compiled.table.encode().leak()).with_cuda(program.leak(), text.leak());
    Box::leak(Box::new(shared))
}

impl Packed {
    fn bytes(&self) -> usize {
        self.words.len() * self.ty.size()
    }
}

/// Makes a call. `Err` is a failure of the card.
pub(crate) fn run(
    case: &Case,
    shared: &'static Shared,
    call: &Call,
    tiles: Tiles,
) -> Result<Outcome, String> {
    let inputs = case.inputs(call);
    let (mut prepared, mut copies) =
        (Prepared::new(case, &case.stencil, call, &inputs), BTreeMap::new());
    for (&name, packed) in &mut prepared.packed {
        let mut queue = Card::queue_in_use()?;
        let copy = queue.allocate(packed.bytes())?;
        // SAFETY: both have these bytes.
        unsafe { queue.upload(copy.address(), packed.address(0), packed.bytes()) }?;
        copies.insert(name, copy);
    }
    let fields = prepared
        .fields(|name, _| std::ptr::without_provenance_mut(copies[name].address() as usize));
    let tables: Vec<_> = inputs.tables.values().map(|values| table(values)).collect();
    let arguments = Arguments { tables: &tables, ..prepared.arguments(&fields, &inputs) };
    let callable = Callable::new(shared, inputs.generics.clone().leak(), &[]);
    // SAFETY: the fields and tables have the stencil's types, and the fields are ours alone.
    let ended = Device::with_tiles(tiles, || unsafe {
        stencil::__private::call::<Device>(callable, arguments)
    });
    for (name, packed) in &mut prepared.packed {
        let (to, from) = (packed.address(0), copies[name].address());
        // SAFETY: both have these bytes.
        unsafe { Card::queue_in_use()?.download(to, from, packed.bytes()) }?;
    }
    Ok(prepared.outcome(ended))
}

fn table(values: &[Value]) -> RawTable {
    let Some(first) = values.first() else { return RawTable::new::<u8>(&[]) };
    with_scalar_type!(first.ty(), T => {
        RawTable::new::<T>(Vec::from_iter(values.iter().map(|value| value.get())).leak())
    })
}
