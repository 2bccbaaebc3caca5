//! What a guest has printed on its console.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use spotkeeper_core::ids::InstanceId;

use crate::clients::Clients;
use crate::errors::{Error, unless};

impl Clients {
    /// Empty for an instance that EC2 does not show yet. Only Nitro has the latest output, and Xen what was last posted.
    pub(crate) async fn console_output(&self, instance: &InstanceId) -> Result<String, Error> {
        let call = self.ec2().get_console_output().instance_id(instance);
        let latest = call.clone().latest(true).send().await;
        let reply = match unless(&["UnsupportedOperation", "InvalidInstanceID.NotFound"], latest)? {
            Some(reply) => Some(reply),
            None => unless(&["InvalidInstanceID.NotFound"], call.send().await)?,
        };
        let encoded = reply.and_then(|reply| reply.output).unwrap_or_default();
        let bytes = STANDARD.decode(encoded.trim()).map_err(|error| Error::Unknown(error.to_string()))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}
