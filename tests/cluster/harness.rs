//! Starts processes, and compares their fields with whole ones.

use std::process::Command;

use stencil::cluster::mpi::topology::SimpleCommunicator;
use stencil::cluster::mpi::traits::Communicator;
use stencil::cluster::{Decomposition, Split, mpi};
use stencil::prelude::*;
use stencil::{Axes, Element};

/// With the `cuda` feature, the blocks are on the card.
pub type Blocks = cfg_select! {
    feature = "cuda" => Device,
    _ => Host,
};
pub type Grid = Decomposition<Blocks>;
pub type Spread<T, A = IJK> = Field<T, A, Split<Blocks>>;
pub type Outcome = Result<(), Error>;

const IS_STARTED: &str = "STENCIL_TEST_IS_STARTED";

/// Runs the calling test's `body` on several processes, which share memory and use no network.
pub fn on_processes(count: usize, body: impl FnOnce(&SimpleCommunicator) -> Outcome) {
    if std::env::var_os(IS_STARTED).is_some() {
        let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).unwrap();
        let world = universe.world();
        let outcome =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| body(&world).unwrap()));
        return outcome.unwrap_or_else(|_| world.abort(1));
    }
    let output = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/mpirun"))
        .args(["-n", &count.to_string()])
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap(), "--nocapture"])
        .envs([(IS_STARTED, "1"), ("RAYON_NUM_THREADS", "1")])
        .output()
        .unwrap();
    let [said, complained] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{said}{complained}");
    assert_eq!(said.matches(" 1 passed").count(), count, "{said}");
}

pub fn grid(
    world: &SimpleCommunicator,
    size: [usize; 2],
    layout: [usize; 2],
) -> Result<Grid, Error> {
    Ok(Decomposition::with_layout(world, size, layout)?.in_space())
}

/// Runs `body` on a grid of this size, cut in each way that suits four processes.
pub fn on_layouts(size: [usize; 2], body: impl Fn(&Grid) -> Outcome) {
    on_processes(4, |world| {
        [[2, 2], [4, 1], [1, 4]].into_iter().try_for_each(|layout| {
            eprintln!("layout {layout:?}");
            body(&grid(world, size, layout)?)
        })
    });
}

/// Multiples of 1/8 that seldom repeat, so that their sums are exact in any order.
pub fn noise(seed: isize, position: &[isize]) -> f64 {
    let mixed =
        position.iter().fold(seed, |mixed, at| (mixed * 1_103 + at * 7_919 + 13).pow(2) % 100_003);
    (mixed % 257 - 128) as f64 / 8.0
}

pub fn noisy<A: Axes>(seed: isize, shape: A::Shape, halo: A::Shape) -> Field<f64, A> {
    Field::<f64, A>::from_fn(shape, halo, |at| noise(seed, at.as_ref()))
}

/// The text of all values, halo included, which tells -0 from 0.
fn listed<T: Element, A: Axes>(field: &FieldRef<T, A>) -> Vec<String> {
    let (mut stored, halo) = (field.shape(), field.halo());
    (0..halo.as_ref().len()).for_each(|axis| stored[axis] += 2 * halo[axis]);
    let positions = Field::<bool, A>::zeros(stored, Default::default()).positions();
    let describe = |mut at: A::Position| {
        (0..halo.as_ref().len()).for_each(|axis| at[axis] -= halo[axis] as isize);
        format!("{at:?}: {:?}", field.get(at))
    };
    positions.map(describe).collect()
}

#[track_caller]
pub fn assert_same<T: Element, A: Axes>(
    split: &FieldRef<T, A, Split<Blocks>>,
    whole: &FieldRef<T, A>,
) {
    let gathered = split.to_host().unwrap();
    assert_eq!((gathered.shape(), gathered.halo()), (whole.shape(), whole.halo()));
    for (found, expected) in listed(&gathered).into_iter().zip(listed(whole)) {
        assert_eq!(found, expected);
    }
}

/// Evaluates an expression on whole fields and on split copies, and compares all that comes of it.
macro_rules! assert_alike {
    ($grid:expr, [$($field:ident),*], $work:expr) => {{
        $(let mut $field = ($grid.split(&$field)?, $field.clone());)*
        #[allow(unused_variables)]
        let found = { $(let $field = &mut $field.0;)* $work }?;
        #[allow(unused_variables)]
        let expected = { $(let $field = &mut $field.1;)* $work }?;
        assert_eq!(format!("{found:?}"), format!("{expected:?}"));
        $($crate::harness::assert_same(&$field.0, &$field.1);)*
    }};
}

pub(crate) use assert_alike;
