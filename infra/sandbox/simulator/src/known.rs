//! The fixed names and ids of what every simulated account starts with.

pub const ACCOUNT: &str = "123456789012";
pub const REGION: &str = "us-east-1";
pub const ZONES: [&str; 3] = ["us-east-1a", "us-east-1b", "us-east-1c"];
/// The ids of [`ZONES`], in the same order.
pub const ZONE_IDS: [&str; 3] = ["use1-az1", "use1-az2", "use1-az4"];

/// The default VPC, 172.31.0.0/16, which has an internet gateway.
pub const VPC: &str = "vpc-0123456789abcdef0";
/// 172.31.0.0/20 in us-east-1a. The default subnets give public addresses.
pub const SUBNET_A: &str = "subnet-0aaaaaaaaaaaaaaaa";
/// 172.31.16.0/20 in us-east-1b.
pub const SUBNET_B: &str = "subnet-0bbbbbbbbbbbbbbbb";
/// 172.31.32.0/20 in us-east-1c.
pub const SUBNET_C: &str = "subnet-0cccccccccccccccc";
/// The default subnets of [`ZONES`], in the same order.
pub const SUBNETS: [&str; 3] = [SUBNET_A, SUBNET_B, SUBNET_C];

/// The group named `default`.
pub const SECURITY_GROUP_DEFAULT: &str = "sg-00000000000000001";
/// The group named `web`.
pub const SECURITY_GROUP_WEB: &str = "sg-00000000000000002";
/// The group named `ssh`.
pub const SECURITY_GROUP_SSH: &str = "sg-00000000000000003";

/// Amazon's `al2023-ami-2023.9.20261110.0-kernel-6.1-x86_64`: an 8 GiB root at /dev/xvda.
pub const IMAGE_X86: &str = "ami-00000000000000001";
/// The release before [`IMAGE_X86`]: `al2023-ami-2023.8.20260915.0-kernel-6.1-x86_64`.
pub const IMAGE_X86_OLDER: &str = "ami-00000000000000002";
/// Amazon's `al2023-ami-2023.9.20261110.0-kernel-6.1-arm64`.
pub const IMAGE_ARM64: &str = "ami-00000000000000003";
/// Amazon's `Windows_Server-2022-English-Full-Base-2026.11.12`: a 30 GiB root at /dev/sda1.
pub const IMAGE_WINDOWS: &str = "ami-00000000000000004";

/// Debian's `debian-12-amd64-20261110-2290`: an 8 GiB root at /dev/xvda.
pub const IMAGE_DEBIAN: &str = "ami-00000000000000005";

/// The public SSM parameters that name these images.
pub const IMAGE_PARAMETERS: [(&str, &str); 6] = [
    ("/aws/service/debian/release/bookworm/latest/amd64", IMAGE_DEBIAN),
    ("/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64", IMAGE_X86),
    ("/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-arm64", IMAGE_ARM64),
    ("/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-6.1-x86_64", IMAGE_X86),
    ("/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-6.1-arm64", IMAGE_ARM64),
    ("/aws/service/ami-windows-latest/Windows_Server-2022-English-Full-Base", IMAGE_WINDOWS),
];

/// The id of the key that AWS manages for EBS.
pub const AWS_EBS_KEY: &str = "00000000-0000-4000-8000-000000000eb5";
pub const KEY_PAIR: &str = "sandbox";
pub const INSTANCE_PROFILE: &str = "sandbox";
pub const PLACEMENT_GROUP: &str = "sandbox";

/// The id of one of [`ZONES`].
pub(crate) fn zone_id(zone: &str) -> &'static str {
    ZONE_IDS[ZONES.iter().position(|known| *known == zone).unwrap_or_default()]
}
