//! Prints the analysis of each call on standard input, given as a JSON line `[tool, input, cwd]`.

use std::io;

use whoasked_touch::{Context, analyze_call};

fn main() -> io::Result<()> {
    for line in io::stdin().lines() {
        let (tool, input, cwd): (String, String, String) = serde_json::from_str(&line?)?;
        let home: Vec<_> = cwd.split('/').take(3).collect();
        let analysis = analyze_call(&tool, &input, Context { cwd: &cwd, home: &home.join("/") });
        let touches = analysis.touches.iter().map(|touch| {
            let (access, usage) = (touch.access.to_string(), format!("{:?}", touch.usage));
            (access, &touch.path, usage, touch.recursive, touch.concealed, touch.sent)
        });
        let touches: Vec<_> = touches.collect();
        println!("{}", serde_json::json!([analysis.concealed, analysis.malformed, touches]));
    }
    Ok(())
}
