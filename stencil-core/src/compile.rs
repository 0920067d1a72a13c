//! The pipeline from OIR to a schedule and its kernels.

use crate::analysis;
use crate::cpu::Packing;
use crate::decisions::Decisions;
use crate::ids::{IdVec, StageId};
use crate::oir::Stencil;
use crate::schedule::{self, Chains, Kernel, Members, Pairs, Scheduled, Searches};
use crate::table::Table;
use crate::transform::{self, Rewriter};

/// Tests switch each optimisation off; no result may change.
#[derive(Clone, Debug)]
pub struct Options {
    /// Allows contraction, which does change results.
    pub fast_math: bool,
    pub rename: bool,
    pub inline: bool,
    /// Whether a sweep is peeled even where that gains nothing.
    pub peel_all: bool,
    pub fuse: bool,
    pub share_branches: bool,
    /// Whether a phase may hold more than one stage or loop.
    pub tile: bool,
    /// Whether a march may.
    pub march: bool,
    pub chain: bool,
    pub convoy: bool,
    pub search: bool,
    pub packing: Packing,
    /// The additions for each point beyond which a loop is split.
    pub most_loop_cost: u32,
    /// The rows of fields beyond which a loop takes no further output.
    pub most_rows: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            fast_math: false,
            rename: true,
            inline: true,
            peel_all: false,
            fuse: true,
            share_branches: true,
            tile: true,
            march: true,
            chain: true,
            convoy: true,
            search: true,
            packing: Packing::wanted(),
            most_loop_cost: 160,
            most_rows: 24,
        }
    }
}

pub struct Compiled {
    /// With the statements that the footprint has.
    pub source: Stencil,
    /// As transformed. The kernels' expressions are in its arena.
    pub stencil: Stencil,
    pub table: Table,
    /// That of a fold or a search is empty.
    pub kernels: IdVec<StageId, Kernel>,
    pub chains: Chains,
    pub pairs: Pairs,
    pub searches: Searches,
    pub members: Members,
    pub packing: Packing,
    pub decisions: Decisions,
    #[cfg(feature = "cuda")]
    pub cuda: crate::cuda::Kernels,
}

pub fn compile(source: Stencil, options: &Options) -> Compiled {
    let fingerprint = source.fingerprint();
    let mut rewriter = Rewriter::new(source);
    if options.inline {
        transform::restate(&mut rewriter, options);
    }
    let source = rewriter.stencil.clone();
    let footprint = analysis::footprint(&source);
    transform::transform(&mut rewriter, &footprint, options, transform::Costs::CPU);
    let Scheduled { schedule, chains, pairs, searches, kernels, members } =
        schedule::schedule(&mut rewriter, &footprint, options);
    let Rewriter { stencil, decisions, .. } = rewriter;
    let table = Table {
        footprint,
        schedule,
        sites: stencil.sites.clone(),
        fingerprint,
        is_contracted: options.fast_math,
        parts: Vec::new(),
    };
    Compiled {
        #[cfg(feature = "cuda")]
        cuda: crate::cuda::compile(&source, &table.footprint, options),
        source,
        stencil,
        table,
        kernels,
        chains,
        pairs,
        searches,
        members,
        packing: options.packing,
        decisions,
    }
}
