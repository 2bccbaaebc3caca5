//! Stands in for Auto Scaling's four reads. ministack's groups have no mixed instances policy and no target groups.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use axum::routing::post;
use tokio::net::TcpListener;

/// The XML of each member of the four lists.
#[derive(Default)]
pub struct AutoScaling {
    pub groups: Vec<String>,
    pub policies: Vec<String>,
    pub actions: Vec<String>,
    pub configurations: Vec<String>,
    pub calls: AtomicUsize,
}

impl AutoScaling {
    /// Gives its address.
    pub async fn serve(self: Arc<Self>) -> Result<String> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = format!("http://{}", listener.local_addr()?);
        let routes = axum::Router::new().route("/", post(async move |form: String| self.answer(&form)));
        tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(address)
    }

    fn answer(&self, form: &str) -> String {
        self.calls.fetch_add(1, Ordering::Relaxed);
        let form: BTreeMap<_, _> = url::form_urlencoded::parse(form.as_bytes()).collect();
        let action = form["Action"].as_ref();
        let (list, all) = match action {
            "DescribeAutoScalingGroups" => ("AutoScalingGroups", &self.groups),
            "DescribePolicies" => ("ScalingPolicies", &self.policies),
            "DescribeScheduledActions" => ("ScheduledUpdateGroupActions", &self.actions),
            "DescribeLaunchConfigurations" => ("LaunchConfigurations", &self.configurations),
            _ => panic!("a scan called {action}"),
        };
        let number = |name: &str, default| form.get(name).map_or(default, |it| it.parse().expect("a number"));
        let (start, size): (usize, usize) = (number("NextToken", 0), number("MaxRecords", 50));
        assert!(size <= 100, "Auto Scaling gives at most 100");
        let page =
            String::from_iter(all.iter().skip(start).take(size).map(|it| format!("<member>{it}</member>")));
        let next = (start + size < all.len()).then(|| format!("<NextToken>{}</NextToken>", start + size));
        let result = format!("<{list}>{page}</{list}>{}", next.unwrap_or_default());
        format!("<{action}Response><{action}Result>{result}</{action}Result></{action}Response>")
    }
}
