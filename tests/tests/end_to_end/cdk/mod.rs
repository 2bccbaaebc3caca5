//! The CDK package, installed in an app elsewhere, whose templates are then deployed.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use itertools::Itertools;
use serde_json::{Value, json};
use spotkeeper_simulator::TargetState;
use tempfile::TempDir;

use crate::support::{
    Account, IMAGE, Stack, git_repository, output_of, page_block, repository, text, unpacked_front_ends,
};

/// Installs the package, compiles the app with `--strict`, and runs it.
async fn synthesise(account: &Account, package: &str, source: &str) -> Result<TempDir> {
    let app = tempfile::tempdir()?;
    let run = async |program: &str, arguments: &[&str]| {
        output_of(account.program(program, app.path())?.env("CDK_OUTDIR", "out").args(arguments)).await
    };
    let manifest: Value = serde_json::from_slice(&fs::read(repository()?.join("infra/cdk/package.json"))?)?;
    fs::write(
        app.path().join("package.json"),
        json!({"dependencies": manifest["devDependencies"]}).to_string(),
    )?;
    fs::write(app.path().join("app.ts"), source)?;
    run("npm", &["install", "--prefer-offline", package]).await?;
    run("npx", &["tsc", "--strict", "--skipLibCheck", "--module", "node16", "app.ts"]).await?;
    run("node", &["app.js"]).await?;
    Ok(app)
}

fn read(app: &Path, file: &str) -> Result<Value> {
    Ok(serde_json::from_slice(&fs::read(app.join("out").join(file))?)?)
}

/// The logical id and the entry of the first resource of this type whose id starts so.
fn resource<'a>(template: &'a Value, start: &str, kind: &str) -> Result<(&'a str, &'a Value)> {
    let mut all = template["Resources"].as_object().into_iter().flatten();
    let found = all.find(|(id, resource)| id.starts_with(start) && resource["Type"] == kind);
    found.map(|(id, resource)| (id.as_str(), resource)).with_context(|| format!("{start}, a {kind}"))
}

async fn deploy(account: &Account, app: &Path, name: &str) -> Result<Stack> {
    let file = app.join(format!("out/{name}.template.json"));
    account.run(&["validate", &file.to_string_lossy()]).await?;
    let mut stack =
        Stack::begin_named(account, name, &read(app, &file.to_string_lossy())?.to_string(), &[]).await?;
    stack.rest("CREATE_COMPLETE").await?;
    Ok(stack)
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn the_packed_constructs_tag_order_and_deploy_all_four_kinds() -> Result<()> {
    let account = Account::shared().await?;
    let package = fs::read_dir(unpacked_front_ends().await?.join("cdk"))?
        .exactly_one()
        .ok()
        .context("one package")??;
    let app = synthesise(&account, &package.path().to_string_lossy(), include_str!("all_kinds.ts")).await?;

    let template = read(app.path(), "cdk-main.template.json")?;
    let (_, node) = resource(&template, "Database", "Custom::StatefulNode")?;
    let (policy, statements) = resource(&template, "Database", "AWS::IAM::Policy")?;
    assert_eq!(
        (text(&node["Properties"]["ImageId"]), &node["Properties"]["Strategy"]),
        (IMAGE, &json!({"DrainingTimeout": 60}))
    );
    assert!(
        node["DependsOn"].to_string().contains(policy) && statements.to_string().contains("sqs:SendMessage")
    );
    assert_eq!(resource(&template, "Own", "AWS::IAM::Role")?.1["Properties"]["Path"], "/spotkeeper/");
    let (web_policy, _) = resource(&template, "Own", "AWS::IAM::Policy")?;
    let (_, web) = resource(&template, "Web", "Custom::SpotGroup")?;
    assert!(web["DependsOn"].to_string().contains(web_policy), "a grant goes to the launch template's role");
    assert!(resource(&template, "Template", "AWS::EC2::LaunchTemplate")?.1.to_string().contains("start-web"));
    assert!(
        ["UserData", "SecurityGroupIds", "IamInstanceProfile"]
            .iter()
            .all(|name| web["Properties"][name].is_null())
    );
    let (_, rule) = resource(&template, "Database", "AWS::EC2::SecurityGroupIngress")?;
    assert!(
        rule["Properties"]["FromPort"] == 5432 && rule.to_string().contains("WebSecurityGroup"),
        "{rule}"
    );
    let imported = read(app.path(), "cdk-imported.template.json")?;
    assert_eq!(
        imported["Resources"].as_object().map(|all| all.len()),
        Some(1),
        "an import adds no role and no group"
    );
    let (_, properties) = resource(&imported, "Server", "Custom::StatefulNode")?;
    let names = properties["Properties"].as_object().into_iter().flat_map(|all| all.keys()).join(" ");
    assert_eq!(names, "ImportFrom InstanceTypes ServiceToken SubnetIds");

    let mut main = deploy(&account, app.path(), "cdk-main").await?;
    let mut other = deploy(&account, app.path(), "cdk-other").await?;
    let [node, group, request] = ["Node", "Group", "Request"].map(|name| main.output(name));
    let instance = account.instances_where("tag:spotkeeper:resource", &node).await?.remove(0);
    assert_eq!(
        (instance.public_ip_address.clone(), instance.block_device_mappings().len()),
        (Some(main.output("Ip")), 4)
    );
    assert!(instance.tags().iter().any(|tag| (tag.key(), tag.value()) == (Some("team"), Some("storage"))));
    let healthy = account.sandbox()?.inspect(|ec2| {
        let states = ec2.target_states(&main.output("Targets")).into_iter();
        states
            .filter(|(_, state)| *state == TargetState::Healthy)
            .map(|(id, _)| id.to_owned())
            .sorted()
            .collect_vec()
    });
    assert_eq!((healthy.len(), healthy), (2, account.live_instances(&group).await?));
    let holder =
        account.instances_where("block-device-mapping.volume-id", &main.output("Scratch")).await?.remove(0);
    assert_eq!(Vec::from_iter(holder.instance_id), account.live_instances(&request).await?);

    other.delete().await?;
    main.delete().await?;
    for id in [node, group, request] {
        assert_eq!(account.leftovers(&id).await?, [""; 0]);
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn the_readmes_dev_box_deploys_with_the_package_from_a_git_url() -> Result<()> {
    let account = Account::shared().await?;
    let package = format!("git+{}#main", git_repository().await?);
    let source = include_str!("around_readme.ts")
        .replace("// README", &page_block("README.md", "ts", "StatefulNode")?);
    let app = synthesise(&account, &package, &source).await?;
    deploy(&account, app.path(), "cdk-readme").await?;
    let listed = account.json(&["list"]).await?;
    let mut resources = listed["Resources"].as_array().into_iter().flatten();
    assert!(
        resources.any(|it| text(&it["Name"]).starts_with("cdk-readme-DevBox") && it["State"] == "running"),
        "{listed}"
    );
    Ok(())
}
