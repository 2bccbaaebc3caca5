//! The flags of `deploy`, and the template parameters they become.

use aws_sdk_cloudformation::types::Parameter;
use itertools::Itertools;

/// An upgrade keeps every setting that is not given again. An empty value clears a list.
#[derive(clap::Args, Default)]
#[command(next_help_heading = "Settings (an upgrade keeps those you leave out; '' clears a list)")]
pub struct Settings {
    /// A role that instances may be given, besides those under the IAM path /NAME/
    #[arg(long, value_name = "ARN", value_delimiter = ',')]
    pass_role: Option<Vec<String>>,
    /// A Route 53 zone in which nodes may keep records
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    hosted_zone: Option<Vec<String>>,
    /// A customer KMS key with which volumes may be encrypted
    #[arg(long, value_name = "ARN", value_delimiter = ',')]
    kms_key: Option<Vec<String>>,
    /// A subnet to run the functions in, to reach a private Kubernetes endpoint
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    subnet: Option<Vec<String>>,
    /// A security group for the functions in those subnets
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    security_group: Option<Vec<String>>,
    /// How long CloudWatch keeps the functions' logs
    #[arg(long, value_name = "DAYS")]
    log_retention: Option<u16>,
    /// Whether to add a dashboard and its metrics. The alarms are always there
    #[arg(long, value_name = "true|false", num_args = 0..=1, default_missing_value = "true", hide_possible_values = true)]
    monitoring: Option<bool>,
    /// An address to subscribe to the alarms. SNS mails it a link to confirm
    #[arg(long, value_name = "ADDRESS", value_parser = email_address)]
    alarm_email: Option<String>,
    /// An SNS topic for the alarms to notify, besides the installation's own
    #[arg(long, value_name = "ARN")]
    alarm_topic: Option<String>,
}

fn email_address(text: &str) -> Result<String, &'static str> {
    let address = text.trim().trim_start_matches("mailto:");
    let is_plain =
        |part: &str| !part.is_empty() && !part.contains(|c: char| c.is_whitespace() || "@,;<>".contains(c));
    let is_one = address.split_once('@').is_some_and(|(user, domain)| is_plain(user) && is_plain(domain));
    (is_one || address.is_empty())
        .then(|| address.to_owned())
        .ok_or("give one address, such as ops@example.com")
}

impl Settings {
    /// Each parameter's name, with its value if the user gave one.
    pub fn values(&self) -> [(&'static str, Option<String>); 9] {
        let Self {
            pass_role,
            hosted_zone,
            kms_key,
            subnet,
            security_group,
            log_retention,
            monitoring,
            alarm_email,
            alarm_topic,
        } = self;
        let list = |items: &Option<Vec<String>>| {
            Some(
                items
                    .as_ref()?
                    .iter()
                    .map(|item| item.trim())
                    .filter(|item| !item.is_empty())
                    .unique()
                    .join(","),
            )
        };
        [
            ("PassRoleArns", list(pass_role)),
            // Route 53 itself gives ids with this prefix.
            ("HostedZoneIds", list(hosted_zone).map(|zones| zones.replace("/hostedzone/", ""))),
            ("KmsKeyArns", list(kms_key)),
            ("SubnetIds", list(subnet)),
            ("SecurityGroupIds", list(security_group)),
            ("LogRetentionDays", log_retention.map(|days| days.to_string())),
            ("Monitoring", monitoring.map(|on| on.to_string())),
            ("AlarmEmail", alarm_email.clone()),
            ("AlarmTopicArn", alarm_topic.as_ref().map(|arn| arn.trim().to_owned())),
        ]
    }
}

/// The parameters that list the roles and keys which the functions may use.
pub const GRANTS: [&str; 3] = ["PassRoleArns", "KmsKeyArns", super::default_key::PARAMETER];
/// They are in the functions' environment, of which Lambda allows 4 KB.
const GRANTS_LIMIT: usize = 3600;

pub fn check_grants(values: &[(&str, Option<String>)], deployed: &[Parameter]) -> anyhow::Result<()> {
    let length_of = |key: &str| {
        let given = values.iter().find(|(name, _)| *name == key).and_then(|(_, value)| value.as_deref());
        let kept = || deployed.iter().find(|it| it.parameter_key() == Some(key))?.parameter_value();
        given.or_else(kept).map_or(0, str::len)
    };
    let length: usize = GRANTS.map(length_of).iter().sum();
    anyhow::ensure!(
        length <= GRANTS_LIMIT,
        "the ARNs of roles and keys come to {length} characters, and the limit is {GRANTS_LIMIT}: \
         give --pass-role or --kms-key patterns, such as 'arn:aws:iam::123456789012:role/web-*'"
    );
    Ok(())
}

/// Values that were not given stay as the stack has them, or else take the template's default.
pub fn parameters(
    values: impl IntoIterator<Item = (&'static str, Option<String>)>,
    deployed: &[Parameter],
) -> Vec<Parameter> {
    let parameter = |(key, value): (&str, Option<String>)| {
        let parameter = Parameter::builder().parameter_key(key);
        let was_deployed = deployed.iter().any(|parameter| parameter.parameter_key() == Some(key));
        match value {
            Some(value) => Some(parameter.parameter_value(value).build()),
            None => was_deployed.then(|| parameter.use_previous_value(true).build()),
        }
    };
    values.into_iter().filter_map(parameter).collect()
}
