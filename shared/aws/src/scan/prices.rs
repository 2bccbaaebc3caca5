//! The prices of what a scan has found.

use std::collections::BTreeSet;

use aws_sdk_pricing::types::{Filter, FilterType};
use aws_sdk_savingsplans::types::{SavingsPlanState, SavingsPlanType};
use itertools::Itertools;
use spotkeeper_core::Time;
use spotkeeper_core::scan::{Billing, Inventory, Prices, spot_prices_needed};
use spotkeeper_core::spec::Lifecycle;

use super::Scanner;
use crate::Error;
use crate::market::{listed_price, pricing_region};

const TYPES_PER_CALL: usize = 200;

impl Scanner<'_> {
    /// With the errors that kept it from reading some.
    pub async fn prices(&self, inventory: &Inventory, now: Time) -> (Prices, Vec<Error>) {
        let (mut prices, mut failures) = (Prices::default(), Vec::new());
        (self.progress)("Reading Spot prices");
        for (product, names) in spot_prices_needed(inventory) {
            for names in names.into_iter().map(String::from).collect_vec().chunks(TYPES_PER_CALL) {
                match self.clients.spot_prices(names, product, now).await {
                    Ok(found) => prices.spot.entry(product).or_default().extend(found),
                    Err(error) => failures.push(error),
                }
            }
        }

        let region = self.config.region().map(ToString::to_string).unwrap_or_default();
        let client =
            aws_sdk_pricing::Client::new(&self.config.to_builder().region(pricing_region(&region)).build());
        let on_demand = inventory.instances.iter().filter(|it| it.instance.lifecycle == Lifecycle::OnDemand);
        let billings: BTreeSet<_> = on_demand.map(|it| it.billing()).collect();
        // One at a time, since Pricing takes five calls a second.
        for (done, billing) in billings.iter().enumerate() {
            (self.progress)(&format!("Reading On-Demand prices: {done} of {}", billings.len()));
            match on_demand_price(&client, billing, &region).await {
                Ok(price) => prices.on_demand.extend(price.map(|price| (billing.clone(), price))),
                Err(error) => {
                    failures.push(error);
                    break;
                }
            }
        }
        (prices, failures)
    }

    /// Dollars an hour, of the active plans that apply to EC2.
    pub async fn savings_plan_commitment(&self) -> Result<f64, Error> {
        let client = aws_sdk_savingsplans::Client::new(&self.config);
        let (mut token, mut sum) = (None, 0.0);
        loop {
            let call = client.describe_savings_plans().states(SavingsPlanState::Active).max_results(1000);
            let page = call.set_next_token(token).send().await?;
            let plans = page.savings_plans().iter().filter(|plan| {
                matches!(
                    plan.savings_plan_type,
                    Some(SavingsPlanType::Compute | SavingsPlanType::Ec2Instance)
                )
            });
            sum += plans.filter_map(|plan| crate::ec2::dollars(plan.commitment()?)).sum::<f64>();
            token = page.next_token.filter(|token| !token.is_empty());
            if token.is_none() {
                return Ok(sum);
            }
        }
    }
}

async fn on_demand_price(
    client: &aws_sdk_pricing::Client,
    billing: &Billing,
    region: &str,
) -> Result<Option<f64>, Error> {
    let tenancy = match billing.tenancy.as_str() {
        "default" => "Shared",
        "dedicated" => "Dedicated",
        // A host is billed, and not its instances.
        _ => return Ok(None),
    };
    let mut call = client.get_products().service_code("AmazonEC2");
    for (field, value) in [
        ("instanceType", billing.instance_type.as_str()),
        ("regionCode", region),
        ("operation", &billing.operation),
        ("tenancy", tenancy),
        ("capacitystatus", "Used"),
        ("marketoption", "OnDemand"),
    ] {
        call =
            call.filters(Filter::builder().r#type(FilterType::TermMatch).field(field).value(value).build()?);
    }
    let price = |entry: &String| listed_price(&serde_json::from_str(entry).ok()?).map(|(price, _)| price);
    Ok(call.send().await?.price_list().iter().find_map(price))
}
