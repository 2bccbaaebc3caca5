//! The modules, run by the program in `TERRAFORM` with the real AWS provider.

use std::{env, fs};

use anyhow::{Context, Result, ensure};
use aws_sdk_ec2::types::SpotInstanceState;
use serde_json::{Value, json};
use spotkeeper_simulator::known;
use tempfile::TempDir;

use crate::support::{
    Account, eventually, filter, git_repository, output_of, page_block, text, unpacked_front_ends,
};

const AWKWARD: &str = "dé 🙂 日本 \"<${x}>\" \\n\n# no: &y";

struct Configuration<'a> {
    account: &'a Account,
    folder: TempDir,
}

impl<'a> Configuration<'a> {
    fn new(account: &'a Account) -> Result<Self> {
        let (folder, provider) = (tempfile::tempdir()?, env::var("AWS_PROVIDER_FOLDER")?);
        // An override needs no registry, and spares each command a checksum of the provider's 1.3 GB.
        let settings =
            format!("provider_installation {{\ndev_overrides {{ \"hashicorp/aws\" = {provider:?} }}\n}}\n");
        fs::write(folder.path().join("settings.tfrc"), settings)?;
        Ok(Self { account, folder })
    }

    /// Writes `main.tf`, with its modules taken from `modules`.
    async fn write(&self, source: &str, modules: &str) -> Result<()> {
        fs::write(self.folder.path().join("main.tf"), source.replace("./spotkeeper/terraform", modules))?;
        self.run(&["get"]).await.map(drop)
    }

    fn set(&self, variables: &Value) -> Result<()> {
        Ok(fs::write(self.folder.path().join("terraform.tfvars.json"), variables.to_string())?)
    }

    async fn run(&self, arguments: &[&str]) -> Result<String> {
        let mut command = self.account.program(&env::var("TERRAFORM")?, self.folder.path())?;
        command
            .env("TF_CLI_CONFIG_FILE", "settings.tfrc")
            .env("TF_INPUT", "0")
            .env("CHECKPOINT_DISABLE", "1");
        output_of(command.args(arguments).arg("-no-color")).await.with_context(|| arguments.join(" "))
    }

    /// Gives the outputs.
    async fn apply(&self) -> Result<Value> {
        self.run(&["apply", "-auto-approve"]).await?;
        Ok(serde_json::from_str::<Value>(&self.run(&["output", "-json"]).await?)?["all"]["value"].take())
    }

    async fn assert_refused(&self, arguments: &[&str], reasons: &[&str]) -> Result<()> {
        let said = format!("{:#}", self.run(arguments).await.err().context("a failure")?);
        let said = Vec::from_iter(said.split_whitespace()).join(" ");
        reasons.iter().try_for_each(|reason| {
            ensure!(said.contains(reason), "{reason} is not in: {said}");
            Ok(())
        })
    }

    async fn assert_nothing_to_do(&self) -> Result<()> {
        self.run(&["plan", "-detailed-exitcode"]).await.map(drop)
    }
}

async fn unpacked_modules() -> Result<String> {
    Ok(unpacked_front_ends().await?.join("terraform").to_string_lossy().into())
}

async fn holder(account: &Account, volume: &Value) -> Result<Value> {
    let holders = account.instances_where("block-device-mapping.volume-id", text(volume)).await?;
    Ok(json!(holders.first().and_then(|instance| instance.instance_id())))
}

#[tokio::test]
#[ignore = "needs OpenTofu or Terraform"]
async fn all_four_kinds_are_created_interrupted_updated_rolled_back_and_destroyed() -> Result<()> {
    let account = Account::shared().await?;
    let terraform = Configuration::new(&account)?;
    terraform.write(include_str!("all_kinds.tf"), &unpacked_modules().await?).await?;
    terraform.set(&json!({"note": AWKWARD}))?;
    let created = terraform.apply().await?;
    let [request, node, group] =
        ["request", "node", "group"].map(|kind| text(&created[kind]["id"]).to_owned());
    assert_eq!(account.live_instances(&node).await?, [text(&created["node"]["instance_id"])]);
    assert_eq!((account.live_instances(&group).await?.len(), &created["group"]["target"]), (2, &json!(2)));
    assert_eq!(holder(&account, &created["volume"]).await?, created["request"]["spot_instance_id"]);
    let desired = account.json(&["status", &node]).await?["Desired"].take();
    assert_eq!(desired["Tags"], json!({"note": AWKWARD, "team": "from the provider"}));
    assert_eq!(
        (&desired["Strategy"]["MaxPrice"], &desired["Volumes"][0]["VolumeSize"]),
        (&json!(0.5), &json!(20))
    );
    terraform.assert_nothing_to_do().await?;

    let first = text(&created["node"]["instance_id"]);
    account.run(&["sandbox", "interrupt", first, "--notice", "2"]).await?;
    let successor = account.replacement_of(&node, first).await?["Attributes"]["InstanceId"].take();
    let plan = terraform.run(&["plan"]).await?;
    assert!(plan.contains(text(&successor)) && !plan.contains("Plan: "), "only outputs change: {plan}");

    let changed = json!({"note": "new", "size": 3, "request_type": "t3.medium"});
    terraform.set(&changed)?;
    let updated = terraform.apply().await?;
    assert_eq!(
        [&updated["node"]["instance_id"], &updated["node"]["private_ip"]],
        [&successor, &created["node"]["private_ip"]]
    );
    assert_eq!(account.live_instances(&group).await?.len(), 3);
    assert_eq!(account.leftovers(&request).await?, [""; 0], "the new type replaced the request");
    assert_eq!(holder(&account, &updated["volume"]).await?, updated["request"]["spot_instance_id"]);

    terraform
        .set(&spotkeeper_tests::merged(changed.clone(), json!({"node_type": "m6g.large", "extra": 1})))?;
    let reasons = ["m6g.large is arm64, but the image is x86_64", "subnet-0123456789abcdef0"];
    terraform.assert_refused(&["apply", "-auto-approve"], &reasons).await?;
    terraform.set(&changed)?;
    assert_eq!(terraform.apply().await?["node"], updated["node"]);
    terraform.assert_nothing_to_do().await?;

    terraform.run(&["destroy", "-auto-approve"]).await?;
    for id in [text(&updated["request"]["id"]), &node, &group] {
        assert_eq!(account.leftovers(id).await?, [""; 0]);
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs OpenTofu or Terraform"]
async fn wrong_values_fail_at_plan() -> Result<()> {
    let account = Account::shared().await?;
    let terraform = Configuration::new(&account)?;
    terraform.write(include_str!("wrong_values.tf"), &unpacked_modules().await?).await?;
    let reasons = [
        "instance_type must be an instance type such as m6i.large",
        "name must start with a letter",
        "ebs_block_device[*].volume_size must be 1 to 65536",
        "strategy.orientation must be one of: balanced,",
        "schedules[*].cron must be a cron expression",
        "subnet_ids must have 1 to 6 entries",
    ];
    terraform.assert_refused(&["plan"], &reasons).await?;

    terraform.write(include_str!("contradictions.tf"), &unpacked_modules().await?).await?;
    let reasons = [
        "capacity.minimum is above capacity.maximum",
        "A variable contains {{resolve:",
        "Give one of instance_id and target",
    ];
    terraform.assert_refused(&["plan"], &reasons).await
}

#[tokio::test]
#[ignore = "needs OpenTofu or Terraform"]
async fn the_manuals_recipe_brings_in_a_spot_instance_request_with_no_restart() -> Result<()> {
    let account = Account::shared().await?;
    let (terraform, modules) =
        (Configuration::new(&account)?, format!("git::{}//infra/terraform", git_repository().await?));
    terraform.write(include_str!("existing.tf"), &modules).await?;
    let before = terraform.apply().await?;
    let (request, instance) = (text(&before["id"]), text(&before["spot_instance_id"]));

    let recipe = page_block("docs/terraform.md", "hcl", "import_from")?;
    let recipe =
        recipe.replace("sir-0abc1234", request).replace("\"i-0123456789abcdef0", &format!("\"{instance}"));
    let recipe = recipe
        .replace("ami-0123456789abcdef0", known::IMAGE_X86)
        .replace("subnet-0123456789abcdef0", known::SUBNET_A);
    let node = page_block("README.md", "hcl", "stateful-node")?
        .replace("var.subnet_id", &format!("{:?}", known::SUBNET_A));
    let outputs = r#"output "all" {
        value = { id = module.worker.id, spot_instance_id = module.worker.spot_instance_id, node = module.dev_box.state }
    }"#;
    terraform.write(&[&recipe, &node, outputs].join("\n"), &modules).await?;
    let after = terraform.apply().await?;
    assert_eq!((text(&after["spot_instance_id"]), text(&after["node"])), (instance, "running"));
    assert_eq!(account.live_instances(text(&after["id"])).await?, [instance]);
    assert!(!terraform.run(&["state", "list"]).await?.contains("aws_spot_instance_request"));

    eventually("EC2's own request to be cancelled", async || {
        let found = account
            .ec2
            .describe_spot_instance_requests()
            .filters(filter("spot-instance-request-id", request));
        Ok((found.send().await?.spot_instance_requests()[0].state == Some(SpotInstanceState::Cancelled))
            .then_some(()))
    })
    .await?;
    terraform.assert_nothing_to_do().await?;
    account.run(&["sandbox", "interrupt", instance, "--notice", "2"]).await?;
    account.replacement_of(text(&after["id"]), instance).await.map(drop)
}
