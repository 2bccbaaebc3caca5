//! GetConsoleOutput.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::wire::{Outcome, Xml, input, xml};
use crate::{ApiError, Simulator};

/// EC2 keeps only this many of the latest bytes.
const KEPT: usize = 64 * 1024;

input! {
    pub(super) struct GetConsoleOutput {
        instance_id: String,
        #[serde(default)]
        latest: bool,
    }
}

impl Simulator {
    pub(super) fn get_console_output(&mut self, input: GetConsoleOutput) -> Outcome<Xml> {
        let instance = self.find(&self.instances, &input.instance_id)?;
        if input.latest && !self.pool_of(instance).kind.is_nitro() {
            let message = "The latest console output is not supported for this instance type.";
            return Err(ApiError::client("UnsupportedOperation", message));
        }
        let text = self.console_output(&input.instance_id).into_bytes();
        let output = (!text.is_empty()).then(|| STANDARD.encode(&text[text.len().saturating_sub(KEPT)..]));
        Ok(xml! { "instanceId" => input.instance_id, "timestamp" => self.now, "output" => output })
    }
}
