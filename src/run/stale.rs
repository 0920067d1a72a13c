//! With the `checks` feature, a call refuses to read a stale halo.

use stencil_core::geometry::Axis;
use stencil_core::table::Footprint;

use super::call::Arguments;
use super::shapes::{Accepted, accept};
use crate::Error;

/// The arguments' fields list only their stale fills.
pub(super) fn refuse_stale_halos(
    footprint: &Footprint,
    arguments: &Arguments<'_>,
) -> Result<(), Error> {
    let mut given = arguments.fields.iter().flatten();
    if given.all(|field| field.fills.as_flattened().iter().all(Option::is_none)) {
        return Ok(());
    }
    let layouts: Vec<_> =
        arguments.fields.iter().map(|field| field.map(|field| field.layout)).collect();
    let Accepted { geometry, demand, first_level, .. } =
        accept(footprint, &layouts, arguments.domain, arguments.scalars)?;
    let boundaries = demand.boundaries(footprint, &geometry);
    for ((id, field), raw) in footprint.fields.iter().zip(arguments.fields) {
        let Some(raw) = raw else { continue };
        for axis in field.axes.iter().filter(|&axis| !boundaries[id][axis].is_empty()) {
            let shift = if axis == Axis::K { first_level } else { 0 };
            let (needed, domain) =
                (boundaries[id][axis].shift(shift), geometry.domain[axis].shift(shift));
            let mut fresh = 0..raw.layout.shape[axis] as i64;
            if field.assigned {
                // Where the domain reaches into the halo, the call may well only write it.
                fresh = fresh.start.min(domain.start)..fresh.end.max(domain.end);
            }
            let [low, high] = raw.fills[axis];
            let low = low.filter(|_| needed.start < fresh.start).map(|fill| ("low", fill));
            let high = high.filter(|_| needed.end > fresh.end).map(|fill| ("high", fill));
            if let Some((side, fill)) = low.or(high) {
                return Err(Error::refusal(format!(
                    "{}: `{}` is read in its {side} halo along {axis}, which `boundary::{}` filled \
                     before the interior last changed; fill it again",
                    footprint.name, field.name, fill.name
                )));
            }
        }
    }
    Ok(())
}
