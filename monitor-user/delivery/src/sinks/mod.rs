//! The places that alerts go to.

mod alertmanager;
mod slack;

use std::{
    io::{self, Write},
    path::Path,
};

use anyhow::{Context, Result, anyhow};
use serde::Serialize;
use url::Url;
use whoasked_judge::{Judgement, Severity};
use whoasked_store::json;

use crate::{
    Args,
    args::{Least, WebhookFormat},
    http,
    notice::{Notice, clip},
    outbox::Pace,
};

/// Posts a Kubernetes Event with this message on the alert's pod. An error is tried again.
pub type PostEvent = Box<dyn Fn(&Judgement, &str) -> Result<(), String> + Send>;
type Transmit = Box<dyn Fn(&Notice) -> Result<(), Failure> + Send>;

/// The API server refuses an Event with a longer note.
const LONGEST_EVENT: usize = 1024;

pub struct Sink {
    pub name: String,
    pub least: Severity,
    pub with_text: bool,
    pub pace: Pace,
    pub send: Transmit,
}

#[derive(Debug)]
pub enum Failure {
    /// Worth another try.
    Passing(anyhow::Error),
    /// The sink will never take this alert.
    Refused(anyhow::Error),
}

pub fn configured(args: &Args, events: Option<PostEvent>) -> Result<Vec<Sink>> {
    let mut sinks = Vec::new();
    let mut add = |name: &str, least: Least, with_text, pace, send| {
        let is_silenced = args.record_only && name != "stdout";
        if let (Some(least), false) = (least.severity(), is_silenced) {
            sinks.push(Sink { name: name.into(), least, with_text, pace, send });
        }
    };
    add("stdout", args.stdout_severity, args.stdout_text, Pace::LOG, Box::new(print) as Transmit);
    if let Some(post) = events {
        add("event", args.event_severity, false, Pace::PEOPLE, event(post));
    }
    for (at, url) in args.alertmanager.iter().filter_map(|url| url.reveal()).enumerate() {
        let url = alertmanager::endpoint(http::parse_url(url, "--alertmanager")?);
        let send = post(url, args.alertmanager_ca.as_deref(), alertmanager::body)?;
        let name = if at == 0 { "alertmanager".into() } else { format!("alertmanager-{}", at + 1) };
        add(&name, args.alertmanager_severity, args.alertmanager_text, Pace::PROGRAMS, send);
    }
    if let Some(url) = args.webhook.as_ref().and_then(|url| url.reveal()) {
        let (url, ca) = (http::parse_url(url, "--webhook")?, args.webhook_ca.as_deref());
        let (pace, send) = match args.webhook_format {
            WebhookFormat::Json => (Pace::PROGRAMS, post(url, ca, line)?),
            WebhookFormat::Slack => (Pace::PEOPLE, post(url, ca, slack::body)?),
        };
        add("webhook", args.webhook_severity, args.webhook_text, pace, send);
    }
    Ok(sinks)
}

fn print(notice: &Notice) -> Result<(), Failure> {
    let written = io::stdout().lock().write_all(line(notice).as_bytes());
    written.map_err(|error| Failure::Passing(error.into()))
}

fn event(post: PostEvent) -> Transmit {
    Box::new(move |notice| {
        let message = notice.headline_and_command();
        let posted = post(&notice.alert, clip(&message, LONGEST_EVENT));
        posted.map_err(|error| Failure::Passing(anyhow!(error)))
    })
}

fn post(url: Url, ca: Option<&Path>, body: fn(&Notice) -> String) -> Result<Transmit> {
    let agent = http::agent(ca).context("cannot read the certificates")?;
    Ok(Box::new(move |notice| {
        let sent = agent.post(url.as_str()).content_type("application/json").send(body(notice));
        // The answer's body is left unread: servers repeat the URL in it.
        let status = sent.map_err(|error| Failure::Passing(http::without_url(error)))?.status();
        let error = anyhow!("the server answered {status}");
        match status.as_u16() {
            200..300 => Ok(()),
            400 | 413 | 422 => Err(Failure::Refused(error)),
            _ => Err(Failure::Passing(error)),
        }
    }))
}

fn line<T: Serialize>(value: &T) -> String {
    json(value).expect("an alert's maps have string keys") + "\n"
}
