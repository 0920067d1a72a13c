//! A point source of sound in a uniform medium, against the free-space Green's function.
//!
//! The receivers listen for long enough to hear the walls, so the check covers the absorbing rim.

#[path = "../support/mod.rs"]
mod support;
mod waves;

use std::f64::consts::PI;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use stencil::prelude::*;
use support::plot::{Colours, Heatmap};
use waves::{Medium, Shot, Wavefield};

/// In m/s.
const SPEED: f64 = 1500.0;
/// In metres.
const SPACING: f64 = 10.0;
/// In seconds.
const TIME_STEP: f64 = 1e-3;
/// The source's strongest frequency, in Hz.
const FREQUENCY: f64 = 15.0;
/// The time of the source's peak, in seconds.
const DELAY: f64 = 0.1;
/// In points from the source.
const RECEIVERS: [[isize; 3]; 2] = [[20, 0, 0], [12, 12, 12]];

/// Sends acoustic waves from a point source, and checks the traces against the exact ones.
#[derive(Parser)]
struct Options {
    /// The order of accuracy in space
    #[arg(long, value_enum, default_value_t = Order::Eighth)]
    order: Order,
    /// Points along each edge, 10 m apart, without the rim
    #[arg(long, default_value_t = 101, value_parser = support::at_least::<51>)]
    size: usize,
    /// The width of the absorbing rim, in points
    #[arg(long, default_value_t = 20, value_parser = support::at_least::<1>)]
    rim: usize,
    /// Steps of 1 ms; by default, until an echo from the far wall would have arrived
    #[arg(long, value_parser = support::at_least::<350>)]
    steps: Option<usize>,
    /// Where to write a picture of the wave as it reaches the rim
    #[arg(long, default_value = "seismic.png")]
    picture: PathBuf,
    /// Run on the GPU; needs `--features cuda`
    #[arg(long)]
    gpu: bool,
    /// Run without `#[stencil::program]`, to see what it gains
    #[arg(long)]
    plain: bool,
    /// Tell which calls the program tiled together
    #[arg(long, conflicts_with = "plain")]
    explain: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Order {
    #[value(name = "2")]
    Second,
    #[value(name = "4")]
    Fourth,
    #[value(name = "8")]
    Eighth,
    #[value(name = "16")]
    Sixteenth,
}

impl Order {
    /// The relative error of a trace: an echo of 2 or 3% from the rim, and the dispersion of a
    /// wave that is ten points long.
    fn tolerance(self) -> f64 {
        match self {
            Self::Second => 0.5,
            Self::Fourth => 0.07,
            Self::Eighth | Self::Sixteenth => 0.03,
        }
    }
}

struct Survey {
    /// The pressure at `[receiver, step]`.
    traces: Field<f32, IJ>,
    snapshot: Field<f32, IJ>,
    snapshot_time: f64,
}

fn ricker(time: f64) -> f64 {
    let phase = (PI * FREQUENCY * (time - DELAY)).powi(2);
    (1.0 - 2.0 * phase) * (-phase).exp()
}

fn main() -> Result<()> {
    let options = Options::parse();
    let (survey, explanation) =
        stencil::explain(|| support::in_space!(options.gpu, simulate(&options)));
    let survey = survey?;
    if options.explain {
        print!("{explanation}");
    }
    let half_width = 0.5 * SPACING * survey.snapshot.shape()[0] as f64;
    let picture = Heatmap {
        title: &format!("The wave after {:.2} s", survey.snapshot_time),
        x: ("x, m", -half_width..half_width),
        y: ("y, m", -half_width..half_width),
        quantity: "pressure",
        colours: Colours::Diverging,
        size: (564, 564),
    };
    picture.save(&survey.snapshot, &options.picture)?;
    println!("Picture: {}", options.picture.display());
    check(&survey, options.order)
}

fn simulate<S: Space>(options: &Options) -> Result<Survey> {
    match options.order {
        Order::Second => shoot::<S, 1>(options),
        Order::Fourth => shoot::<S, 2>(options),
        Order::Eighth => shoot::<S, 4>(options),
        Order::Sixteenth => shoot::<S, 8>(options),
    }
}

fn shoot<S: Space, const R: usize>(options: &Options) -> Result<Survey> {
    let size = options.size + 2 * options.rim;
    let courant = SPEED * TIME_STEP / SPACING;
    let medium = Medium::new(&Field::from_fn([size; 3], [0; 3], |_| courant as f32), options.rim)?;
    let mut waves = Wavefield::<S, R>::at_rest(medium)?;
    let centre = size as isize / 2;

    let steps_to_cross = |points: usize| (DELAY / TIME_STEP + points as f64 / courant) as usize;
    let steps = options.steps.unwrap_or(steps_to_cross(size));
    let snapshot_step = steps_to_cross(options.size / 2).min(steps);
    let strength = |step| (courant.powi(2) / SPACING * ricker(step as f64 * TIME_STEP)) as f32;
    let mut shot = Shot {
        source: [centre; 3],
        strengths: (0..steps).map(strength).collect(),
        receivers: RECEIVERS.map(|offset| offset.map(|along| centre + along)).to_vec(),
        traces: Field::<f32, IJ>::zeros([RECEIVERS.len(), steps], [0; 2]).to_space()?,
    };

    let (bar, clock) = (support::progress(steps, "steps"), Instant::now());
    let mut advance = |waves: &mut Wavefield<S, R>, steps| {
        support::batches(steps, 64, &bar).try_for_each(|batch| match options.plain {
            false => waves.advance(&mut shot, batch),
            true => waves.advance_plainly(&mut shot, batch),
        })
    };
    advance(&mut waves, 0..snapshot_step)?;
    let snapshot = waves.pressure.level(centre).to_host()?;
    advance(&mut waves, snapshot_step..steps)?;
    let traces = shot.traces.to_host()?;
    bar.finish_and_clear();
    println!("{steps} steps of order {} on {size}³ points took {:.2?}", 2 * R, clock.elapsed());
    Ok(Survey { traces, snapshot, snapshot_time: snapshot_step as f64 * TIME_STEP })
}

fn check(survey: &Survey, order: Order) -> Result<()> {
    let allowed = 100.0 * order.tolerance();
    for (receiver, offset) in (0..).zip(RECEIVERS) {
        let distance = SPACING * offset.map(|along| along as f64).into_iter().fold(0.0, f64::hypot);
        let (mut error, mut norm) = (0.0_f64, 0.0_f64);
        for step in 0..survey.traces.shape()[1] as isize {
            let exact = ricker(step as f64 * TIME_STEP - distance / SPEED) / (4.0 * PI * distance);
            error = error.hypot(f64::from(survey.traces[[receiver, step]]) - exact);
            norm = norm.hypot(exact);
        }
        let percent = 100.0 * error / norm;
        println!("Receiver at {offset:?}: L2 error {percent:.2}% (allowed: {allowed:.1}%)");
        ensure!(percent <= allowed, "the trace at {offset:?} misses the exact one");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use stencil::__private::Tuning;

    use super::*;

    fn run(flags: &[&str]) -> Result<Survey> {
        simulate::<Host>(&Options::parse_from([&["seismic", "--size=51"], flags].concat()))
    }

    #[test]
    fn a_small_box_meets_the_exact_traces_only_with_its_rim() -> Result<()> {
        assert!(check(&run(&["--rim=1"])?, Order::Eighth).is_err());
        check(&run(&[])?, Order::Eighth)
    }

    #[test]
    fn tiling_across_the_source_and_the_receivers_changes_no_trace() -> Result<()> {
        // Caches so small that this box does not fit in them, on any machine.
        let tuning = Tuning::for_threads(rayon::current_num_threads());
        Tuning { core_cache: 1 << 18, last_cache: 1 << 21, ..tuning }.force();
        let (tiled, report) = stencil::explain(|| run(&["--order=2", "--rim=5"]));
        let names = ["tiled together", "record", "leapfrog", "scatter_add"];
        assert!(
            report.lines().any(|line| names.iter().all(|name| line.contains(name))),
            "{report}"
        );
        assert!(tiled?.traces == run(&["--order=2", "--rim=5", "--plain"])?.traces);
        Ok(())
    }
}
