//! One call of each shape that the scenarios make, with its reply. They are checked against botocore's models.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::Mutex;

use serde_json::json;

use crate::routing::Answer;
use crate::{Call, Service, demands};

/// Samples are recorded beside the demands, in a file of the same name with this extension.
pub const EXTENSION: &str = "samples";

pub(crate) fn record(call: &Call, answer: &Answer) {
    static SEEN: Mutex<BTreeSet<(String, String)>> = Mutex::new(BTreeSet::new());
    // The bodies of these two are the caller's own.
    let is_modelled = !matches!(call.service, Service::ResponseUrl | Service::Lambda);
    let Some(path) = demands::file().filter(|_| is_modelled) else { return };
    // A call is kept if it has a name or a word that no earlier one of its action had. Ids have digits, and do not count.
    let read = if call.service == Service::DynamoDb { 1000 } else { 20_000 };
    let text = [&call.body, answer.body.as_str()].map(|text| &text[..text.floor_char_boundary(read)]);
    let words: BTreeSet<_> =
        text.into_iter().flat_map(|text| text.split(['<', '>', '"', '&', '=', '.', ' '])).collect();
    let words = words
        .into_iter()
        .filter(|word| word.len() < 50 && word.bytes().filter(u8::is_ascii_digit).count() < 3);
    let mut seen = SEEN.lock().expect("no panic while it is held");
    if words.filter(|word| seen.insert((call.action.clone(), (*word).into()))).count() > 0 {
        let reply = answer.error.is_none().then_some(&answer.body);
        let sample = json!({"service": format!("{:?}", call.service), "action": call.action, "url": call.url, "body": call.body, "reply": reply});
        let file = std::fs::File::options().create(true).append(true).open(path.with_extension(EXTENSION));
        writeln!(file.expect("a file for samples"), "{sample}").expect("space");
    }
}
