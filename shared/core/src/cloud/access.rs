//! The instance roles and the KMS keys that a launch needs, and those that the install may use.

use std::collections::BTreeSet;

use wildmatch::WildMatch;

/// The `Resource` of an IAM statement: ARNs, with `*` and `?`.
#[derive(Clone, Debug, Default)]
pub struct ArnPatterns(Vec<WildMatch>);

impl ArnPatterns {
    /// `list` is separated by commas, as CloudFormation's lists are.
    pub fn new(list: &str) -> Self {
        Self(list.split(',').map(|pattern| WildMatch::new(pattern.trim())).collect())
    }

    pub fn includes(&self, arn: &str) -> bool {
        self.0.iter().any(|pattern| pattern.matches(arn))
    }
}

/// What the install's policies let the functions hand to EC2.
#[derive(Clone, Debug, Default)]
pub struct Granted {
    pub roles: ArnPatterns,
    pub keys: ArnPatterns,
}

impl Granted {
    /// The roles, and then the keys, that are needed and not granted.
    pub fn lacks<'a>(&self, needed: &'a AccessNeeded) -> (Vec<&'a String>, Vec<&'a String>) {
        let roles = needed.roles.iter().filter(|role| !self.roles.includes(role));
        let keys = needed.customer_keys.iter().filter(|key| !self.keys.includes(key));
        (roles.collect(), keys.collect())
    }
}

/// What IAM and KMS are to be asked about.
#[derive(Debug, Default)]
pub struct AccessQuery {
    /// Instance profiles, each as a name or an ARN.
    pub profiles: BTreeSet<String>,
    /// Each as an id, an alias or an ARN.
    pub keys: BTreeSet<String>,
}

/// The ARNs that need a grant. AWS's own key for EBS needs none.
#[derive(Debug, Default)]
pub struct AccessNeeded {
    pub roles: BTreeSet<String>,
    pub customer_keys: BTreeSet<String>,
}

/// The name of an instance profile, from its name or ARN.
pub fn profile_name(profile: &str) -> &str {
    profile.rsplit('/').next().unwrap_or(profile)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_in_a_policy() {
        let granted = ArnPatterns::new("arn:aws:iam::1:role/keeper/*,, arn:aws:iam::1:role/web-?-prod");
        let is_granted = |name: &str| granted.includes(&format!("arn:aws:iam::1:role/{name}"));
        assert_eq!(["keeper/team/db", "web-1-prod"].map(is_granted), [true; 2]);
        assert_eq!(["keeper", "keeper-two/db", "web-12-prod", "Web-1-prod"].map(is_granted), [false; 4]);
        assert!(!ArnPatterns::new("").includes("arn:aws:iam::1:role/web"));
    }
}
