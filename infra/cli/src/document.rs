//! Reads a YAML or JSON file as CloudFormation would hand it over, and remembers where each value stood.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use regex_lite::{Captures, Regex};
use saphyr::{MarkedYaml, ScalarStyle, ScanError, Tag, YamlData, YamlLoader};
use saphyr_parser::{Event, Parser, SpannedEventReceiver};
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

/// CloudFormation's own limit is 1 MB.
const LARGEST: u64 = 4 << 20;
const DEEPEST: usize = 64;

pub struct Document {
    /// Every scalar is text, exactly as typed, and `!Ref x` has become `{"Ref": "x"}`.
    pub value: Value,
    /// The line of its first YAML alias. `value` has them expanded.
    pub first_alias: Option<usize>,
    lines: HashMap<Vec<String>, usize>,
}

/// Reads standard input if the path is `-`.
pub fn read_text(path: &Path) -> Result<String> {
    let read = || {
        let source: Box<dyn Read> =
            if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        let mut bytes = Vec::new();
        source.take(LARGEST + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= LARGEST, "it is larger than {} MiB", LARGEST >> 20);
        let text = str::from_utf8(&bytes).context("it is not UTF-8 text: save it as UTF-8")?;
        Ok(text.trim_start_matches('\u{feff}').to_owned())
    };
    read().with_context(|| could_not_read(path))
}

fn could_not_read(path: &Path) -> String {
    match path == "-" {
        true => "could not read standard input".to_owned(),
        false => format!("could not read {}", path.display()),
    }
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&read_text(path)?).with_context(|| could_not_read(path))
    }

    pub fn parse(text: &str) -> Result<Self> {
        let mut lines = HashMap::new();
        let yaml = as_yaml(text);
        let (root, first_alias) = load(&yaml)?;
        let value = convert(&root, &mut Vec::new(), &mut lines)?;
        ensure!(value.is_object(), "it must hold a mapping of names to values");
        Ok(Self { value, first_alias, lines })
    }

    /// The line of the value at `path`, or of the nearest thing around it that the file does have.
    pub fn line(&self, path: &[String]) -> usize {
        (1..=path.len()).rev().find_map(|length| self.lines.get(&path[..length])).map_or(1, |line| *line)
    }
}

/// JSON is YAML but for one thing: it escapes an emoji as two halves, which YAML refuses.
fn as_yaml(text: &str) -> Cow<'_, str> {
    if serde_json::from_str::<IgnoredAny>(text).is_err() {
        return text.into();
    }
    let string = Regex::new(r#""(?:[^"\\]|\\.)*""#).expect("a valid pattern");
    string.replace_all(text, |found: &Captures| {
        serde_json::from_str::<Value>(&found[0]).map_or_else(|_| found[0].to_owned(), |text| text.to_string())
    })
}

fn load(text: &str) -> Result<(MarkedYaml<'_>, Option<usize>)> {
    // Text copied from a web page has these, and YAML stumbles on a later line.
    let no_break_space = text.lines().position(|line| line.contains('\u{a0}'));
    let hint = no_break_space.map(|index| format!(" (line {} has a no-break space)", index + 1));
    let located = |error: &ScanError| {
        anyhow!("line {}: {}{}", error.marker().line(), error.info(), hint.as_deref().unwrap_or_default())
    };
    let mut loader = YamlLoader::<MarkedYaml>::default();
    loader.early_parse(false);
    let (mut depth, mut first_alias) = (0, None);
    for parsed in Parser::new_from_str(text) {
        let (event, span) = parsed.map_err(|error| located(&error))?;
        match event {
            Event::MappingStart(..) | Event::SequenceStart(..) => depth += 1,
            Event::MappingEnd | Event::SequenceEnd => depth -= 1,
            Event::Alias(_) => first_alias = first_alias.or(Some(span.start.line())),
            _ => {}
        }
        ensure!(depth <= DEEPEST, "line {}: nested more than {DEEPEST} levels deep", span.start.line());
        loader.on_event(event, span);
    }
    if let Some(error) = loader.error() {
        return Err(located(error));
    }
    let is_blank =
        |node: &MarkedYaml| matches!(&node.data, YamlData::Representation(text, ..) if is_null(text));
    let mut documents = loader.into_documents().into_iter().filter(|document| !is_blank(document));
    match (documents.next(), documents.next()) {
        (Some(only), None) => Ok((only, first_alias)),
        (None, _) => bail!("it is empty"),
        (_, Some(second)) => bail!("line {}: a second YAML document begins", second.span.start.line()),
    }
}

fn is_null(plain_scalar: &str) -> bool {
    matches!(plain_scalar, "" | "~" | "null" | "Null" | "NULL")
}

fn convert(
    node: &MarkedYaml,
    path: &mut Vec<String>,
    lines: &mut HashMap<Vec<String>, usize>,
) -> Result<Value> {
    // Aliases can nest deeper than the text does.
    ensure!(path.len() <= DEEPEST, "line {}: nested more than {DEEPEST} levels deep", node.span.start.line());
    let mut child = |step: String, line: usize, node: &MarkedYaml| {
        path.push(step);
        lines.insert(path.clone(), line);
        let value = convert(node, path, lines);
        path.pop();
        value
    };
    Ok(match &node.data {
        YamlData::Representation(text, _, Some(tag)) => intrinsic(tag, json!(text)),
        YamlData::Representation(text, ScalarStyle::Plain, None) if is_null(text) => Value::Null,
        YamlData::Representation(text, _, None) => json!(text),
        YamlData::Tagged(tag, inner) => intrinsic(tag, convert(inner, path, lines)?),
        YamlData::Sequence(items) => {
            let items = items.iter().enumerate();
            items
                .map(|(index, item)| child(index.to_string(), item.span.start.line(), item))
                .collect::<Result<_>>()?
        }
        YamlData::Mapping(entries) => {
            let mut object = Map::new();
            for (key, value) in entries {
                let line = key.span.start.line();
                let YamlData::Representation(name, ..) = &key.data else {
                    bail!("line {line}: a key must be text")
                };
                ensure!(name != "<<", "line {line}: CloudFormation does not support merge keys");
                let earlier = object.insert(name.to_string(), child(name.to_string(), line, value)?);
                ensure!(earlier.is_none(), "line {line}: {name} is given twice");
            }
            Value::Object(object)
        }
        YamlData::Value(_) | YamlData::Alias(_) | YamlData::BadValue => {
            bail!("line {}: this value cannot be read", node.span.start.line())
        }
    })
}

fn intrinsic(tag: &Tag, argument: Value) -> Value {
    match tag.suffix.as_str() {
        _ if tag.is_yaml_core_schema() => argument,
        name @ ("Ref" | "Condition") => json!({name: argument}),
        name => json!({format!("Fn::{name}"): argument}),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(text: &str) -> String {
        Document::parse(text).err().unwrap().to_string()
    }

    #[test]
    fn scalars_stay_as_typed() {
        let document =
            Document::parse("Version: 1.10\nAccount: 012345678901\nOn: no\nQuoted: 'null'\nGone:").unwrap();
        let expected =
            json!({"Version": "1.10", "Account": "012345678901", "On": "no", "Quoted": "null", "Gone": null});
        assert_eq!(document.value, expected);
    }

    #[test]
    fn short_intrinsics_read_as_their_long_forms() {
        let short =
            Document::parse("A: !Ref X\nB: !If [C, !GetAtt N.Ip, !!str 1]\nC: !Sub |\n  ${X}\n").unwrap();
        let long = json!({"A": {"Ref": "X"}, "B": {"Fn::If": ["C", {"Fn::GetAtt": "N.Ip"}, "1"]}, "C": {"Fn::Sub": "${X}\n"}});
        assert_eq!(short.value, long);
    }

    #[test]
    fn a_windows_file_with_tabs_reads_the_same_and_keeps_its_lines() {
        let document = Document::parse("{\r\n\t\"A\": {\r\n\t\t\"B\":\t[1, true]\r\n\t}\r\n}\r\n").unwrap();
        assert_eq!(document.value, json!({"A": {"B": ["1", "true"]}}));
        assert_eq!(document.line(&["A", "B", "7", "Absent"].map(String::from)), 3);
    }

    #[test]
    fn json_escapes_read_as_json_reads_them() {
        let document = Document::parse(r#"{"A": "\ud83d\ude00 \/ \\ud83d \" \n"}"#).unwrap();
        assert_eq!(document.value, json!({"A": "😀 / \\ud83d \" \n"}));
    }

    #[test]
    fn ambiguous_files_are_refused_by_line() {
        assert!(refusal("A: 1\n'A': 2").starts_with("line 2: A is given twice"));
        assert!(refusal("A: 1\n---\nB: 2").starts_with("line 3: a second"));
        assert!(refusal("A:\n  B:\u{a0}1\n  C: 2").ends_with("(line 2 has a no-break space)"));
        assert!(refusal("# nothing\n").contains("empty"));
    }

    #[test]
    fn deep_nesting_is_refused_before_it_can_exhaust_the_stack() {
        assert!(refusal(&"- ".repeat(100_000)).contains("levels deep"));
    }
}
