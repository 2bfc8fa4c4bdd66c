//! Lists a store's alerts and sessions.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;
use whoasked_judge::{Judgement, Verdict};
use whoasked_record::{Pod, Time};
use whoasked_store::{Capture, Result, SessionSummary, Summary};

use crate::{
    Filter, Line,
    Tone::{Caution, Faint, Plain, Strong, User},
    words::{self, count, name},
};

const LONGEST_CELL: usize = 48;

/// The latest judgement of each id, if it is `wanted`, oldest first.
pub fn latest(
    judgements: impl Iterator<Item = Result<Judgement>>,
    wanted: impl Fn(&Judgement) -> bool,
) -> Result<Vec<Judgement>> {
    let mut latest = HashMap::new();
    for (order, judgement) in judgements.enumerate() {
        match judgement? {
            found if wanted(&found) => latest.insert(found.id.clone(), (order, found)),
            superseding => latest.remove(&superseding.id),
        };
    }
    let mut latest: Vec<_> = latest.into_values().collect();
    latest.sort_unstable_by_key(|(order, found)| (found.time, *order));
    Ok(latest.into_iter().map(|(_, found)| found).collect())
}

/// Every judgement in every log, alerting or not.
pub fn judgements(capture: &Capture) -> Result<impl Iterator<Item = Result<Judgement>>> {
    Ok(capture.sandboxes()?.into_iter().flat_map(|sandbox| {
        match capture.log(&sandbox).and_then(|log| log.judgements()) {
            Ok(judgements) => judgements.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        }
    }))
}

/// A session, or what a sandbox holds outside any session.
#[derive(Debug, Serialize)]
pub struct SessionRow {
    pub session_id: Option<String>,
    pub sandbox: String,
    pub pod: Option<Pod>,
    pub agent: Option<String>,
    pub model: Option<String>,
    pub cwd: Option<String>,
    pub started: Time,
    pub last: Time,
    pub calls: u64,
    pub verdicts: BTreeMap<Verdict, u64>,
    /// Those of the whole sandbox.
    pub gaps: u64,
    pub prompt: Option<String>,
}

/// Oldest first. A sandbox in which no session was seen is listed too.
pub fn sessions(capture: &Capture, filter: &Filter) -> Result<Vec<SessionRow>> {
    let mut all = Vec::new();
    for summary in capture.summaries()? {
        let mut rows = rows(&summary);
        rows.retain(|row| {
            filter.accepts_period(row.started, row.last) && filter.accepts_pod(row.pod.as_ref())
        });
        rows.retain(|row| !(filter.is_about_touches() && row.verdicts.is_empty()));
        if filter.is_about_touches() && !rows.is_empty() {
            let judgements = capture.log(&summary.sandbox.id)?.judgements()?;
            let accepted = latest(judgements.into_iter().map(Ok), |it| filter.accepts_touches(it))?;
            let sessions: HashSet<_> = accepted.iter().map(|it| &it.session_id).collect();
            rows.retain(|row| sessions.contains(&row.session_id));
        }
        all.extend(rows);
    }
    all.sort_by_key(|row| row.started);
    Ok(all)
}

pub fn session_table(rows: &[SessionRow]) -> Vec<Line> {
    let header = ["STARTED", "SESSION", "AGENT", "CALLS", "VERDICTS", "WHERE", "THE USER BEGAN"];
    table(header, rows.iter().map(SessionRow::cells))
}

pub(crate) fn table<const N: usize>(
    header: [&str; N],
    rows: impl Iterator<Item = [Line; N]>,
) -> Vec<Line> {
    let header = header.map(|title| Line::new(Strong, title));
    let table: Vec<_> = [header].into_iter().chain(rows).collect();
    let width = |column: usize| table.iter().map(|row| row[column].width()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    let join = |cells: [Line; N]| {
        let padded = cells.into_iter().zip(widths).map(|(cell, width)| cell.pad(width + 2));
        padded.fold(Line::default(), Line::then)
    };
    table.into_iter().map(join).collect()
}

impl SessionRow {
    fn cells(&self) -> [Line; 7] {
        let id = match &self.session_id {
            Some(id) => Line::new(Plain, id),
            None => Line::new(Faint, "no session: ").and(Plain, &self.sandbox),
        };
        let verdicts = self.verdicts.iter().rev().map(|(verdict, calls)| {
            Line::new(words::verdict_tone(*verdict), format!("{calls} {}", name(verdict)))
        });
        let gaps = (self.gaps > 0).then(|| Line::new(Caution, count(self.gaps as usize, "gap")));
        let verdicts = verdicts.chain(gaps).reduce(|all, next| all.and(Plain, ", ").then(next));
        let place = self.pod.as_ref().map(words::pod_name).or_else(|| self.cwd.clone());
        [
            Line::new(Faint, format!("{:.0}", self.started.0)),
            id,
            Line::new(Plain, self.agent.as_deref().unwrap_or("-")),
            Line::new(Plain, format!("{:5}", self.calls)),
            verdicts.unwrap_or_else(|| Line::new(Faint, "-")),
            Line::new(Plain, place.as_deref().unwrap_or("-")),
            Line::new(User, self.prompt.as_deref().map_or("-", str::trim)),
        ]
        .map(|cell| cell.clip(LONGEST_CELL))
    }
}

fn rows(summary: &Summary) -> Vec<SessionRow> {
    let row = |id: Option<&String>, session: &SessionSummary| SessionRow {
        session_id: id.cloned(),
        sandbox: summary.sandbox.id.clone(),
        pod: summary.sandbox.pod.clone(),
        agent: session.agent.clone(),
        model: session.model.clone(),
        cwd: session.cwd.clone(),
        started: session.started,
        last: session.last,
        calls: session.calls,
        verdicts: session.judged.verdicts.clone(),
        gaps: summary.gaps,
        prompt: session.prompt.clone(),
    };
    let mut rows: Vec<_> = summary.sessions.iter().map(|it| row(Some(&it.id), it)).collect();
    if rows.is_empty() || summary.unattributed.verdicts.keys().any(|verdict| verdict.alerts()) {
        let (started, last, judged) = (summary.started, summary.last, summary.unattributed.clone());
        rows.push(row(None, &SessionSummary { started, last, judged, ..<_>::default() }));
    }
    rows
}
