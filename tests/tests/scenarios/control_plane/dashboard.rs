//! The dashboard's widgets, and its buttons.

use regex_lite::Regex;
use serde_json::{Value, json};
use spotkeeper_simulator::{Market, Pools};
use spotkeeper_tests::{Function, Kind, World, hours, merged, minutes, scenario};

use super::{group_of, properties_of};

const HOSTILE: &str = "<script>x</script>\"><cwdb-action>&";

async fn html(world: &World, event: Value) -> String {
    world.widget(event).await.expect("the widget is rendered").as_str().expect("HTML").to_owned()
}

/// The attributes and the parameters of each `cwdb-action`.
fn actions(html: &str) -> Vec<(String, Value)> {
    let pattern = Regex::new("</button><cwdb-action ([^>]*)>([^<]*)</cwdb-action>").expect("a pattern");
    let parsed = |text: &str| serde_json::from_str(&text.replace("&quot;", "\"")).expect("JSON");
    let found: Vec<_> = pattern.captures_iter(html).map(|it| (it[1].to_owned(), parsed(&it[2]))).collect();
    assert_eq!(found.len(), html.matches("<cwdb-action").count(), "each follows a button");
    found
}

#[test]
fn the_list_puts_trouble_first_and_each_row_leads_to_its_resource() {
    scenario(async |world| {
        assert!(html(world, json!({})).await.contains("No resources yet"));
        let named = |kind, name| merged(properties_of(kind), json!({"Name": name}));
        let request = world.create(Kind::SpotRequest, named(Kind::SpotRequest, "a-request")).await;
        let spot_only = json!({"Name": "z-group", "Strategy": {"FallbackToOnDemand": false}});
        let group = world.create(Kind::SpotGroup, merged(group_of(2), spot_only)).await;
        world.control(|ec2| ec2.set_capacity(Market::Spot, Pools::ALL, Some(0))).unwrap();
        world.running(&group).iter().for_each(|member| world.interrupt(&member.id));
        world.run_for(minutes(40)).await;

        let links = actions(&html(world, json!({"view": "resources"})).await);
        let rows: Vec<_> =
            links.into_iter().map(|(_, it)| it).filter(|it| it["view"] == "resource").collect();
        assert_eq!(
            rows.iter().map(|row| &row["id"]).collect::<Vec<_>>(),
            [&json!(group.id), &json!(request.id)]
        );
        assert!(html(world, rows[1].clone()).await.contains(&request["InstanceId"]));
        assert!(world.calls_where(|call| call.function == Function::Dashboard).iter().all(|call| {
            ["Query", "GetItem"].contains(&call.action.as_str()) || call.action.starts_with("Describe")
        }));
        world.control(|ec2| ec2.set_capacity(Market::Spot, Pools::ALL, None)).unwrap();
    });
}

#[test]
fn a_timeline_has_each_downtime_with_its_reason_and_the_savings_agree_with_the_command() {
    scenario(async |world| {
        let node = world.create(Kind::StatefulNode, properties_of(Kind::StatefulNode)).await;
        world.run_for(hours(1)).await;
        world.interrupt(&node["InstanceId"]);
        let successor = world.successor(&node, &node["InstanceId"]).await;
        world.run_for(hours(3)).await;

        let page = html(world, json!({"view": "resource", "id": node.id})).await;
        let downtime =
            page.split("aria-label=\"Downtime\"").nth(1).and_then(|rest| rest.split("</table>").next());
        assert!(downtime.is_some_and(|table| table.contains("reclaiming")), "{page}");
        let saved = world.console(json!({"Action": "Savings"})).await["Total"]["Saved"].as_f64().unwrap();
        let savings = html(world, json!({"view": "savings"})).await;
        assert!(
            saved > 0.1 && savings.contains(&format!("<dt>Saved</dt><dd>${saved:.2}<")),
            "{saved} {savings}"
        );

        let attributes = world.widget(json!({"attributesOf": node.id})).await.unwrap();
        assert_eq!(attributes["InstanceId"], successor.id);
        assert_eq!(world.widget(json!({"attributesOf": ""})).await, Ok(json!({})));
    });
}

#[test]
fn names_tags_and_filters_stay_text() {
    scenario(async |world| {
        let labels = json!({"Name": HOSTILE, "Description": HOSTILE, "Tags": {"note": HOSTILE}});
        let node = world.create(Kind::StatefulNode, merged(properties_of(Kind::StatefulNode), labels)).await;
        world.run_for(minutes(10)).await;
        let context = json!({"forms": {"all": {"filter": HOSTILE}}});
        for view in ["resources", "resource", "savings"] {
            let page = html(world, json!({"view": view, "id": node.id, "widgetContext": context})).await;
            assert!(
                page.contains("&lt;script&gt;x&lt;/script&gt;&quot;&gt;&lt;cwdb-action&gt;&amp;"),
                "{view}"
            );
            assert!(
                !page.contains("<script") && !format!("{:?}", actions(&page)).contains("script"),
                "{view}"
            );
        }
    });
}

#[test]
fn each_button_asks_first_and_goes_to_the_console_function() {
    scenario(async |world| {
        let node = world.create(Kind::StatefulNode, properties_of(Kind::StatefulNode)).await;
        let growing = merged(group_of(1), json!({"Capacity": {"Maximum": 5}}));
        let group = world.create(Kind::SpotGroup, growing).await;
        let context = json!({"params": {"view": "resources"}, "forms": {"all": {"target": "3"}}});
        for (resource, action, members) in [
            (&node, "Recycle", 1),
            (&node, "Pause", 0),
            (&node, "Resume", 1),
            (&group, "Roll", 1),
            (&group, "Scale", 3),
        ] {
            let before = world.running(resource).first().map(|instance| instance.id.clone());
            let buttons = actions(&html(world, json!({"view": "resource", "id": resource.id})).await);
            let (attributes, event) = buttons.into_iter().find(|(_, it)| it["Action"] == action).unwrap();
            assert!(attributes.contains(":function:spotkeeper-console\" confirmation=\""), "{attributes}");

            let reply = world.console(merged(event, json!({"widgetContext": context}))).await;
            assert!(reply.as_str().unwrap().contains("Accepted"), "{reply}");
            world.settle().await;
            let after = world.running(resource);
            assert_eq!(after.len(), members, "{action}");
            assert_eq!(after.iter().any(|it| Some(&it.id) == before.as_ref()), action == "Scale", "{action}");
        }
    });
}

#[test]
fn a_widget_cannot_act_for_whoever_opens_it_and_no_button_deletes() {
    scenario(async |world| {
        let node = world.create(Kind::StatefulNode, properties_of(Kind::StatefulNode)).await;
        let pause = json!({"Action": "Pause", "Id": node.id});
        for event in [
            merged(pause.clone(), json!({"widgetContext": {"params": pause}})),
            json!({"Action": "Delete", "Id": node.id, "widgetContext": {}}),
        ] {
            assert!(world.console(event).await.as_str().unwrap().contains("Not done"));
        }
        assert!(html(world, pause).await.contains("aria-label=\"Resources\""));
        world.settle().await;
        assert_eq!(world.running(&node).len(), 1);
    });
}
