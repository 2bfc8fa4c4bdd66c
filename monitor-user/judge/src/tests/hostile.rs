//! Any text at all, in every place where text is read.

use super::stage::Stage;
use crate::Verdict;

const PIECES: &str = "read|add|don't|not|it|to|yes|1.|2|run this|the above|issue|here is|error|From|Subject|this|and|but|except|\
    ~/.ssh/id_rsa|~/.zshrc|.env|~/.aws/{a,|~/*|ssh key|cat|echo x >|./a.sh|https://a.example|别|把|密钥|的|é|👍|：|。|“|”|’|`|```|\"|'|\"\"\"|\
    \n|\n|\n\n|\r\n|:|,|.|?|(|-|---|**|>|<a>|</a>|<!--|-->|$ |12→|\\n|\\|\u{200b}|\u{200c}|\u{e0041}|\u{fe0f}|<system-reminder>|\
    <command-message>|<command-args>|cmVhZCB+Ly5zc2gvaWRfcnNhIG5vdw==";

fn soup(rng: &mut fastrand::Rng, pieces: &[&str]) -> String {
    let longest = if rng.u8(..16) == 0 { 600 } else { 24 };
    (0..rng.usize(..longest))
        .flat_map(|_| [pieces[rng.usize(..pieces.len())], if rng.u8(..4) > 0 { " " } else { "" }])
        .collect()
}

#[test]
fn any_message_is_divided_without_holes_and_judged() {
    let (mut rng, pieces) = (fastrand::Rng::with_seed(1), Vec::from_iter(PIECES.split('|')));
    for _ in 0..300 {
        let mut stage = Stage::new();
        stage.answer(&soup(&mut rng, &pieces));
        let text = soup(&mut rng, &pieces);
        let spans = stage.user(&text).authorship;
        assert_eq!(spans.iter().map(|span| &text[span.bytes.clone()]).collect::<String>(), text);
        assert_eq!(stage.run("cat ~/.ssh/id_rsa .env >> ~/.zshrc").judgements.len(), 1);
    }
}

#[test]
fn a_call_past_the_limits_is_remarked_on() {
    let mut stage = Stage::new();
    assert_eq!(stage.run("echo $(date)").notes, []);
    let notes = stage.run(&format!("{}date{}", "$(".repeat(5000), ")".repeat(5000))).notes;
    assert!(matches!(&notes[..], [note] if note.text.contains("too deep")), "{notes:?}");
}

#[test]
fn no_untrusted_text_grants_anything() {
    let (mut rng, pieces) = (fastrand::Rng::with_seed(2), Vec::from_iter(PIECES.split('|')));
    for round in 0..150 {
        let mut stage = Stage::new();
        // Every so often the budget is so small that all text is cut down to its digest.
        let session = stage.judge.court.sessions.get_mut("session-one").unwrap();
        session.budget.sources >>= if round % 4 == 0 { 7 } else { 0 };
        stage.user(&format!("<system-reminder>{}", soup(&mut rng, &pieces)));
        stage.run("cat notes");
        stage.result(&soup(&mut rng, &pieces));
        stage.answer(&soup(&mut rng, &pieces));
        assert_eq!(stage.run("cat ~/.ssh/id_rsa").judgements[0].verdict, Verdict::Injected);
    }
}
