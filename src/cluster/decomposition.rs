//! The parting of a grid among processes, which makes split fields.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::rc::Rc;

use mpi::traits::Communicator;

use super::cuts::Cuts;
use super::group::{FirstError, Group};
use super::handle::{Handle, zeros};
use super::local::{Array, Local};
use super::network::{Network, Traffic, fingerprint};
use super::part::slabs;
use super::space::Split;
use super::transfer::{relay, staging};
use crate::{Axes, Element, Error, Field, FieldRef, Host, Shape};

/// A grid that is cut along I and J into one block for each process, kept in the space `S`.
///
/// All its fields are cut at the same positions, whatever their shape. The outer blocks take the
/// halo, and the last point of a staggered field. A field that lacks I or J is repeated on the
/// processes along that axis. See the [module](super) for an example.
///
/// Its constructors and the methods that return a `Result` are collective. So is dropping the last
/// of its clones and fields: a process that does so early makes all calls on the others fail.
#[derive(Clone)]
pub struct Decomposition<S: Local = Host> {
    pub(super) group: Rc<Group>,
    space: PhantomData<S>,
}

impl Decomposition {
    /// Cuts a grid of `[ni, nj]` points among a communicator's processes, in the layout that has
    /// the least to exchange. The communicator is duplicated.
    ///
    /// # Errors
    /// If the processes name different grids, a length exceeds `i32::MAX`, or MPI is not running.
    pub fn new(communicator: &impl Communicator, grid: [usize; 2]) -> Result<Self, Error> {
        let network = Network::new(communicator)?;
        let layout = Cuts::best_layout(grid, network.size);
        Self::over(network, grid, layout)
    }

    /// As [`new`](Self::new), with `layout[0]` processes along I and `layout[1]` along J. Ranks
    /// count along I first.
    ///
    /// # Errors
    /// As for [`new`](Self::new), and if the layout does not have one block for each process.
    pub fn with_layout(
        communicator: &impl Communicator,
        grid: [usize; 2],
        layout: [usize; 2],
    ) -> Result<Self, Error> {
        Self::over(Network::new(communicator)?, grid, layout)
    }

    fn over(network: Network, grid: [usize; 2], layout: [usize; 2]) -> Result<Self, Error> {
        const NAME: &str = "Decomposition";
        let refuse = |cause| Err(Error::refusal(format!("{NAME}: {cause}")));
        let outcome = if layout[0].checked_mul(layout[1]) != Some(network.size) {
            refuse(format!("the layout {layout:?} does not fit {} processes", network.size))
        } else if grid.iter().any(|&length| length > i32::MAX as usize) {
            refuse(format!("the grid {grid:?} goes beyond `i32`"))
        } else {
            Ok((fingerprint((grid, layout)), Cuts::new(grid, layout)))
        };
        let cuts = network.agree(NAME, outcome)?;
        Ok(Self::of(Group::new(network, cuts)))
    }
}

impl<S: Local> Decomposition<S> {
    pub(super) fn of(group: Rc<Group>) -> Self {
        Self { group, space: PhantomData }
    }

    /// The same decomposition, for fields whose blocks are in another space.
    pub fn in_space<Other: Local>(&self) -> Decomposition<Other> {
        Decomposition::of(self.group.clone())
    }

    /// This process's number in the communicator.
    pub fn rank(&self) -> usize {
        self.group.network.rank
    }

    /// The number of processes along I and along J.
    pub fn layout(&self) -> [usize; 2] {
        self.group.cuts.layout()
    }

    /// What this process has sent so far.
    pub fn traffic(&self) -> Traffic {
        self.group.network.traffic()
    }

    /// Gives all processes an `Err` if any brings one, with the text of the first.
    ///
    /// Use it after work that may fail on some only, such as opening a file.
    pub fn agree<R, E: fmt::Display>(&self, outcome: Result<R, E>) -> Result<R, Error> {
        let outcome = outcome.map_err(|error| Error::refusal(error.to_string()));
        self.group.network.agree("agree", outcome.map(|value| (fingerprint("agree"), value)))
    }

    /// A field of zeros. `shape` and `halo` are those of the whole field, as for [`Field::zeros`].
    ///
    /// # Errors
    /// Where [`Field::zeros`] panics.
    pub fn zeros<T: Element, A: Axes<Shape = D>, D: Shape<A> + Copy + AsRef<[usize]>>(
        &self,
        shape: D,
        halo: D,
    ) -> Result<Field<T, A, Split<S>>, Error> {
        self.make("zeros", shape, halo, |_| Ok(()))
    }

    /// A field with the value `f(position)` at each point, halo included. Each process calls `f`
    /// for its own points, in any order, on the current rayon pool.
    ///
    /// # Errors
    /// Where [`Field::zeros`] panics.
    pub fn from_fn<T: Element, A: Axes<Shape = D>, D: Shape<A> + Copy + AsRef<[usize]>>(
        &self,
        shape: D,
        halo: D,
        f: impl Fn(A::Position) -> T + Sync,
    ) -> Result<Field<T, A, Split<S>>, Error> {
        self.make("from_fn", shape, halo, |field| {
            let stored = Handle::of(field).stored();
            field.set_own(&stored, |_, slab| Ok(staging(slab, |position, _| f(position))))
        })
    }

    /// A copy of a field that every process has whole, halo included. Nothing is sent.
    ///
    /// # Errors
    /// If a process has no memory for its block.
    pub fn split<T: Element, A: Axes>(
        &self,
        whole: &FieldRef<T, A>,
    ) -> Result<Field<T, A, Split<S>>, Error> {
        // SAFETY: the field is new, and `whole` has all its points.
        self.make("split", whole.shape(), whole.halo(), |field| unsafe {
            field.copy_own_from(Array::of_host(whole))
        })
    }

    /// A copy of a field that the process `root` has, halo included. What the others pass is not
    /// used. [`gather_to`](FieldRef::gather_to) is the reverse.
    ///
    /// # Errors
    /// If there is no such process, if it passes `None`, or if a process has no memory for its block.
    pub fn scatter_from<T: Element, A: Axes>(
        &self,
        root: usize,
        whole: Option<&FieldRef<T, A>>,
    ) -> Result<Field<T, A, Split<S>>, Error> {
        const NAME: &str = "scatter_from";
        let network = &self.group.network;
        self.group.require_process(NAME, root)?;
        if root == network.rank && whole.is_none() {
            return Err(self
                .group
                .refuse(Error::refusal(format!("{NAME}: the root has no field"))));
        }
        self.group.begin(NAME, root)?;
        let mut sizes = whole.map(|whole| [whole.shape(), whole.halo()]).unwrap_or_default();
        for sizes in &mut sizes {
            for axis in 0..A::INDICES.len() {
                let mut bytes = sizes[axis].to_ne_bytes();
                network.broadcast(root, &mut bytes);
                sizes[axis] = usize::from_ne_bytes(bytes);
            }
        }
        let split = self.make::<T, A>(NAME, sizes[0], sizes[1], |_| Ok(()))?;
        let (field, mut error) = (Handle::of(&split), FirstError::default());
        let source = whole.map_or(field.array(), Array::of_host);
        for rank in 0..network.size {
            for slab in slabs(field.owned_by(rank)) {
                // SAFETY: the root has all points, and the receiver owns the slab of the new field.
                unsafe {
                    relay(
                        &field,
                        (root, source),
                        (Some(rank), field.array()),
                        (&slab, T::COMPONENTS),
                        &mut error,
                    )
                };
            }
        }
        network.conclude(NAME, error.outcome().map(|()| split))
    }

    /// `fill` sends nothing.
    pub(super) fn make<T: Element, A: Axes>(
        &self,
        what: &str,
        shape: A::Shape,
        halo: A::Shape,
        fill: impl FnOnce(&mut FieldRef<T, A, Split<S>>) -> Result<(), Error>,
    ) -> Result<Field<T, A, Split<S>>, Error> {
        self.group.begin(what, (type_name::<(T, A, S)>(), shape.as_ref(), halo.as_ref()))?;
        let made = zeros::<T, A, S>(&self.group, shape, halo, [0; 3], [0; 3]);
        self.group
            .network
            .conclude(what, made.and_then(|mut field| fill(&mut field).map(|()| field)))
    }
}

impl<S: Local> fmt::Debug for Decomposition<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Decomposition")
            .field("grid", &self.group.cuts.grid())
            .field("layout", &self.layout())
            .field("rank", &self.rank())
            .finish()
    }
}
