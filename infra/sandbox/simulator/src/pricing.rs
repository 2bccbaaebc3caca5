//! The Pricing API, which quotes the simulator's On-Demand prices, and some of EBS's in us-east-1.

use serde_json::{Value, json};

use crate::{Platform, instance_type};

/// The volume type or product family that finds each, its usage type, its unit and its price.
const STORAGE: [(&str, &str, &str, &str); 9] = [
    ("gp3", "EBS:VolumeUsage.gp3", "GB-Mo", "0.08"),
    ("gp3", "EBS:VolumeP-IOPS.gp3", "IOPS-Mo", "0.005"),
    ("gp3", "EBS:VolumeP-Throughput.gp3", "GiBps-mo", "40.96"),
    ("io2", "EBS:VolumeUsage.io2", "GB-month", "0.125"),
    ("io2", "EBS:VolumeP-IOPS.io2", "IOPS-Mo", "0.065"),
    ("io2", "EBS:VolumeP-IOPS.io2.tier2", "IOPS-Mo", "0.0455"),
    ("io2", "EBS:VolumeP-IOPS.io2.tier3", "IOPS-Mo", "0.03185"),
    ("Storage Snapshot", "EBS:SnapshotArchiveStorage", "GB-Mo", "0.0125"),
    ("Storage Snapshot", "EBS:SnapshotUsage", "GB-Mo", "0.05"),
];

const SYSTEMS: [(&str, Platform); 5] = [
    ("Linux", Platform::Linux),
    ("Windows", Platform::Windows),
    ("RHEL", Platform::RedHat),
    ("SUSE", Platform::Suse),
    ("Ubuntu Pro", Platform::UbuntuPro),
];

fn listed(usage: &str, unit: &str, price: &str) -> String {
    let rate = json!({"unit": unit, "pricePerUnit": {"USD": price}});
    let terms = json!({"OnDemand": {"SKU.TERM": {"priceDimensions": {"SKU.TERM.RATE": rate}}}});
    json!({"product": {"attributes": {"usagetype": usage}}, "terms": terms}).to_string()
}

/// Answers GetProducts, whose request and reply are JSON.
pub fn get_products(input: &Value) -> Value {
    let filters = || input["Filters"].as_array().into_iter().flatten();
    let filter = |field: &str| filters().find(|filter| filter["Field"] == field)?["Value"].as_str();
    let entry = || {
        let (_, platform) = SYSTEMS.into_iter().find(|(system, platform)| {
            filter("operatingSystem") == Some(system)
                || filter("operation") == Some(platform.usage_operation())
        })?;
        let kind = instance_type(filter("instanceType")?)?;
        let price = format!("{:.10}", kind.on_demand_price + kind.licence_price(platform));
        Some(listed(&format!("BoxUsage:{}", kind.name), "Hrs", &price))
    };
    let wanted = filter("volumeApiName").or(filter("productFamily"));
    let storage = STORAGE.into_iter().filter(|(found_by, ..)| wanted == Some(found_by));
    let entries = storage.map(|(_, usage, unit, price)| listed(usage, unit, price)).chain(entry());
    json!({"FormatVersion": "aws_v1", "PriceList": Vec::from_iter(entries)})
}
