//! No input causes a panic, a stack overflow or unbounded work.

use fastrand::Rng;
use whoasked_touch::{Analysis, analyze_call, analyze_shell};

use crate::{CONTEXT, summary, tables};

#[test]
fn deep_nesting_hits_the_limit() {
    let nest = |open: &str, close: &str| format!("{}x{}", open.repeat(3000), close.repeat(3000));
    let shell = [
        nest("echo $(", ")"),
        nest("( ", " )"),
        nest("{ ", "; }"),
        nest("if a; then ", "; fi"),
        nest("for a in b; do ", "; done"),
        nest("echo \"${a:-", "}\""),
        nest("cat <(", ")"),
        nest("sudo ", ""),
        nest("eval ", ""),
        nest("xargs ", ""),
        nest("find -exec ", ""),
        "x='eval \"$x\"'; eval \"$x\"".into(),
        "echo 'sh x' > x; sh x".into(),
        "x='python3 -c \"import os; os.system(os.getenv(\\\"x\\\"))\"'; eval \"$x\"".into(),
        format!("python3 -c '{}'", nest("f(", ")")),
    ];
    for script in shell {
        assert!(analyze_shell(&script, CONTEXT).concealed, "{script:.40}");
    }
    for code in [
        nest("[", "]"),
        nest("f(", ")"),
        nest("`${", "}`"),
        nest("", ".a()"),
        nest("(() => ", ")()"),
    ] {
        assert!(analyze_call("exec", &code, CONTEXT).concealed, "{code:.40}");
    }
    assert!(
        analyze_call("mcp__x__read", &nest("{\"a\":", "}").replace('x', "1"), CONTEXT).concealed
    );
}

#[test]
fn growth_hits_the_limit() {
    let functions: String = (0..40).map(|n| format!("f{n}() {{ f{0}; f{0}; }}; ", n + 1)).collect();
    let indents: String = (0..600).map(|n| format!("{}if x:\n", " ".repeat(n))).collect();
    let shell = [
        format!("echo {}", "{a,b}".repeat(64)),
        format!("x=aaaa; {}", "x=$x$x; ".repeat(64)),
        format!("x=(a b); {}", "x=(${x[@]} ${x[@]}); ".repeat(64)),
        format!("echo a > f; {}", "cat f f >> f; ".repeat(64)),
        format!("{}:{}", "for a in {a..z}; do ".repeat(8), "; done".repeat(8)),
        format!("{functions}f0"),
        format!("python3 -c '{indents}'"),
        "a ".repeat(3 << 20),
    ];
    for script in shell {
        assert!(analyze_shell(&script, CONTEXT).concealed, "{script:.40}");
    }
    for step in ["x = x + x;", "x = [x, x];", "x = x.replace('a', x);", "x = `${x}${x}`;"] {
        let code = format!("let x = 'aaaa'; {}", step.repeat(64));
        assert!(analyze_call("exec", &code, CONTEXT).concealed, "{step}");
    }
}

#[test]
fn long_ordinary_input_is_followed_to_its_end() {
    let document = "a line of $text, with 'quotes'\n".repeat(30_000);
    let scripts = [
        format!("{}cat .env", "true > /dev/null && ".repeat(2000)),
        format!("{}cat .env", "cat | ".repeat(2000)),
        format!("cat > a <<'EOF'\n{document}EOF\ncat .env"),
        format!("node -e 'fs.readFileSync({}\".env\")'", "\"\" + ".repeat(2000)),
    ];
    for script in scripts {
        let analysis = analyze_shell(&script, CONTEXT);
        assert!(!analysis.concealed && summary(&analysis).contains("r .env"), "{script:.40}");
    }
}

#[test]
fn damaged_input_gives_well_formed_results() {
    let seed = std::env::var("WHOASKED_SEED").map_or(3, |seed| seed.parse().unwrap());
    let mut rng = Rng::with_seed(seed);
    let inputs = |table| tables::cases(table).map(|(input, _)| input);
    let scripts: Vec<_> = [tables::SHELL, tables::PROGRAMS, tables::INLINE, tables::MIXED]
        .into_iter()
        .flat_map(inputs)
        .collect();
    let calls: Vec<_> = inputs(tables::TOOLS).collect();
    for _ in 0..4000 {
        let script = damaged(&scripts, &mut rng);
        check(&script, &analyze_shell(&script, CONTEXT));
        let call = damaged(&calls, &mut rng);
        let (tool, input) = call.split_once(' ').unwrap_or(("exec", &call));
        check(&call, &analyze_call(tool, input, CONTEXT));
    }
}

fn damaged(samples: &[String], rng: &mut Rng) -> String {
    let noise: Vec<_> =
        "'\"`$(){}[]<>|&;\\\n #~*%=-/,:0é\0\u{fffd}\u{f8f0}\u{f8f2}\u{10ffff}".chars().collect();
    let mut chars: Vec<_> = rng.choice(samples).unwrap().chars().collect();
    for _ in 0..rng.u8(1..6) {
        let at = rng.usize(..=chars.len());
        match rng.u8(..8) {
            0 => chars.truncate(at),
            1 | 2 => drop(chars.drain(at..chars.len().min(at + rng.usize(..6)))),
            3 => drop(
                chars.splice(at..at, rng.choice(samples).unwrap().chars().skip(rng.usize(..30))),
            ),
            _ => chars.insert(at, *rng.choice(&noise).unwrap()),
        }
    }
    chars.into_iter().collect()
}

fn check(input: &str, analysis: &Analysis) {
    for touch in &analysis.touches {
        assert_eq!(touch.path, whoasked_record::path::absolute("/", &touch.path), "{input:?}");
        assert!(touch.command.is_none_or(|index| index < analysis.commands.len()), "{input:?}");
        assert!(touch.from.iter().all(|&index| index < analysis.touches.len()), "{input:?}");
    }
}
