//! Holds a loop to the pace of memory.
//!
//! Pattern: a loop in turns reads many fields from beyond the last cache, on AMD's processors. Wherever its
//! lines have come, it runs on and asks for more than the core can wait for. The core drops those prefetches,
//! and later stalls on each.
//! Rewrite: each turn takes some least number of cycles. The best depends on the machine and on its load, so
//! now and then a call tries another, and the faster is kept. No bit depends on it.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

/// A loop that reads fewer fields gains nothing.
pub(super) const LEAST_BRAKED: usize = 4;
/// The likeliest come first. On Zen 5, 7.5 cycles are about 35 GB/s.
const SETTINGS: [Setting; 7] =
    [Setting::OFF, Setting(75), Setting(90), Setting(62), Setting(110), Setting(130), Setting(50)];
/// A rival must take at most this part of the time, and so often in a row.
const MARGIN: f32 = 0.98;
const WINS: usize = 2;
/// The calls between two rivals, once each has had a turn.
const REST: usize = 24;

/// Tenths of a cycle for each line that a loop asks for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Setting(u8);

impl Setting {
    pub(super) const OFF: Self = Self(0);

    /// Gives `position` back, as late as a turn that asks for so many `LINES` should end.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    pub(super) fn hold<const LINES: usize>(self, mut position: i64) -> i64 {
        const TENTHS_PER_PRODUCT: usize = 30;
        if const { LINES >= LEAST_BRAKED && !cfg!(miri) } && self.0 > 0 {
            let products = (usize::from(self.0) * LINES).div_ceil(TENTHS_PER_PRODUCT);
            // SAFETY: it only multiplies a register by one, and `products` is not zero.
            unsafe {
                std::arch::asm!(
                    "2: imul {position}, {position}, 1",
                    "dec {products}",
                    "jnz 2b",
                    position = inout(reg) position,
                    products = inout(reg) products => _,
                    options(pure, nomem, nostack),
                );
            }
        }
        position
    }
}

#[derive(Default)]
pub(super) struct Brake(Mutex<Contest>);

impl Brake {
    /// Runs a phase with the setting whose turn it is.
    pub(super) fn time<T>(&self, run: impl FnOnce(Setting) -> T) -> T {
        let (setting, began) = (self.contest().setting(), Instant::now());
        let outcome = run(setting);
        self.contest().note(began.elapsed().as_secs_f32());
        outcome
    }

    fn contest(&self) -> MutexGuard<'_, Contest> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A rival is held against the call just before it, as the machine's speed drifts.
#[derive(Default)]
struct Contest {
    kept: usize,
    /// How many rivals have come and gone. They take turns.
    rivals: usize,
    /// Those of the next rival so far.
    wins: usize,
    /// The calls that are left before the next is timed for a rival to beat.
    rest: usize,
    /// If it is the rival's turn, the seconds of the last call.
    to_beat: Option<f32>,
}

impl Contest {
    fn rival(&self) -> usize {
        let other = self.rivals % (SETTINGS.len() - 1);
        other + usize::from(other >= self.kept)
    }

    fn setting(&self) -> Setting {
        SETTINGS[if self.to_beat.is_some() { self.rival() } else { self.kept }]
    }

    fn note(&mut self, seconds: f32) {
        let Some(to_beat) = self.to_beat.take() else {
            self.to_beat = (self.rest == 0).then_some(seconds);
            self.rest = self.rest.saturating_sub(1);
            return;
        };
        if seconds < MARGIN * to_beat {
            self.wins += 1;
            if self.wins < WINS {
                return;
            }
            self.kept = self.rival();
        }
        (self.rivals, self.wins) = (self.rivals + 1, 0);
        self.rest = if self.rivals < SETTINGS.len() - 1 { 0 } else { REST };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The mean time of some calls, over the best. A loop stalls unless it is held to memory's `pace`, if it has one.
    fn mean(contest: &mut Contest, pace: Option<u8>, calls: usize) -> f32 {
        let time = |Setting(tenths)| match pace {
            Some(pace) if tenths < pace => 1.35 * f32::from(pace),
            _ => f32::from(tenths.max(pace.unwrap_or(45))),
        };
        let best = SETTINGS.map(time).into_iter().fold(f32::MAX, f32::min);
        let call = |_| {
            let seconds = time(contest.setting());
            contest.note(seconds);
            seconds / best
        };
        (0..calls).map(call).sum::<f32>() / calls as f32
    }

    #[test]
    fn the_best_setting_is_found_within_some_calls() {
        for Setting(pace) in &SETTINGS[1..] {
            let mut contest = Contest::default();
            mean(&mut contest, Some(*pace), 24);
            assert_eq!(SETTINGS[contest.kept], Setting(*pace));
        }
    }

    #[test]
    fn the_best_setting_is_kept_as_the_machine_changes() {
        let mut contest = Contest::default();
        for pace in [Some(75), None, Some(110), Some(62)] {
            mean(&mut contest, pace, 400);
            assert!(mean(&mut contest, pace, 3000) < 1.04, "{pace:?}");
        }
    }

    #[test]
    fn one_slow_call_sets_no_brake() {
        for slow in 0..20 {
            let mut contest = Contest::default();
            for call in 0..20 {
                let usual = 100.0 + f32::from(contest.setting().0);
                contest.note(if call == slow { 1000.0 } else { usual });
                assert_eq!(contest.kept, 0);
            }
        }
    }

    #[test]
    #[cfg(target_arch = "x86_64")]
    fn a_brake_gives_the_position_back() {
        for (setting, position) in SETTINGS.into_iter().zip([0, -8, 8, i64::MAX, i64::MIN, 1, 5]) {
            assert_eq!(setting.hold::<LEAST_BRAKED>(position), position);
        }
    }
}
