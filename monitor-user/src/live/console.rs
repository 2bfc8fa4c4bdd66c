//! Tells the person who started a watch what it finds, on standard error.

use std::{
    collections::{HashMap, HashSet},
    io,
    path::PathBuf,
    sync::mpsc::{self, Sender},
    thread::{self, JoinHandle},
};

use rustix::termios::{LocalModes, tcgetattr};
use whoasked_judge::{Judgement, Step};
use whoasked_output::{AlertScreen, Line, Terminal, Tone, gate_text, store_option};
use whoasked_record::{Event, GapKind, Gate};

use super::Listener;

/// The store has them all; a terminal needs no more.
const MAX_SCREENS: usize = 100;

pub struct Console {
    store: PathBuf,
    /// Printing has a thread, so that a reader that stops reading does not stop the capture.
    lines: Sender<Vec<Line>>,
    printer: JoinHandle<()>,
    /// By id: the last line of each alert, and whether it has had its screen.
    alerts: HashMap<String, (Judgement, bool)>,
    sessions: HashSet<String>,
    calls: usize,
    gaps: usize,
    said: HashSet<String>,
}

impl Console {
    pub fn new(store: PathBuf) -> Self {
        let (lines, queue) = mpsc::channel::<Vec<Line>>();
        let printer = thread::spawn(move || {
            let mut terminal = Terminal::stderr();
            queue.into_iter().for_each(|lines| drop(terminal.print(&lines)));
        });
        let (alerts, sessions, said) = Default::default();
        Self { store, lines, printer, alerts, sessions, calls: 0, gaps: 0, said }
    }

    pub fn say(&self, tone: Tone, text: &str) {
        let _ = self.lines.send(vec![Line::new(Tone::Faint, "whoasked: ").and(tone, text)]);
    }

    /// Prints the alerts that had to wait, and a summary.
    pub fn finish(self) {
        let mut waiting: Vec<_> = self.alerts.values().filter(|(_, shown)| !shown).collect();
        waiting.sort_by_key(|(alert, _)| alert.record);
        waiting.iter().take(MAX_SCREENS).for_each(|(alert, _)| self.show(alert));

        if self.sessions.is_empty() {
            let text = "no conversation with a model was seen: `whoasked hooks BINARY` says whether \
                an agent's TLS can be read";
            self.say(Tone::Caution, text);
        }
        let counts = [
            (self.sessions.len(), "session"),
            (self.calls, "call"),
            (self.alerts.len(), "alert"),
            (self.gaps, "gap"),
        ];
        let counts = counts.map(|(n, noun)| format!("{n} {noun}{}", if n == 1 { "" } else { "s" }));
        let tone = if self.alerts.is_empty() { Tone::Plain } else { Tone::Alarm };
        self.say(tone, &format!("{} in {}", counts.join(", "), self.store.display()));
        drop(self.lines);
        let _ = self.printer.join();
    }

    fn show(&self, alert: &Judgement) {
        let _ = self.lines.send(AlertScreen::new(alert).store(&self.store).lines());
    }

    fn warn_once(&mut self, text: &str) {
        if self.said.len() < MAX_SCREENS && !is_full_screen() && self.said.insert(text.into()) {
            self.say(Tone::Caution, text);
        }
    }
}

impl Listener for Console {
    fn seen(&mut self, _: u32, event: &Event) {
        match event {
            Event::Session(session) => drop(self.sessions.insert(session.thread.session.clone())),
            Event::Call(_) => self.calls += 1,
            // Even across a full screen: the agent stands still until someone answers.
            Event::Gate(gate @ Gate::Asked(matter)) => {
                let (text, store) =
                    (gate_text(gate).unwrap_or_default(), store_option(&self.store));
                let answer = format!("sudo whoasked approve {}{store}", matter.request);
                self.say(Tone::Caution, &format!("{text}. To allow it: {answer}"));
            }
            Event::Gate(gate @ Gate::Decided(_)) if !is_full_screen() => {
                gate_text(gate).inspect(|text| self.say(Tone::Caution, text));
            }
            Event::Gap(gap) => {
                self.gaps += 1;
                if gap.kind == GapKind::Gate {
                    self.warn_once(&gap.detail);
                }
                // The other kinds are common in tools, and are shown on their calls.
                if matches!(gap.kind, GapKind::Conversation | GapKind::Drift) {
                    self.warn_once(&format!("not all was seen: {}", gap.detail));
                }
            }
            _ => {}
        }
    }

    fn judged(&mut self, _: u32, step: Step) {
        for alert in step.judgements.into_iter().filter(|it| it.verdict.alerts()) {
            let mut is_shown = self.alerts.get(&alert.id).is_some_and(|(_, shown)| *shown);
            if !is_shown && self.alerts.len() < MAX_SCREENS && !is_full_screen() {
                self.show(&alert);
                is_shown = true;
            }
            self.alerts.insert(alert.id.clone(), (alert, is_shown));
        }
    }
}

/// Whether a program draws on the terminal, where our lines would be wiped or would garble it.
fn is_full_screen() -> bool {
    tcgetattr(io::stderr()).is_ok_and(|terminal| !terminal.local_modes.contains(LocalModes::ICANON))
}
