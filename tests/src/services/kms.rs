//! Whose a KMS key is. Every key id exists, and `alias/<id>` names that key.

use serde::Deserialize;
use serde_json::{Value, json};
use spotkeeper_simulator::known::{ACCOUNT, AWS_EBS_KEY, REGION};

use super::{Refusal, parse};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct DescribeKey {
    key_id: String,
}

pub(crate) fn handle(action: &str, body: &str) -> Result<Value, Refusal> {
    if action != "DescribeKey" {
        return Err(Refusal::unmodelled(action));
    }
    let (DescribeKey { key_id }, own) = (parse(body)?, format!("arn:aws:kms:{REGION}:{ACCOUNT}:"));
    let id = match key_id.trim_start_matches(&own) {
        foreign if foreign.starts_with("arn:") => {
            return Err(Refusal::new(
                "AccessDeniedException",
                "No resource-based policy allows kms:DescribeKey.",
            ));
        }
        "alias/aws/ebs" => AWS_EBS_KEY,
        name => name.trim_start_matches("key/").trim_start_matches("alias/"),
    };
    let manager = if id == AWS_EBS_KEY { "AWS" } else { "CUSTOMER" };
    Ok(json!({"KeyMetadata": {"KeyId": id, "Arn": format!("{own}key/{id}"), "KeyManager": manager}}))
}
