//! The part of a split field that one process keeps: its own points, and ghost cells around them.

use std::any::Any;
use std::cell::RefCell;
use std::ptr::NonNull;
use std::rc::Rc;

use stencil_core::geometry::{Axes, Axis, Block, Interval, PointSet};

use super::ghosts::Freshness;
use super::group::Group;
use super::local::{Array, Processor, lengths, starts};
use crate::Error;
use crate::field::Layout;

/// The most points that are copied at once, which bounds the memory that copying takes.
const SLAB_POINTS: i64 = 1 << 18;

/// What a field is, alike on all processes. Positions here are the decomposition's.
#[derive(Clone, Copy)]
pub(super) struct Form {
    pub(super) processor: &'static dyn Processor,
    pub(super) axes: Axes,
    pub(super) scalar: usize,
    pub(super) components: usize,
    pub(super) interior: Block,
    /// With the halo.
    pub(super) stored: Block,
}

pub(super) struct Part {
    pub(super) group: Rc<Group>,
    pub(super) number: u64,
    pub(super) form: Form,
    memory: RefCell<Allocation>,
    /// For each component.
    pub(super) freshness: RefCell<Vec<Freshness>>,
}

struct Allocation {
    array: Array,
    held: Block,
    /// The points on either side of the process's interior.
    margin: [usize; 3],
    _keeper: Box<dyn Any>,
}

impl Part {
    /// Zeros, with room for at least `margin` ghost cells. All processes have agreed to make it.
    pub(super) fn new(group: &Rc<Group>, form: Form, margin: [usize; 3]) -> Result<Self, Error> {
        let number = group.next_field();
        let margin = form.margin_for(group, &form.own(group), margin);
        Ok(Self {
            group: group.clone(),
            number,
            form,
            memory: RefCell::new(Allocation::new(&form, &form.core(group), margin)?),
            freshness: RefCell::new(vec![Freshness::default(); form.components]),
        })
    }

    /// Valid until the next [`Self::reserve`].
    pub(super) fn array(&self) -> Array {
        self.memory.borrow().array
    }

    /// The points that the array holds, among which are all the process's own.
    pub(super) fn held(&self) -> Block {
        self.memory.borrow().held
    }

    pub(super) fn margin(&self) -> [usize; 3] {
        self.memory.borrow().margin
    }

    /// Moves the part to a larger array, if it does not hold `block`.
    pub(super) fn reserve(&self, block: &Block) -> Result<(), Error> {
        let (form, mut memory) = (&self.form, self.memory.borrow_mut());
        if memory.held.contains(block) {
            return Ok(());
        }
        let margin = form.margin_for(&self.group, block, memory.margin);
        let larger = Allocation::new(form, &form.core(&self.group), margin)?;
        // SAFETY: both arrays hold the old points, and no reference to either is ever lent.
        unsafe { copy(memory.array, larger.array, &memory.held, form.components) }?;
        *memory = larger;
        Ok(())
    }

    /// Notes that these points have changed, on whichever process. All processes note the same.
    pub(super) fn invalidate(&self, component: usize, points: &PointSet) {
        self.freshness.borrow_mut()[component].forget(points);
    }
}

impl Form {
    /// A process's own points. All processes along an axis that the field lacks have the same.
    fn own(&self, group: &Group) -> Block {
        self.stored.intersect(&group.cell().project_unbounded(self.axes))
    }

    /// A process's part of the interior, which even if empty lies within the field.
    fn core(&self, group: &Group) -> Block {
        clamped(&group.cell().project_unbounded(self.axes), &self.interior)
    }

    fn margin_for(&self, group: &Group, block: &Block, least: [usize; 3]) -> [usize; 3] {
        let core = self.core(group);
        Axis::ALL.map(|axis| {
            let beyond =
                (core[axis].start - block[axis].start).max(block[axis].end - core[axis].end);
            let needed = if block.is_empty() { 0 } else { beyond.max(0) as usize };
            if self.axes.has(axis) { needed.max(least[axis]) } else { 0 }
        })
    }
}

impl Allocation {
    fn new(form: &Form, core: &Block, margin: [usize; 3]) -> Result<Self, Error> {
        let axes = Vec::from_iter(form.axes.iter().map(|axis| axis as usize));
        let placed = Layout::padded(&axes, lengths(core), margin, form.scalar, form.components);
        let overflow = || Error::refusal("the size in bytes of a block overflows".into());
        let (layout, origin, scalars) = placed.ok_or_else(overflow)?;
        let (start, _keeper) = form.processor.allocate(scalars * form.scalar)?;
        let array = Array {
            processor: form.processor,
            origin: start.wrapping_add(origin * form.scalar),
            strides: layout.strides,
            component_stride: layout.component_stride,
            scalar: form.scalar,
        };
        let held = Block::from_fn(|axis| {
            let margin = margin[axis] as i64;
            Interval::new(core[axis].start - margin, core[axis].end + margin)
        });
        Ok(Self { array: array.moved(starts(core).map(|at| -at), 0), held, margin, _keeper })
    }
}

/// The intersection, in a form that is never reversed and always lies within `bounds`.
pub(super) fn clamped(block: &Block, bounds: &Block) -> Block {
    Block::from_fn(|axis| {
        let start = block[axis].start.clamp(bounds[axis].start, bounds[axis].end);
        Interval::new(start, block[axis].end.clamp(start, bounds[axis].end))
    })
}

/// A block in boxes that are small enough to copy, I fastest.
pub(super) fn slabs(block: Block) -> impl Iterator<Item = Block> {
    let mut room = SLAB_POINTS;
    block.tiles(block.0.map(|along| {
        let size = along.len().clamp(1, room);
        room /= size;
        size
    }))
}

/// # Safety
/// Both arrays hold the block and the components, with scalars of one type. Meanwhile nothing
/// writes `from` or uses `to`.
pub(super) unsafe fn copy(
    from: Array,
    to: Array,
    block: &Block,
    components: usize,
) -> Result<(), Error> {
    let mut bytes = Vec::new();
    for component in 0..components {
        for slab in slabs(*block) {
            bytes.clear();
            // SAFETY: the caller's promise.
            unsafe {
                from.moved([0; 3], component).read(&slab, &mut bytes)?;
                to.moved([0; 3], component).write(&slab, &mut &bytes[..])?;
            }
        }
    }
    Ok(())
}

/// How a split field, or a view of one, lies in its part.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Window {
    pub(super) part: NonNull<Part>,
    /// The part's position of the field's (0, 0, 0).
    pub(super) offset: [i64; 3],
    /// The part's number of the field's first component.
    pub(super) component: usize,
}

impl Window {
    pub(crate) fn moved(self, start: [isize; 3], component: usize) -> Self {
        let offset = [0, 1, 2].map(|axis| self.offset[axis] + start[axis] as i64);
        Self { offset, component: self.component + component, ..self }
    }
}
