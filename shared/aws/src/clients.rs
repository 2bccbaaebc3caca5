//! SDK clients, each built when it is first used.

use std::sync::OnceLock;

use aws_config::SdkConfig;

/// A client with a retry quota of its own. The SDK's default is one for each service in the whole process.
macro_rules! client {
    ($service:ident, $config:expr) => {{
        let quota = $service::config::retry::RetryPartition::custom(stringify!($service)).build();
        $service::Client::from_conf($service::config::Builder::from($config).retry_partition(quota).build())
    }};
}
pub(crate) use client;

macro_rules! clients {
    ($($name:ident: $service:ident),* $(,)?) => {
        pub(crate) struct Clients {
            config: SdkConfig,
            $($name: OnceLock<$service::Client>,)*
        }

        impl Clients {
            pub fn new(config: SdkConfig) -> Self {
                Self { config, $($name: OnceLock::new(),)* }
            }

            $(pub fn $name(&self) -> &$service::Client {
                self.$name.get_or_init(|| client!($service, &self.config))
            })*
        }
    };
}

clients! {
    cloudwatch: aws_sdk_cloudwatch,
    ec2: aws_sdk_ec2,
    classic: aws_sdk_elasticloadbalancing,
    elbv2: aws_sdk_elasticloadbalancingv2,
    iam: aws_sdk_iam,
    kms: aws_sdk_kms,
    route53: aws_sdk_route53,
    sqs: aws_sdk_sqs,
    ssm: aws_sdk_ssm,
}
