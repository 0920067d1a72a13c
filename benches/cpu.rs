//! Times the workloads on the CPU. `benches/compare.py` reads what it prints.

mod timing;
mod workloads;

use std::time::Duration;

use anyhow::Result;
use clap::{ArgAction, Parser};
use stencil::Host;

/// Times the workloads on the CPU, and prints a line of JSON for each.
#[derive(Parser)]
struct Options {
    /// Default: all
    names: Vec<String>,
    /// Points along I, J and K
    #[arg(long, num_args = 3, action = ArgAction::Set, default_values_t = [512, 512, 80])]
    size: Vec<usize>,
    /// The least time to measure each
    #[arg(long, default_value = "1", value_parser = seconds)]
    seconds: Duration,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

fn main() -> Result<()> {
    let Options { names, size, seconds, .. } = Options::parse();
    let shape = [size[0], size[1], size[2]];
    for workload in workloads::named::<Host>(&names)? {
        let mut fields = workload.fields(shape)?;
        (workload.call)(&mut fields)?;
        let magnitudes = |values: Vec<f64>| values.iter().map(|value| value.abs()).sum();
        let checksums: Vec<f64> = fields.outputs()?.into_iter().map(magnitudes).collect();
        let median = timing::median(seconds, || (workload.call)(&mut fields))?;
        let (name, bytes) = (workload.name, workload.least_bytes * size.iter().product::<usize>());
        println!(
            r#"{{"workload": "{name}", "seconds": {median:.9}, "bytes": {bytes}, "checksums": {checksums:?}}}"#
        );
    }
    Ok(())
}
