//! Calls as users make them: their refusals, their run-time levels, and what programs do with them.

mod attribute;
mod flow;
mod guards;
mod joints;
mod levels;
mod programs;
mod refusals;
mod replays;
mod rows;
mod searches;
mod turns;
mod windows;
