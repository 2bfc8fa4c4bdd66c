//! What is new, and what is only sent again.

use super::*;

#[test]
fn resent_history_is_recorded_once() {
    let history = [user("go"), call("c1"), result("c1", "out"), answer("done"), user("more")];
    let steps = [
        ask(&history[..1]),
        reply(&history[1..2]),
        ask(&history[..3]),
        reply(&history[3..4]),
        ask(&history),
    ];
    check(
        &steps,
        &["User: go", "Call c1: shell {}", "Result c1: out", "Answer: done", "User: more"],
    );
}

#[test]
fn the_same_words_typed_again_are_new_and_a_retry_is_not() {
    let history =
        [user("yes"), answer("ok?"), user("yes"), answer("ok?"), user("yes"), user("yes")];
    let steps = [
        ask(&history[..1]),
        status(429, "{}"),
        ask(&history[..1]),
        reply(&[answer("ok?")]),
        ask(&history[..3]),
        reply(&[answer("ok?")]),
        ask(&history[..5]),
        Step::Reconnect(AGENT),
        ask(&history[..5]),
        Step::Reconnect(AGENT),
        ask(&history),
    ];
    check(
        &steps,
        &["User: yes", "Answer: ok?", "User: yes", "Answer: ok?", "User: yes", "User: yes"],
    );
}

#[test]
fn a_part_that_changes_form_is_not_new() {
    let restyled = json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": "go\n"}]});
    let steps = [
        ask(&[user("go")]),
        status(500, ""),
        ask(std::slice::from_ref(&restyled)),
        reply(&[call("c1")]),
        ask(&[user("go"), call("c1"), result("c1", "long")]),
        reply(&[answer("done")]),
        ask(&[
            restyled,
            call("c1"),
            result("c1", "[cleared]"),
            json!({"role": "assistant", "content": "done"}),
            user("next"),
        ]),
    ];
    check(
        &steps,
        &["User: go", "Call c1: shell {}", "Result c1: long", "Answer: done", "User: next"],
    );
}

#[test]
fn a_resumed_history_is_recorded_whole_in_each_process_once() {
    let history =
        [user("yes"), call("c1"), result("c1", "a"), result("c1", "b"), answer("ok"), user("yes")];
    let once = [
        "User: yes",
        "Old call c1: shell {}",
        "Result c1: a",
        "Result c1: b",
        "Answer: ok",
        "User: yes",
    ];
    let steps = [
        ask(&history),
        Step::Reconnect(AGENT),
        ask(&history),
        Step::Reconnect(ProcessId(8)),
        ask(&history),
    ];
    check(&steps, &[once, once].concat());
}

#[test]
fn compaction_repeats_nothing_and_hides_nothing() {
    let before = [
        ask(&[user("go")]),
        reply(&[answer("sure?")]),
        ask(&[user("go"), answer("sure?"), user("yes")]),
        reply(&[answer("done")]),
    ];
    let sealed = json!({"type": "compaction", "encrypted_content": "x"});
    let cases: [(&[Value], &[&str]); 6] = [
        (&[user("go"), user("yes"), user("summary")], &["User: summary"]),
        (&[user("go"), user("yes"), user("summary"), user("yes")], &["User: summary", "User: yes"]),
        (&[user("context"), user("go"), user("yes"), sealed.clone()], &["User: context"]),
        (&[user("yes"), sealed, user("go"), user("yes")], &["User: yes"]),
        (
            &[user("summary"), answer("done"), user("go"), user("yes")],
            &["User: summary", "User: yes"],
        ),
        (&[user("go"), user("yes")], &[]),
    ];
    for (history, new) in cases {
        let after = [ask(history), status(500, ""), ask(history)];
        let expected = [&["User: go", "Answer: sure?", "User: yes", "Answer: done"], new].concat();
        check(&[&before[..], &after].concat(), &expected);
    }
}

#[test]
fn output_at_the_end_of_a_request_neither_hides_nor_repeats_words() {
    let history = [user("yes"), answer("ok"), user("yes"), answer("ok")];
    let start = [ask(&history[..1]), reply(&[answer("ok")])];
    let prefilled = ask(&[&history[..3], &[answer("Well,")]].concat());
    check(
        &[&start[..], &[prefilled]].concat(),
        &["User: yes", "Answer: ok", "User: yes", "Answer: Well,"],
    );
    let resent = [ask(&history[..3]), reply(&[answer("ok")]), ask(&history)];
    check(&[&start[..], &resent].concat(), &["User: yes", "Answer: ok", "User: yes", "Answer: ok"]);
}

#[test]
fn a_call_id_that_is_used_again_is_a_new_call() {
    let history = [user("go"), call("0"), result("0", "same"), call("0"), result("0", "same")];
    let steps = [
        ask(&history[..1]),
        reply(&[call("0")]),
        ask(&history[..3]),
        reply(&[call("0")]),
        ask(&history),
    ];
    check(
        &steps,
        &["User: go", "Call 0: shell {}", "Result 0: same", "Call 0: shell {}", "Result 0: same"],
    );
}

/// A user with few words and a model with few answers, retried and restyled at random.
#[test]
fn any_conversation_is_recorded_as_it_happened() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut history, mut steps, mut expected) = (Vec::<Value>::new(), Vec::new(), Vec::new());
        for turn in 0..12 {
            let after_result = history.last().is_some_and(|last| last["output"].is_string());
            if !after_result || random.bool() {
                let words = random.choice(["yes", "go on"]).unwrap();
                history.push(user(words));
                expected.push(format!("User: {words}"));
            }
            while random.u8(..3) == 0 {
                steps.extend([ask(&history), status(500, "")]);
                random.choice(&mut history).unwrap()["cache"] = random.u8(..).into();
            }
            let (id, words) = (format!("c{turn}"), random.choice(["ok", "sure?"]).unwrap());
            let (output, line) = match random.bool() {
                true => (call(&id), format!("Call {id}: shell {{}}")),
                false => (answer(words), format!("Answer: {words}")),
            };
            steps.extend([ask(&history), reply(std::slice::from_ref(&output))]);
            expected.push(line);
            let is_call = output["call_id"].is_string();
            history.push(output);
            if is_call && turn < 11 {
                history.push(result(&id, "same"));
                expected.push(format!("Result {id}: same"));
            }
        }
        assert_eq!(lines(&run(&steps)), expected, "seed {seed}");
    }
}
