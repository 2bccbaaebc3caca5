//! A guest reports its mounts on its console, and AWS does not say how soon GetConsoleOutput shows that.

use anyhow::Result;
use serde_json::json;

use crate::support::{Account, IMAGE, Stack, confirm};

async fn confirm_that_a_mount_is_reported(hypervisor: &str, types: [&str; 2]) -> Result<()> {
    let account = Account::any().await?;
    let properties = json!({
        "ImageId": IMAGE, "InstanceTypes": types, "SubnetIds": [account.default_subnets().await?.remove(0)],
        "Volumes": [{"Device": "/dev/sdf", "VolumeSize": 1, "MountPoint": "/data"}],
        "OnDelete": {"Volumes": "delete", "Snapshots": "delete", "Images": "delete"},
    });
    let template = account.template("StatefulNode", properties, &[]);
    let fact = format!("a {hypervisor} instance's console shows its mount within ten minutes");
    let mut stack = match Stack::create(&account, &format!("mount-{hypervisor}"), &template).await {
        Err(error) if error.to_string().contains("has reported no mount") => return confirm(&fact, false),
        // Any other failure says nothing of the console.
        created => created?,
    };
    let id = stack.output("Id");
    stack.delete().await?;
    assert_eq!(account.leftovers(&id).await?, [""; 0]);
    confirm(&fact, true)
}

#[tokio::test]
async fn a_nitro_guest_reports_its_mount_in_time() -> Result<()> {
    confirm_that_a_mount_is_reported("Nitro", ["t3.small", "t3.medium"]).await
}

#[tokio::test]
async fn a_xen_guest_reports_its_mount_in_time() -> Result<()> {
    confirm_that_a_mount_is_reported("Xen", ["t2.small", "t2.medium"]).await
}
