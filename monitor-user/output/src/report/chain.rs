//! The picture of one alert: origin, call, process, file.

use whoasked_judge::{JudgedTouch, Judgement};
use whoasked_record::path::file_name;

use crate::{
    advice::{self, Step},
    timeline::{Program, Timeline},
    words,
};

const MOST_TOUCHES: usize = 4;
const MOST_ANCESTORS: usize = 5;

pub(super) struct Chain<'a> {
    pub judgement: &'a Judgement,
    pub entry: usize,
    /// The entry that holds the dictating text.
    pub origin_entry: Option<usize>,
    pub actors: Vec<Actor<'a>>,
    pub touches: Vec<&'a JudgedTouch>,
    pub more_touches: usize,
    pub steps: Vec<Step>,
    pub allow: Vec<String>,
}

pub(super) struct Actor<'a> {
    pub executable: &'a str,
    pub pid: u32,
    /// The names of the programs that led to it, ending with its own.
    pub lineage: Vec<&'a str>,
}

impl<'a> Chain<'a> {
    pub fn new(timeline: &'a Timeline, entry: usize, judgement: &'a Judgement) -> Self {
        let mut touches = words::distinct_touches(judgement);
        let more_touches = touches.len().saturating_sub(MOST_TOUCHES);
        touches.truncate(MOST_TOUCHES);
        let mut actors: Vec<_> = touches
            .iter()
            .filter_map(|touch| Actor::new(&timeline.programs, words::witness(judgement, touch)))
            .collect();
        actors.dedup_by_key(|actor| (actor.pid, actor.executable));
        let origin_entry = judgement.origin.as_ref().and_then(|origin| {
            timeline.entries.iter().position(|entry| entry.record == origin.record)
        });
        Self {
            judgement,
            entry,
            origin_entry,
            actors,
            touches,
            more_touches,
            steps: advice::steps(judgement, None),
            allow: advice::allow_entries(judgement).concat(),
        }
    }
}

impl<'a> Actor<'a> {
    fn new(programs: &'a [Program], touch: &'a JudgedTouch) -> Option<Self> {
        let (process, executable) = touch.process.zip(touch.executable.as_deref())?;
        let own = programs.iter().rfind(|it| it.process == process && it.executable == executable);
        let lineage = std::iter::successors(own, |program| Some(&programs[program.parent?]));
        let mut lineage: Vec<_> =
            lineage.take(MOST_ANCESTORS).map(|program| file_name(&program.executable)).collect();
        lineage.reverse();
        Some(Self { executable, pid: process.pid(), lineage })
    }
}
