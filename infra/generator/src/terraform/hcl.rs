//! HCL's syntax.

use itertools::Itertools;
use serde_json::Value;

pub fn quoted(text: &str) -> String {
    Value::from(text).to_string().replace("${", "$${").replace("%{", "%%{")
}

/// A `validation` or a `precondition`.
pub fn check(block: &str, condition: &str, message: &str) -> String {
    format!("\n{block} {{\ncondition = {condition}\nerror_message = {}\n}}\n", quoted(message))
}

/// How many more brackets a line opens than it closes, outside its strings.
fn opened(line: &str) -> i32 {
    if line.starts_with('#') {
        return 0;
    }
    let unescaped = line.replace("\\\\", "").replace("\\\"", "");
    let code = unescaped.split('"').step_by(2).flat_map(str::chars);
    code.map(|character| i32::from("([{".contains(character)) - i32::from(")]}".contains(character))).sum()
}

/// Indents lines and aligns their `=` as `terraform fmt` does.
pub fn formatted(text: &str) -> String {
    let mut levels = Vec::new();
    let mut indent = |line: &str| {
        let change = opened(line);
        let mut closed = -change;
        while closed > 0 {
            closed -= levels.pop().unwrap_or(closed);
        }
        let depth = if line.is_empty() { 0 } else { levels.len() };
        levels.extend((change > 0).then_some(change));
        "  ".repeat(depth)
    };
    fn assignment(line: &str) -> Option<(&str, &str)> {
        line.split_once(" = ").filter(|(name, _)| !name.contains(' ') && opened(line) == 0)
    }
    let runs = text.lines().map(str::trim).chunk_by(|line| assignment(line).is_some());
    let mut formatted = String::new();
    for lines in runs.into_iter().map(|(_, run)| run.collect_vec()) {
        let width = lines.iter().filter_map(|line| Some(assignment(line)?.0.len())).max().unwrap_or(0);
        for line in lines {
            let aligned =
                assignment(line).map_or(line.into(), |(name, value)| format!("{name:width$} = {value}"));
            formatted += &format!("{}{aligned}\n", indent(line));
        }
    }
    formatted
}
