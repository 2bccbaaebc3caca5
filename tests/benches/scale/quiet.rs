//! What a month costs for a group that follows a load which does not change.

use std::process::Command;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use spotkeeper_simulator::{Config, known};
use spotkeeper_tests::services::sqs::Queue;
use spotkeeper_tests::traffic::Traffic;
use spotkeeper_tests::{ALLOW, Kind, World, hours, merged, minutes, scenario_with, scenario_with_servers};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::bill::Usage;
use crate::{Figure, figure, properties};

const MEMBERS: u32 = 30;

/// Each figure has the whole install's sweep in it.
pub fn groups() -> Vec<Figure> {
    let cpu = json!({"Metric": "cpu", "Value": 50});
    let requests = json!({"Metric": "requests-per-target", "Value": 500});
    let queue = json!({"Metric": "queue-backlog", "QueueName": "jobs", "Value": 10});
    vec![
        figure("A quiet group on CPU for a month: requests, in dollars", scaling(cpu), 1.0),
        figure("A quiet group on requests for a month: requests, in dollars", scaling(requests), 1.0),
        figure("A quiet group on a queue for a month: requests, in dollars", scaling(queue), 1.0),
        figure("A quiet Kubernetes group for a month: requests, in dollars", kubernetes(), 1.0),
    ]
}

fn group(changes: Value) -> Value {
    let capacity = json!({"Minimum": 0, "Maximum": 100, "Target": MEMBERS});
    properties(merged(json!({"SubnetIds": known::SUBNETS, "Capacity": capacity}), changes))
}

/// Each minute's load is up to 3% off.
fn scaling(target: Value) -> f64 {
    scenario_with(Config::default(), async |world| {
        world.sqs().queues.insert("jobs".into(), Queue { waiting: 260, in_flight: MEMBERS });
        let balancer = world.control(|ec2| ec2.add_target_group("web", &[ALLOW]));
        let changes =
            json!({"TargetGroupArns": [balancer], "Monitoring": true, "Scaling": {"Targets": [target]}});
        world.create(Kind::SpotGroup, group(changes)).await;
        let load = |at: chrono::DateTime<chrono::Utc>| {
            14_400.0 * (1.0 + 0.06 * (fastrand::Rng::with_seed(at.timestamp() as u64 / 60).f64() - 0.5))
        };
        let mut traffic = Traffic::new(world);
        traffic.run(hours(1), load).await;
        let before = Usage::of(world);
        traffic.run(hours(10), load).await;
        Usage::of(world).dollars_since(&before) * 73.0
    })
}

fn kubernetes() -> f64 {
    let mut dollars = f64::NAN;
    scenario_with_servers(async |world| {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a port");
        let (tls, certificate) = self_signed().expect("openssl makes a certificate");
        let access = json!({
            "Endpoint": format!("https://{}", listener.local_addr().expect("an address")),
            "CertificateAuthorityData": BASE64_STANDARD.encode(certificate),
            "Token": "bench",
        });
        world.ssm().parameters.insert("/spotkeeper/token".into(), access.to_string());
        let measure = async {
            let scaler = json!({"Cluster": {"TokenParameter": "/spotkeeper/token"}});
            world.create(Kind::SpotGroup, group(json!({"AutoScaler": scaler}))).await;
            world.run_for(minutes(20)).await;
            let before = Usage::of(world);
            world.run_for(hours(2)).await;
            assert_eq!(world.ec2().instances().count(), MEMBERS as usize);
            Usage::of(world).dollars_since(&before) * 365.0
        };
        tokio::select! {
            measured = measure => dollars = measured,
            failure = serve_cluster(world, &listener, &tls) => panic!("{failure:?}"),
        }
    });
    dollars
}

/// With the certificate, as PEM.
fn self_signed() -> anyhow::Result<(TlsAcceptor, Vec<u8>)> {
    let request = "req -x509 -nodes -newkey rsa:2048 -subj /CN=loopback -keyout - \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    let both = Command::new("openssl").args(request.split(' ')).output()?.stdout;
    let (certificate, key) = (CertificateDer::from_pem_slice(&both)?, PrivateKeyDer::from_pem_slice(&both)?);
    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let config = config.with_safe_default_protocol_versions()?.with_no_client_auth();
    let text = String::from_utf8(both)?;
    let start = text.find("-----BEGIN CERTIFICATE").unwrap_or_default();
    Ok((Arc::new(config.with_single_cert(vec![certificate], key)?).into(), text[start..].into()))
}

/// Answers lists as an API server would, where each instance is a ready node that one pod fills.
async fn serve_cluster(world: &World, listener: &TcpListener, tls: &TlsAcceptor) -> std::io::Result<()> {
    let node = |id: String| {
        let room = json!({"cpu": "1900m", "memory": "7Gi", "pods": "29"});
        let status = json!({"allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]});
        json!({"metadata": {"name": id}, "spec": {"providerID": format!("aws:///{id}")}, "status": status})
    };
    let pod = |id: String| {
        let container = json!({"name": "app", "resources": {"requests": {"cpu": "1500m"}}});
        json!({"metadata": {"namespace": "shop", "name": id}, "spec": {"nodeName": id, "containers": [container]}})
    };
    loop {
        let mut stream = BufReader::new(tls.accept(listener.accept().await?.0).await?);
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).await? > 0 {}
        let ids: Vec<_> = world.ec2().instances().map(|instance| instance.id.clone()).collect();
        let items: Vec<_> = match head.split([' ', '?']).nth(1) {
            Some("/api/v1/nodes") => ids.into_iter().map(node).collect(),
            Some("/api/v1/pods") => ids.into_iter().map(pod).collect(),
            _ => Vec::new(),
        };
        let body = json!({"metadata": {}, "items": items});
        stream.write_all(format!("HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{body}").as_bytes()).await?;
        stream.shutdown().await?;
    }
}
