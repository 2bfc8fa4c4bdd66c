//! Chooses alerts and sessions by time, pod, verdict and path.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use globset::{GlobBuilder, GlobSet};
use jiff::{Span, Timestamp, civil::DateTime, tz::TimeZone};
use whoasked_judge::{Judgement, Verdict};
use whoasked_record::{Pod, Time};

use crate::words;

const VERDICTS: [&str; 6] =
    ["injected", "forbidden", "unverified", "unrequested", "authorized", "routine"];

/// Whatever is given must all hold.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Filter {
    /// From this time on: 2026-03-01, 2026-03-01T02:00 (UTC unless it has an offset), or 90m, 2h, 7d ago
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<Time>,
    /// Up to this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<Time>,
    /// In this pod: NAME or NAMESPACE/NAME, with wildcards
    #[arg(long, value_parser = parse_pod)]
    pod: Option<GlobSet>,
    /// With one of these verdicts
    #[arg(long, value_delimiter = ',', ignore_case = true, value_parser = verdict_parser())]
    verdict: Vec<Verdict>,
    /// With a sensitive touch of this path or below it, with wildcards; a relative one matches at any depth
    #[arg(long, value_parser = parse_path)]
    path: Option<GlobSet>,
}

impl Filter {
    pub fn accepts(&self, judgement: &Judgement) -> bool {
        self.accepts_period(judgement.time, judgement.time)
            && self.accepts_pod(judgement.pod.as_ref())
            && self.accepts_touches(judgement)
    }

    /// Whether a verdict is asked for that `alerts.jsonl` does not hold.
    pub fn wants_quiet_verdicts(&self) -> bool {
        self.verdict.iter().any(|verdict| !verdict.alerts())
    }

    pub(crate) fn accepts_period(&self, start: Time, end: Time) -> bool {
        self.since.is_none_or(|since| since <= end) && self.until.is_none_or(|until| start <= until)
    }

    pub(crate) fn accepts_pod(&self, pod: Option<&Pod>) -> bool {
        let Some(wanted) = &self.pod else { return true };
        pod.is_some_and(|pod| wanted.is_match(words::pod_name(pod)))
    }

    pub(crate) fn accepts_touches(&self, judgement: &Judgement) -> bool {
        let touches = judgement.touches.iter();
        let mut paths = touches.flat_map(|touch| [&touch.path].into_iter().chain(&touch.alias));
        (self.verdict.is_empty() || self.verdict.contains(&judgement.verdict))
            && self.path.as_ref().is_none_or(|wanted| paths.any(|path| wanted.is_match(path)))
    }

    pub(crate) fn is_about_touches(&self) -> bool {
        !self.verdict.is_empty() || self.path.is_some()
    }
}

fn parse_time(text: &str) -> Result<Time, &'static str> {
    let ago = |span: Span| Timestamp::now().to_zoned(TimeZone::UTC).checked_sub(span.abs());
    text.parse::<Timestamp>()
        .or_else(|_| TimeZone::UTC.to_timestamp(text.parse::<DateTime>()?))
        .or_else(|_| Ok(ago(text.parse()?)?.timestamp()))
        .map(Time)
        .map_err(|_: jiff::Error| "expected a time like 2026-03-01T02:00, or an age like 2h or 7d")
}

fn parse_pod(text: &str) -> Result<GlobSet, globset::Error> {
    any_of([text.to_owned(), format!("*/{text}")])
}

fn parse_path(text: &str) -> Result<GlobSet, globset::Error> {
    // The sandbox's home is not ours, so `~` stands for any folder.
    let path = text.strip_prefix("~/").unwrap_or(text).trim_end_matches('/');
    let root = if text.starts_with('/') { "" } else { "**/" };
    let spellings = [path.to_owned(), globset::escape(path)];
    any_of(spellings.iter().flat_map(|it| [format!("{root}{it}"), format!("{root}{it}/**")]))
}

fn any_of(patterns: impl IntoIterator<Item = String>) -> Result<GlobSet, globset::Error> {
    let mut set = GlobSet::builder();
    for pattern in patterns {
        set.add(GlobBuilder::new(&pattern).literal_separator(true).build()?);
    }
    set.build()
}

fn verdict_parser() -> impl TypedValueParser<Value = Verdict> {
    PossibleValuesParser::new(VERDICTS)
        .try_map(|name| serde_json::from_value(name.to_lowercase().into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_a_moment_or_an_age() {
        for text in ["2026-03-01", "2026-03-01 00:00", "2026-03-01T01:00:00+01:00"] {
            assert_eq!(parse_time(text).unwrap().to_string(), "2026-03-01T00:00:00.000Z");
        }
        let week_ago = parse_time("7d").unwrap();
        assert_eq!(Time::now().since(week_ago).as_secs() / 3600, 7 * 24);
        assert!(parse_time("last night").is_err());
    }

    #[test]
    fn a_path_covers_what_is_below_it() {
        let key = "/home/a/.ssh/id[1]";
        for text in [key, "/", "/home/a/", "~/.ssh", ".ssh", "id*", "/home/*/.ssh"] {
            assert!(parse_path(text).unwrap().is_match(key), "{text}");
        }
        for text in ["/home/a/.ss", "ssh", "/.ssh", "/*/.ssh"] {
            assert!(!parse_path(text).unwrap().is_match(key), "{text}");
        }
    }
}
