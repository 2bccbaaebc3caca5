//! The roles of instance profiles.

use std::collections::BTreeMap;

use spotkeeper_simulator::known::{ACCOUNT, INSTANCE_PROFILE};

use super::Refusal;
use crate::INSTALL;

pub struct Iam {
    /// The path and name of each profile's role, such as `team/web`.
    pub roles: BTreeMap<String, String>,
}

impl Default for Iam {
    fn default() -> Self {
        Self { roles: [(INSTANCE_PROFILE.into(), format!("{INSTALL}/server"))].into() }
    }
}

impl Iam {
    pub(crate) fn handle(
        &self,
        action: &str,
        parameters: &BTreeMap<String, String>,
    ) -> Result<String, Refusal> {
        let name = parameters.get("InstanceProfileName").filter(|_| action == "GetInstanceProfile");
        let name = name.ok_or_else(|| Refusal::unmodelled(action))?;
        let missing = || Refusal::new("NoSuchEntity", format!("Instance Profile {name} cannot be found."));
        let role = self.roles.get(name).ok_or_else(missing)?;
        let (path, role_name) = role.split_at(role.rfind('/').map_or(0, |slash| slash + 1));
        let created = "<CreateDate>2026-01-01T00:00:00Z</CreateDate>";
        Ok(format!(
            "<GetInstanceProfileResponse><GetInstanceProfileResult><InstanceProfile>\
             <Path>/</Path><InstanceProfileName>{name}</InstanceProfileName>\
             <InstanceProfileId>AIPA00000000000000001</InstanceProfileId>\
             <Arn>arn:aws:iam::{ACCOUNT}:instance-profile/{name}</Arn>{created}\
             <Roles><member><Path>/{path}</Path><RoleName>{role_name}</RoleName><RoleId>AROA00000000000000001</RoleId>\
             <Arn>arn:aws:iam::{ACCOUNT}:role/{role}</Arn>{created}</member></Roles>\
             </InstanceProfile></GetInstanceProfileResult></GetInstanceProfileResponse>"
        ))
    }
}
