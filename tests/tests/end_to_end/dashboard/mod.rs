//! `spotkeeper dashboard`, and its page in Chromium.

mod staged;

use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result};
use serde_json::json;
use spotkeeper_simulator::known;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;

use crate::support::{Account, IMAGE, eventually, output_of, repository};

fn script(name: &str) -> Result<PathBuf> {
    Ok(repository()?.join("tests/tests/end_to_end/dashboard").join(name))
}

/// The server, which ends when it is dropped, and the address that it prints.
async fn serve(account: &Account) -> Result<(Child, String)> {
    let mut server = account.command(&["dashboard"])?.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let mut lines = BufReader::new(server.stdout.take().context("its output")?).lines();
    Ok((server, lines.next_line().await?.context("an address")?))
}

#[tokio::test]
async fn only_the_printed_address_can_drive_the_server() -> Result<()> {
    let account = Account::shared().await?;
    let (_server, address) = serve(&account).await?;
    let (page, token) = address.split_once('#').context("a token")?;
    assert!(page.starts_with("http://127.0.0.1:") && token.len() == 32, "{address}");
    let client = reqwest::Client::builder().no_proxy().build()?;
    let body = json!({"endpoint": "", "parameters": {"view": "savings"}, "widgetContext": {}}).to_string();
    let call =
        || client.post(format!("{page}call")).header("content-type", "application/json").body(body.clone());

    for (request, status) in [
        (call().bearer_auth(token), 200),
        (call(), 403),
        (call().bearer_auth("0".repeat(32)), 403),
        (call().bearer_auth(token).header("host", "example.com"), 403),
        (
            client
                .request(reqwest::Method::OPTIONS, format!("{page}call"))
                .header("origin", "http://example.com"),
            403,
        ),
    ] {
        let reply = request.send().await?;
        assert_eq!(reply.status(), status);
        assert!(!reply.headers().contains_key("access-control-allow-origin"));
    }
    let reply = client.get(page).send().await?;
    assert!(reply.headers()["content-security-policy"].to_str()?.contains("frame-ancestors 'none'"));
    assert!(!reply.text().await?.contains(token));
    Ok(())
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_node_is_paused_from_the_page_with_the_keyboard_alone() -> Result<()> {
    let account = Account::shared().await?;
    let node = json!({"ImageId": IMAGE, "InstanceTypes": ["m6a.large"], "SubnetIds": [known::SUBNET_A]});
    account.apply("node", "by-keyboard", &node).await?;
    let (_server, address) = serve(&account).await?;
    output_of(account.program("node", &repository()?)?.arg(script("served.mjs")?).arg(address)).await?;
    let is_paused =
        async || Ok((account.json(&["status", "by-keyboard"]).await?["State"] == "paused").then_some(()));
    eventually("the pause", is_paused).await
}
