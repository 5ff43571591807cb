//! `--print-after-all` and `--timing`.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use super::messages::Messages;
use crate::Compiler;

/// Prints its table when it is dropped, so that a compilation which fails has one too.
pub struct Progress {
    clock: Option<Arc<Mutex<Clock>>>,
    messages: Messages,
}

struct Clock {
    since: Instant,
    /// In the order of each step's first run.
    steps: Vec<(String, Duration)>,
}

impl Progress {
    pub fn watch(compiler: Compiler, prints: bool, times: bool, messages: Messages) -> (Compiler, Progress) {
        let clock = Arc::new(Mutex::new(Clock { since: Instant::now(), steps: Vec::new() }));
        let progress = Progress { clock: times.then(|| clock.clone()), messages };
        if !prints && !times {
            return (compiler, progress);
        }
        let observed = compiler.observe(move |step, text| {
            let mut clock = clock.lock().unwrap_or_else(PoisonError::into_inner);
            let elapsed = clock.since.elapsed();
            match clock.steps.iter_mut().find(|(name, _)| name == step) {
                Some((_, total)) => *total += elapsed,
                None => clock.steps.push((step.into(), elapsed)),
            }
            if prints {
                messages.say(
                    "dump",
                    step,
                    &format!("// -----// IR Dump After {step} //----- //\n{}\n", text().trim_end()),
                );
            }
            clock.since = Instant::now();
        });
        (observed, progress)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        let Some(clock) = &self.clock else { return };
        let steps = std::mem::take(&mut clock.lock().unwrap_or_else(PoisonError::into_inner).steps);
        let total: Duration = steps.iter().map(|(_, time)| *time).sum();
        let row = |name: &str, time: Duration| {
            let share = 100.0 * time.div_duration_f64(total.max(Duration::from_nanos(1)));
            format!("{:9.2} ms {share:6.1}%  {name}", 1000.0 * time.as_secs_f64())
        };
        let rows: Vec<_> = steps.iter().map(|(name, time)| row(name, *time)).chain([row("total", total)]).collect();
        let table = rows.join("\n");
        self.messages.say("timing", &table, &table);
    }
}
