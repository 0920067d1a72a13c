//! Tells what programs did with their calls.

use std::cell::RefCell;

const NOTHING_QUEUED: &str = "no call was queued; that takes a `#[stencil::program]` that returns a \
    `Result`, and calls in it of the form `name(..)?` on fields that are not split\n";

thread_local! {
    static LISTENER: RefCell<Option<Listener>> = const { RefCell::new(None) };
}

struct Listener {
    /// Each with how often it was said.
    notes: Vec<(String, usize)>,
}

/// Runs `run`, and tells which calls the programs in it fused and tiled, and which lines stopped
/// more. That depends on the fields' sizes and the machine's caches, so it takes a real run.
///
/// ```
/// use stencil::prelude::*;
///
/// #[stencil]
/// fn smooth(u: &Field<f64>, out: &mut Field<f64>) {
///     out = 0.5 * (u[J - 1] + u[J + 1]);
/// }
///
/// #[stencil::program]
/// fn twice(u: &mut Field<f64>, v: &mut Field<f64>) -> Result<(), stencil::Error> {
///     smooth(u, v)?;
///     smooth(v, u)?;
///     Ok(())
/// }
///
/// let mut u = Field::zeros([256, 256, 16], [0, 1, 0]);
/// let mut v = u.zeros_like();
/// let (result, report) = stencil::explain(|| twice(&mut u, &mut v));
/// result?;
/// println!("{report}");
/// # assert!(report.contains("line"));
/// # Ok::<(), stencil::Error>(())
/// ```
pub fn explain<R>(run: impl FnOnce() -> R) -> (R, String) {
    struct Restore(Option<Listener>);

    impl Drop for Restore {
        fn drop(&mut self) {
            LISTENER.set(self.0.take());
        }
    }

    let _outer = Restore(LISTENER.replace(Some(Listener { notes: Vec::new() })));
    let result = run();
    let notes = LISTENER.take().into_iter().flat_map(|listener| listener.notes);
    let lines =
        notes.map(
            |(note, times)| {
                if times > 1 { format!("{note} ({times} times)\n") } else { note + "\n" }
            },
        );
    let report: String = lines.collect();
    (result, if report.is_empty() { NOTHING_QUEUED.into() } else { report })
}

pub(super) fn is_wanted() -> bool {
    LISTENER.with_borrow(Option::is_some)
}

pub(in crate::run) fn note(text: impl FnOnce() -> String) {
    LISTENER.with_borrow_mut(|listener| {
        let Some(Listener { notes }) = listener else { return };
        let text = text();
        match notes.iter_mut().find(|(known, _)| *known == text) {
            Some((_, times)) => *times += 1,
            None => notes.push((text, 1)),
        }
    });
}
