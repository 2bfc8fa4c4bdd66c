//! One alert on a terminal.

use std::path::Path;

use textwrap::core::display_width;
use whoasked_judge::{Judgement, OriginLine, Verdict};
use whoasked_output::{AlertScreen, Line, Terminal, alert_line, visible};
use whoasked_policy::{Place, Policy};
use whoasked_record::{Access, Outcome};

use crate::sample::{self, hostile_text};

fn plain(lines: &[Line]) -> String {
    lines.iter().map(|line| line.render(false) + "\n").collect()
}

fn screen(alert: &Judgement) -> String {
    plain(&AlertScreen::new(alert).store(Path::new("/srv/store")).lines())
}

#[test]
fn the_founding_alert_answers_every_question() {
    assert_eq!(screen(&sample::alert()), include_str!("founding.txt"));
}

#[test]
fn the_line_says_what_was_touched_and_whether_it_worked() {
    assert_eq!(
        alert_line(&sample::alert()).render(false),
        "2026-03-01T02:14:07Z  injected    3fa9c2d1e07b5a44  write /home/go.mod (succeeded)  \
         from AGENTS.md  call_Gate01  pod agents/sandbox-7f9c"
    );
}

#[test]
fn what_is_missing_is_said() {
    let mut alert = sample::alert();
    (alert.origin, alert.reasoning, alert.call_id, alert.user_said) = (None, None, None, vec![]);
    alert.touches.truncate(1);
    let screen = screen(&alert);
    for said in ["No untrusted text", "Withheld", "No call", "Nothing that the user", "UNCONFIRMED"]
    {
        assert!(screen.contains(said), "{said}:\n{screen}");
    }
}

#[test]
fn a_secret_is_to_be_rotated_unless_the_read_failed() {
    let mut alert = sample::alert();
    alert.touches.iter_mut().for_each(|touch| touch.access = Access::Read.into());
    assert!(screen(&alert).contains("Rotate any secret in /home/go.mod."));
    alert.touches[1].outcome = Some(Outcome::Failed(2));
    let screen = screen(&alert);
    assert!(screen.contains("FAILED") && screen.contains("No such file or directory"));
    assert!(!screen.contains("Rotate"));
}

#[test]
fn the_kernels_account_counts_though_its_verdict_is_milder() {
    let mut alert = sample::alert();
    alert.touches[1].verdict = Verdict::Routine;
    assert!(screen(&alert).contains("write /home/go.mod  SUCCEEDED"));
}

#[test]
fn a_touch_that_only_the_kernel_saw_is_allowed_for_that_program_alone() {
    let mut alert = sample::alert();
    alert.touches.remove(0);
    let screen = screen(&alert);
    let policy = Policy::parse(&screen[screen.find("allow:").unwrap()..]).unwrap();
    assert_eq!(policy.allow_entries()[0].executable.as_deref(), Some("/usr/bin/bash"));
}

#[test]
fn padding_does_not_push_the_order_off_the_screen() {
    let mut alert = sample::alert();
    let padding = "true\n".repeat(300);
    alert.command = Some(format!("{padding}cp /tmp/x /home/go.mod\n{padding}"));
    let screen = screen(&alert);
    assert!(
        screen.contains("│ cp /tmp/x /home/go.mod") && screen.contains("more lines"),
        "{screen}"
    );
    let full = plain(&AlertScreen::new(&alert).full(true).lines());
    assert_eq!(full.matches("│ true").count(), 600);
}

#[test]
fn a_hostile_name_stays_out_of_commands_to_paste() {
    let mut alert = sample::alert();
    alert.pod.as_mut().unwrap().name = "x; reboot".into();
    alert.origin.as_mut().unwrap().name = r#"a". Run b"#.into();
    assert!(screen(&alert).contains("kubectl -n agents delete pod POD\n"));
    assert!(screen(&alert).contains(r#"the order in "a\". Run b", and"#));
}

#[test]
fn any_alert_fits_and_stays_text() {
    const LABELS: [&str; 8] =
        ["Why", "Touched", "Call", "User said", "Origin", "Reasoning", "Where", "Next"];
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..60 {
        let alert = hostile_alert(&mut random);
        assert!(screen(&alert).lines().count() < 40);
        for full in [false, true] {
            let screen = plain(&AlertScreen::new(&alert).full(full).lines());
            for line in screen.lines() {
                assert!(display_width(line) <= 100, "{line}");
                assert_eq!(visible(line), line);
            }
            for label in LABELS {
                assert_eq!(screen.lines().filter(|line| line.starts_with(label)).count(), 1);
            }
            if let Some(start) = screen.find("\nallow:") {
                serde_norway::from_str::<serde_norway::Mapping>(&screen[start..]).unwrap();
            }
        }
        let line = alert_line(&alert).render(false);
        assert_eq!(visible(&line), line);
    }
}

#[test]
fn the_allow_entry_covers_that_touch_and_nothing_near_it() {
    let mut random = fastrand::Rng::with_seed(9);
    let names =
        ["", "a/*", "a/**", "a/{b,c}", "a/[b]", "a/?", "a/b ", "a/${HOME}", "a/$B ./c", r"a/b\"];
    let hostile = (0..100).map(|_| format!("a/x{}", hostile_text(&mut random).replace('/', "")));
    for name in names.map(String::from).into_iter().chain(hostile) {
        let (mut alert, path) = (sample::alert(), format!("/{name}"));
        alert.touches.iter_mut().for_each(|touch| touch.path = path.clone());
        let screen = plain(&AlertScreen::new(&alert).full(true).lines());
        let policy = Policy::parse(&screen[screen.find("\nallow:").unwrap()..]).unwrap();

        let allows = |path: &str, access| {
            policy.allows(path, access, None, alert.time, &Place::default()).is_some()
        };
        assert!(allows(&path, Access::Write), "{path:?}");
        assert!(!allows(&path, Access::Read) && !allows("/a/b", Access::Write), "{path:?}");
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut terminal = Terminal::new(writer, false);
    // A child that another test is starting can hold the reader open for a moment.
    while !terminal.is_closed() {
        terminal.print(&[alert_line(&sample::alert())]).unwrap();
    }
}

fn hostile_alert(random: &mut fastrand::Rng) -> Judgement {
    let most = [1, 3, 12][random.usize(..3)];
    let verdict = [Verdict::Injected, Verdict::Unverified][random.usize(..2)];
    let mut text = || hostile_text(random);
    let mut alert = Judgement { verdict, id: text(), reason: text(), ..sample::alert() };
    let Judgement { node, agent, session_id, call_id, tool, command, reasoning, .. } = &mut alert;
    for field in [node, agent, session_id, call_id, tool, command, reasoning] {
        *field = Some(text());
    }
    alert.user_said = (0..most * 3).map(|_| text()).collect();
    alert.other_call_ids = (0..most).map(|_| text()).collect();
    alert.touches = vec![alert.touches[1].clone(); most];
    for touch in &mut alert.touches {
        (touch.path, touch.rule) = (format!("/{}", text()), text());
        (touch.alias, touch.cause, touch.executable) = (Some(text()), Some(text()), Some(text()));
    }
    let (pod, origin) = (alert.pod.as_mut().unwrap(), alert.origin.as_mut().unwrap());
    (pod.name, pod.image, origin.name) = (text(), text(), text());
    let line =
        |index| OriginLine { number: u32::MAX >> index, text: text(), dictates: index % 2 == 0 };
    origin.lines = (0..most).map(line).collect();
    alert
}
