//! Passes what the judge finds to the sinks, the metrics and the terminal.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    hash::{BuildHasher, Hash, RandomState},
    io::{self, Write},
    sync::Arc,
};

use whoasked_delivery::Delivery;
use whoasked_judge::{Judgement, Signal, Step};
use whoasked_output::{Tone, gate_text, visible};
use whoasked_record::{Event, GapKind, Gate, path::file_name};

use super::Metrics;
use crate::live::{Console, Listener};

/// How far back a repeated verdict, rule or session is known to be one.
const REMEMBERED: usize = 1 << 14;

pub struct Reporter {
    pub delivery: Delivery,
    /// Sandboxes that a process entered under an emulator.
    pub emulated: HashSet<u32>,
    console: Option<Console>,
    metrics: Arc<Metrics>,
    counted: Recent,
    /// By sandbox: the notes that were logged.
    noted: HashMap<u32, HashSet<String>>,
}

impl Reporter {
    pub fn new(delivery: Delivery, console: Option<Console>, metrics: Arc<Metrics>) -> Self {
        let (emulated, counted, noted) = Default::default();
        Self { delivery, emulated, console, metrics, counted, noted }
    }

    pub fn say(&self, text: &str) {
        match &self.console {
            Some(console) => console.say(Tone::Plain, text),
            None => drop(writeln!(io::stderr(), "whoasked: {text}")),
        }
    }

    pub fn finish(self) {
        self.delivery.shut_down();
        self.console.into_iter().for_each(Console::finish);
    }

    /// A judgement comes again with each piece of evidence, and counts once.
    fn count(&mut self, judgement: &Judgement) {
        if self.counted.is_new((&judgement.id, judgement.verdict)) {
            self.metrics.note_verdict(judgement);
        }
        let mut signals = judgement.touches.iter().flat_map(|touch| &touch.signals);
        let is_out = !judgement.gate.is_empty() || signals.any(|it| *it == Signal::OutOfBounds);
        if is_out && self.counted.is_new((&judgement.id, Signal::OutOfBounds, "signal")) {
            self.metrics.note_out_of_bounds();
        }
        for touch in &judgement.touches {
            if self.counted.is_new((&judgement.id, &touch.rule)) {
                self.metrics.note_rule(&touch.rule);
            }
        }
    }
}

impl Listener for Reporter {
    fn seen(&mut self, sandbox: u32, event: &Event) {
        let is_repeat = matches!(event, Event::Session(it) if !self.counted.is_new((sandbox, &it.thread.session)));
        if matches!(event, Event::Exec(exec) if exec.cgroup.is_some() && is_emulator(&exec.executable))
        {
            self.emulated.insert(sandbox);
        }
        if !is_repeat {
            self.metrics.note_event(event);
        }
        match (&mut self.console, event) {
            (Some(console), _) => console.seen(sandbox, event),
            (None, Event::Gate(gate @ (Gate::Asked(_) | Gate::Decided(_)))) => {
                gate_text(gate).inspect(|text| self.say(&visible(text)));
            }
            (None, Event::Gap(gap)) if gap.kind == GapKind::Gate => self.say(&visible(&gap.detail)),
            _ => {}
        }
    }

    fn judged(&mut self, sandbox: u32, step: Step) {
        for judgement in &step.judgements {
            self.count(judgement);
            if judgement.verdict.alerts() {
                self.delivery.alert(judgement);
            }
        }
        for note in &step.notes {
            self.metrics.note_remark();
            if self.noted.entry(sandbox).or_default().insert(note.text.clone()) {
                log::warn!("{}", note.text);
            }
        }
        if let Some(console) = &mut self.console {
            console.judged(sandbox, step);
        }
    }

    fn ended(&mut self, sandbox: u32, id: &str) {
        self.delivery.sandbox_ended(id);
        self.noted.remove(&sandbox);
        self.emulated.remove(&sandbox);
    }
}

/// What `binfmt_misc` runs in place of another processor's program.
fn is_emulator(executable: &str) -> bool {
    const PROCESSORS: [&str; 6] = ["aarch64", "arm", "loongarch", "ppc", "riscv", "s390"];
    let processor = file_name(executable).strip_prefix("qemu-");
    processor.is_some_and(|name| PROCESSORS.iter().any(|known| name.starts_with(known)))
}

#[derive(Default)]
struct Recent {
    hasher: RandomState,
    known: HashSet<u64>,
    order: VecDeque<u64>,
}

impl Recent {
    fn is_new(&mut self, key: impl Hash) -> bool {
        let hash = self.hasher.hash_one(key);
        if !self.known.insert(hash) {
            return false;
        }
        self.order.push_back(hash);
        if self.order.len() > REMEMBERED
            && let Some(oldest) = self.order.pop_front()
        {
            self.known.remove(&oldest);
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_emulator_of_programs_marks_a_pod() {
        assert!(
            ["/usr/bin/qemu-aarch64-static", "/qemu-riscv64 (deleted)"]
                .into_iter()
                .all(is_emulator)
        );
        assert!(!["/usr/bin/qemu-img", "/usr/bin/qemu-system-arm"].into_iter().any(is_emulator));
    }

    #[test]
    fn a_repeat_counts_once_and_memory_is_bounded() {
        let mut recent = Recent::default();
        assert!(recent.is_new("a") && !recent.is_new("a"));
        assert!((0..REMEMBERED).all(|number| recent.is_new(number)));
        assert_eq!((recent.known.len(), recent.is_new("a")), (REMEMBERED, true));
    }
}
