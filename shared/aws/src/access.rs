//! Asks IAM for the role of an instance profile, and KMS for whose a key is.

use aws_sdk_kms::types::{KeyManagerType, KeyMetadata};
use futures::stream::{self, StreamExt};
use futures::{join, try_join};
use itertools::Itertools;
use spotkeeper_core::cloud::{AccessNeeded, AccessQuery, profile_name};
use spotkeeper_core::tags;

use crate::Observer;
use crate::ec2::{paged, pattern};
use crate::errors::{Error, unless, within};
use crate::lookup::PATIENCE;

const AWS_EBS_KEY: &str = "alias/aws/ebs";
/// `doctor` asks about every profile and key in use, and a burst of them could be throttled.
const AT_ONCE: usize = 8;

impl Observer {
    /// With the errors of what could not be read. What is not found is left out: it may have only just been made.
    pub async fn access_needed(&self, query: &AccessQuery) -> (AccessNeeded, Vec<Error>) {
        let roles =
            stream::iter(&query.profiles).map(|profile| ask("IAM", self.role_of(profile_name(profile))));
        let keys = stream::iter(&query.keys).map(|key| ask("KMS", self.customer_key(key)));
        let (roles, keys): (Vec<_>, Vec<_>) =
            join!(roles.buffered(AT_ONCE).collect(), keys.buffered(AT_ONCE).collect());
        let (roles, mut errors): (_, Vec<_>) = roles.into_iter().flatten_ok().partition_result();
        let (customer_keys, more): (_, Vec<_>) = keys.into_iter().flatten_ok().partition_result();
        errors.extend(more);
        (AccessNeeded { roles, customer_keys }, errors)
    }

    /// The profiles of an install's instances, and the keys of its volumes.
    pub async fn access_in_use(&self, install: &str) -> Result<AccessQuery, Error> {
        let owned = pattern(&format!("tag:{}", tags::INSTALL), [format!("{install}/*")]);
        let live = pattern("instance-state-name", ["pending", "running", "stopping", "stopped"]);
        let instances =
            self.aws.ec2().describe_instances().filters(owned.clone()).filters(live).max_results(1000);
        let (launches, volumes) = try_join!(async { Ok(paged!(instances)) }, self.aws.volumes(vec![owned]))?;
        let instances = launches.iter().flat_map(|launch| launch.instances());
        Ok(AccessQuery {
            profiles: instances.filter_map(|it| it.iam_instance_profile()?.arn.clone()).collect(),
            keys: volumes.into_iter().filter_map(|volume| volume.ebs.kms_key_id).collect(),
        })
    }

    async fn role_of(&self, profile: &str) -> Result<Option<String>, Error> {
        let reply = self.aws.iam().get_instance_profile().instance_profile_name(profile).send().await;
        Ok(unless(&["NoSuchEntity"], reply)?.and_then(|reply| Some(reply.instance_profile?.roles.pop()?.arn)))
    }

    async fn customer_key(&self, key: &str) -> Result<Option<String>, Error> {
        match self.key(key).await {
            // A key's own policy can keep it from being described. It is then a customer's, unless AWS's is denied too.
            Err(error) if error.code().contains("AccessDenied") && key.contains(":key/") => {
                self.key(AWS_EBS_KEY).await.map(|_| Some(key.into()))
            }
            found => {
                Ok(found?.filter(|it| it.key_manager == Some(KeyManagerType::Customer)).and_then(|it| it.arn))
            }
        }
    }

    async fn key(&self, key: &str) -> Result<Option<KeyMetadata>, Error> {
        let reply = self.aws.kms().describe_key().key_id(key).send().await;
        Ok(unless(&["NotFound"], reply)?.and_then(|reply| reply.key_metadata))
    }
}

/// Names the service that gives no answer, since functions in a VPC may have no route to it.
async fn ask<T>(service: &str, call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    within(PATIENCE, call).await.map_err(|error| match error {
        Error::Unknown(why) => Error::Unknown(format!("{service} could not be read: {why}")),
        other => other,
    })
}
