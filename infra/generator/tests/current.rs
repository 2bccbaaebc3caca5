use std::path::PathBuf;
use std::{env, fs};

use spotkeeper_generator::{files, reference};

/// Everything after this line of the reference is generated.
const MARK: &str = "<!-- The tables below are generated from shared/core/src/spec. -->\n";

fn in_repository(file: &str) -> PathBuf {
    PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").expect("cargo runs the test")).join("../..").join(file)
}

#[test]
fn every_generated_file_is_current() {
    let page = fs::read_to_string(in_repository("docs/properties.md")).unwrap();
    let (introduction, _) = page.split_once(MARK).unwrap();
    let page = ("docs/properties.md".into(), format!("{introduction}{MARK}\n{}", reference()));
    for (file, expected) in files().into_iter().chain([page]) {
        let path = in_repository(&file);
        if env::var_os("REGENERATE").is_some() {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, &expected).unwrap();
        }
        let is_current = fs::read_to_string(path).is_ok_and(|found| found == expected);
        assert!(is_current, "{file} is out of date. Run: make generate");
    }
}

#[test]
fn both_manifests_of_the_cdk_package_have_the_releases_version_and_the_same_needs() {
    let read =
        |file| serde_json::from_slice::<serde_json::Value>(&fs::read(in_repository(file)).unwrap()).unwrap();
    let [for_git, own] = ["package.json", "infra/cdk/package.json"].map(read);
    assert_eq!(own["version"], env!("CARGO_PKG_VERSION"));
    for field in ["name", "version", "engines", "peerDependencies"] {
        assert_eq!(for_git[field], own[field], "{field}");
    }
}
