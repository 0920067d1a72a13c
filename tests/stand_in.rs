//! What only the stand-in driver can show: what the host asks of a card, and cards that fail.

use std::env;
use std::process::Command;

use stencil::prelude::*;

unsafe extern "C" {
    safe fn stand_in_launches() -> u64;
    safe fn stand_in_uploads() -> u64;
    safe fn stand_in_waits() -> u64;
}

/// The launches, uploads and waits that `work` makes.
fn count(work: impl FnOnce() -> Result<(), Error>) -> [u64; 3] {
    let counts = || [stand_in_launches(), stand_in_uploads(), stand_in_waits()];
    let before = counts();
    work().unwrap();
    let after = counts();
    [0, 1, 2].map(|n| after[n] - before[n])
}

fn ones(len: usize) -> Result<Field<f64, I, Device>, Error> {
    Field::<f64, I>::from_fn([len], [1], |_| 1.0).to_device()
}

#[stencil]
fn smooth(u: &Field<f64, I>, out: &mut Field<f64, I>) {
    out = u[I - 1] + u[I + 1];
}

#[stencil]
fn weigh(weights: &[f64], u: &mut Field<f64, I>) {
    u *= weights[I % 2];
}

#[test]
fn a_call_waits_only_for_a_value_or_a_fault() {
    #[stencil]
    fn total(u: &Field<f64, I>) -> f64 {
        reduce::sum(u)
    }
    let (mut u, mut v) = (ones(4).unwrap(), ones(4).unwrap());
    assert_eq!(count(|| smooth(&u, &mut v)), [1, 0, 0]);
    assert_eq!(count(|| boundary::periodic(&mut v, I)), [1, 0, 0]);
    assert_eq!(count(|| v.scatter_add(&[[1]], &[0.5]))[2], 0);
    assert_eq!(count(|| total(&v).map(|sum| assert_eq!(sum, 8.5)))[2], 1);
    assert_eq!(count(|| weigh(&[2.0, 3.0], &mut u))[2], 1);

    #[stencil]
    fn taper(weights: &[f64], u: &mut Field<f64, I>) {
        for n in 1..=2 {
            u *= weights[n];
        }
    }
    taper(&[1.0; 3], &mut u).unwrap();
    assert_eq!(count(|| taper(&[1.0; 3], &mut u)), [1, 0, 0]);
    assert!(taper(&[1.0; 2], &mut u).is_err());
}

#[test]
fn a_division_of_an_alias_is_waited_for_only_if_it_is_an_integer() {
    type Float = f64;
    type Count = i32;

    #[stencil]
    fn divide(u: &mut Field<Float, I>, by: Float) {
        u /= by;
    }
    #[stencil]
    fn share(n: &mut Field<Count, I>, by: Count) {
        n /= by;
    }
    let mut u = ones(4).unwrap();
    assert_eq!(count(|| divide(&mut u, 0.0)), [1, 0, 0]);
    let mut n = Field::<Count, I>::zeros([4], [0]).to_device().unwrap();
    assert!(share(&mut n, 0).unwrap_err().is_fault());
}

#[test]
fn a_program_uploads_a_table_once_and_waits_once() {
    #[stencil::program]
    fn steps(
        u: &mut Field<f64, I, Device>,
        v: &mut Field<f64, I, Device>,
        weights: &[f64],
        count: usize,
    ) -> Result<(), Error> {
        for _ in 0..count {
            boundary::periodic(u, I)?;
            smooth(u, v)?;
            weigh(weights, v)?;
            std::mem::swap(u, v);
        }
        Ok(())
    }
    let (mut u, mut v) = (ones(4).unwrap(), ones(4).unwrap());
    assert_eq!(count(|| steps(&mut u, &mut v, &[0.25, 1.0], 100))[1..], [1, 1]);
    // The record of faults fills up now and then.
    assert_eq!(count(|| steps(&mut u, &mut v, &[0.25, 1.0], 4000))[1..], [0, 2]);
    assert_eq!(u.to_host().unwrap().to_vec(), [1.0; 4]);
}

#[test]
fn calls_that_share_a_kernel_are_one_launch() {
    #[stencil]
    fn double(u: &mut Field<f64, I>) {
        u *= 2.0;
    }
    #[stencil::program]
    fn steps(u: &mut Field<f64, I, Device>, v: &mut Field<f64, I, Device>) -> Result<(), Error> {
        for _ in 0..10 {
            smooth(u, v)?;
            double(v)?;
            std::mem::swap(u, v);
        }
        Ok(())
    }
    let (mut u, mut v) = (ones(1000).unwrap(), ones(1000).unwrap());
    assert_eq!(count(|| steps(&mut u, &mut v)), [10, 0, 0]);
    assert_eq!(u.gather(&[[500]]).unwrap(), [4_f64.powi(10)]);
}

#[test]
fn a_table_that_changes_is_uploaded_again() {
    #[stencil]
    fn add(terms: &[f64], u: &mut Field<f64, I>) {
        u += terms[terms.len() - 1];
    }
    let mut u = ones(1).unwrap();
    let mut call = |n: usize| add(&vec![n as f64; n % 3 * 100 + 1], &mut u);
    assert_eq!(count(|| (1..=30).try_for_each(&mut call))[1], 30);
    assert_eq!(count(|| (28..=30).try_for_each(&mut call))[1], 0);
    assert_eq!(u.gather(&[[0]]).unwrap(), [1.0 + 465.0 + 87.0]);
}

/// Runs `body` in a process of its own with these variables, by starting this test again there.
fn with_variables(variables: &[(&str, &str)], body: impl FnOnce()) {
    const MARK: &str = "STAND_IN_CASE";
    let case = format!("{variables:?}");
    match env::var(MARK) {
        Ok(chosen) if chosen == case => body(),
        Ok(_) => {}
        Err(_) => {
            let mut command = Command::new(env::current_exe().unwrap());
            command.args(["--exact", std::thread::current().name().unwrap()]);
            let output = command.envs(variables.to_vec()).env(MARK, case).output().unwrap();
            let text = String::from_utf8_lossy(&output.stdout);
            assert!(text.contains("ok. 1 passed"), "{text}");
        }
    }
}

#[track_caller]
fn assert_advises<T>(outcome: Result<T, Error>, advice: &str) {
    let error = outcome.err().expect("an error").to_string();
    assert!(error.contains(advice), "{error}");
}

#[test]
fn what_is_missing_is_named_with_its_remedy() {
    for (variable, value, advice) in [
        ("SIMULATE_CARDS", "0", "finds no card; check `nvidia-smi`"),
        ("SIMULATE_DRIVER", "11080", "serves CUDA 11.8; update it"),
        ("SIMULATE_DRIVER", "12040", "install it from CUDA 12.1 to 12.x"),
        ("STENCIL_NVRTC", "no-such-library", "smooth: cannot find NVRTC"),
        ("STENCIL_DEVICE", "2", "there is no card 2; choose one of 0 to 1"),
        ("STENCIL_DEVICE", "first", "must be a card's number"),
        ("STENCIL_TILES", "64", "must be `automatic`, `tuned` or like `64x4`"),
    ] {
        with_variables(&[(variable, value)], || {
            assert_advises(ones(4).and_then(|u| smooth(&u, &mut u.zeros_like())), advice);
        });
    }
}

#[test]
fn a_full_card_stays_usable() {
    #[stencil]
    fn in_place(u: &mut Field<f64, I>) {
        u = u[I - 1] + u[I + 1];
    }
    with_variables(&[("SIMULATE_MEMORY", "100000")], || {
        assert_advises(ones(13_000), "the card's memory is full; drop fields");
        let (mut u, spare) = (ones(5000).unwrap(), ones(5000).unwrap());
        assert_advises(in_place(&mut u), "in_place: cannot allocate");
        drop(spare);
        in_place(&mut u).unwrap();
        // A field takes back the memory of temporaries.
        assert_eq!(u.clone().to_host().unwrap().to_vec(), [2.0; 5000]);
    });
}

#[test]
fn a_card_is_chosen_once() {
    with_variables(&[("SIMULATE_CARDS", "3")], || {
        assert_eq!(Device::count().unwrap(), 3);
        assert_advises(Device::select(3), "there is no card 3");
        Device::select(2).unwrap();
        assert_eq!(Device::name().unwrap(), "stand-in 2");
        assert_advises(Device::select(0), "already uses card 2");
    });
}

#[test]
fn a_second_process_finds_the_kernels_in_the_cache() {
    let folder = tempfile::tempdir().unwrap();
    let cache = env::var("STAND_IN_CACHE").unwrap_or(folder.path().display().to_string());
    let call = || ones(4).and_then(|u| smooth(&u, &mut u.zeros_like()));
    let own = [("STAND_IN_CACHE", &*cache), ("STENCIL_CACHE", &cache)];
    // Without its sources, the stand-in compiles nothing.
    let broken = [own[0], own[1], ("SIMULATE_SOURCES", "nowhere")];
    with_variables(&[&broken[..], &[("ROUND", "1")]].concat(), || {
        assert_advises(call(), "cannot compile the kernels");
    });
    with_variables(&own, || call().unwrap());
    with_variables(&broken, || call().unwrap());
}
