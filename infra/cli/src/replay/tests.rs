use clap::Parser;
use serde_json::Value;
use tempfile::TempDir;

use super::*;

#[derive(Parser)]
struct Command {
    #[command(flatten)]
    args: Args,
}

fn market() -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, data) in
        [("east-a_t.json", [1, 1, 0, 0]), ("east-<b>_t.json", [0, 0, 2, 0]), ("west-a_t.json", [1; 4])]
    {
        write(
            &folder.path().join(name),
            &json!({"metadata": {"gap_seconds": 3600}, "data": data}).to_string(),
        )
        .unwrap();
    }
    folder
}

fn replayed(folder: &TempDir, options: &[&str]) -> Result<String> {
    let fixed = ["replay", folder.path().to_str().unwrap(), "--on-demand-price", "2", "--spot-ratio", "0.25"];
    report(&Command::try_parse_from(fixed.iter().chain(options))?.args)
}

#[test]
fn the_path_the_scores_and_the_plot_tell_one_story() {
    let (folder, output) = (market(), TempDir::new().unwrap());
    let [path, plot] = ["path.json", "plot.svg"].map(|name| output.path().join(name).display().to_string());
    let report =
        replayed(&folder, &["--zones", "east*", "--json", "--path", &path, "--plot", &plot]).unwrap();

    assert_eq!(fs::read_to_string(path).unwrap().trim(), r#"["east-a","east-a","east-<b>","on-demand"]"#);
    let policy = &serde_json::from_str::<Value>(&report).unwrap()["policies"][0];
    assert_eq!(
        [&policy["name"], &policy["bill"], &policy["moves"]],
        [&json!("spotkeeper"), &json!(3.5), &json!(2)]
    );
    let plot = fs::read_to_string(plot).unwrap();
    assert!(
        plot.contains("east-&lt;b&gt;") && plot.contains(r##"d="M905.0 135H1170.0" stroke="#0b5cad""##),
        "{plot}"
    );
}

#[test]
fn moves_cost_what_a_nodes_do_unless_they_are_given() {
    let minutes = |options: &[&str]| {
        let report = replayed(&market(), &[options, &["--json"]].concat()).unwrap();
        let report: Value = serde_json::from_str(&report).unwrap();
        ["move_minutes", "cross_zone_minutes"].map(|name| report[name].as_f64().unwrap())
    };
    assert_eq!(minutes(&[]), [2.0, 10.0]);
    assert_eq!(minutes(&["--move-minutes", "5"]), [5.0, 5.0]);
    assert_eq!(minutes(&["--cross-zone-minutes", "30"]), [2.0, 30.0]);
}

#[test]
fn zones_are_chosen_by_file_name_or_by_zone() {
    for pattern in ["west*", "west-a", "WEST-A", "west-a_t", "west-a_t.json", "west-a, west*"] {
        let table = replayed(&market(), &["--zones", pattern]).unwrap();
        assert!(table.starts_with("west-a: "), "{pattern}: {table}");
    }
}

#[test]
fn a_byte_order_mark_changes_nothing() {
    let folder = market();
    let (clean, file) = (replayed(&folder, &[]).unwrap(), folder.path().join("west-a_t.json"));
    fs::write(&file, format!("\u{feff}{}", fs::read_to_string(&file).unwrap())).unwrap();
    assert_eq!(replayed(&folder, &[]).unwrap(), clean);
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let folder = market();
    fs::write(folder.path().join("north-a_t.json"), "{\"metadata\":").unwrap();
    for (options, cause) in [
        (["--zones", "south*"], "matches nothing"),
        (["--zones", "north*"], "north-a_t.json: not a trace"),
        (["--move-minutes", "-1"], "from 0 to 1440"),
        (["--cross-zone-minutes", "1"], "less than the 2 of a move within a zone"),
        (["--downtime-weight", "NaN"], "expected a number"),
    ] {
        let message = replayed(&folder, &options).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_groups_path_has_a_count_for_each_place_and_its_report_has_seven_rules() {
    let (folder, output) = (market(), TempDir::new().unwrap());
    let [path, plot] = ["path.json", "plot.svg"].map(|name| output.path().join(name).display().to_string());
    let options = ["--zones", "east*", "--members", "4", "--json", "--path", &path, "--plot", &plot];
    let report: Value = serde_json::from_str(&replayed(&folder, &options).unwrap()).unwrap();

    let path: Value = serde_json::from_str(&fs::read_to_string(path).unwrap()).unwrap();
    assert_eq!([&path[0], &path[3]], [&json!({"east-a": 1, "on-demand": 3}), &json!({"on-demand": 4})]);
    let policies = report["policies"].as_array().unwrap();
    assert_eq!((policies.len(), &policies[0]["name"]), (8, &json!("spotkeeper")));
    assert_eq!([&policies[7]["name"], &policies[7]["j"]], [&json!("all On-Demand"), &json!(1.0)]);
    assert!(fs::read_to_string(plot).unwrap().contains("east-&lt;b&gt;"));
    for options in [["--members", "0"].as_slice(), &["--members", "2", "--cross-zone-minutes", "9"]] {
        assert!(replayed(&folder, options).unwrap_err().to_string().contains("--members"));
    }
}
