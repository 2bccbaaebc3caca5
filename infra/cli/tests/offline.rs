//! What the command and the examples do with no AWS at all.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

const NODE: &str = "\
Resources:
  Box:
    Type: Custom::StatefulNode
    Properties:
      ServiceToken: !ImportValue spotkeeper:ServiceToken
      ImageId: !Ref Image
      InstanceTypes: [m5.large]
      SubnetIds: !Split [',', !Ref Subnets]
";

fn examples() -> Result<PathBuf> {
    Ok(PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("../examples"))
}

/// The exit code, and all that was printed.
fn spotkeeper(command: impl FnOnce(&mut Command) -> &mut Command) -> Result<(i32, String)> {
    let output = command(Command::new(env!("CARGO_BIN_EXE_spotkeeper")).env_clear()).output()?;
    Ok((
        output.status.code().context("a signal")?,
        String::from_utf8([output.stdout, output.stderr].concat())?,
    ))
}

fn validate(template: impl AsRef<[u8]>) -> Result<(i32, String)> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("t"), template)?;
    spotkeeper(|command| command.current_dir(&folder).args(["validate", "t"]))
}

#[test]
fn the_examples_validate_with_no_warning() -> Result<()> {
    let files = fs::read_dir(examples()?)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    let summary = format!("0 mistakes in {} spotkeeper resources\n", files.len());
    assert_eq!(spotkeeper(|command| command.arg("validate").args(&files))?, (0, summary));
    Ok(())
}

#[test]
fn every_mistake_is_reported_at_its_line() -> Result<()> {
    let mistakes = "      Strategy:\n        Orientaton: cost\n      Volumes:\n        - Device: /dev/sdf\n          VolumeSize: big\n";
    let (code, said) = validate(format!("{NODE}{mistakes}"))?;
    let lines: Vec<_> = said.lines().collect();
    assert_eq!((code, lines.len()), (1, 3), "{said}");
    assert_eq!(
        lines[0],
        "t:10: error: Box: Strategy.Orientaton: unknown property; did you mean Orientation?"
    );
    assert!(lines[1].starts_with("t:13: error: Box: Volumes[0].VolumeSize:"), "{said}");
    Ok(())
}

#[test]
fn a_yaml_alias_is_checked_as_what_it_stands_for_and_warned_of() -> Result<()> {
    let (code, said) = validate(format!("Metadata: &tags {{team: a}}\n{NODE}      Tags: *tags\n"))?;
    assert_eq!(code, 0, "{said}");
    assert!(said.starts_with("t:10: warning: CloudFormation refuses YAML aliases"), "{said}");
    Ok(())
}

#[test]
fn a_misspelt_type_is_found_under_another_installations_name() -> Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, NODE.replace("StatefulNode", "StatefullNode").replace("spotkeeper:", "staging:"))?;
    let (code, said) =
        spotkeeper(|command| command.args(["validate", "--name", "staging"]).arg(file.path()))?;
    assert!(code == 1 && said.contains(":3: error: Box: Type must be one of"), "{said}");
    Ok(())
}

#[test]
fn a_json_template_saved_on_windows_is_checked_alike() -> Result<()> {
    let template = "\u{feff}{\"Resources\": {\"A\": {\r\n\t\"Type\": \"Custom::SpotRequest\",\r\n\t\"Properties\": {\r\n\
                    \"ServiceToken\": \"arn\", \"ImageId\": {\"Ref\": \"Image\"}, \"InstanceType\": \"m5.large\",\r\n\
                    \"Monitoring\": 7}}}}\r\n";
    let (code, said) = validate(template)?;
    assert_eq!(code, 1);
    assert!(
        said.starts_with("t:5: error: A: Monitoring:")
            && said.ends_with("1 mistake in 1 spotkeeper resource\n"),
        "{said}"
    );
    Ok(())
}

#[test]
fn an_attribute_that_goes_stale_is_a_warning_until_it_is_kept() -> Result<()> {
    for usage in
        ["!GetAtt Box.PrivateIp", "{'Fn::GetAtt': [Box, PrivateIp]}", "!Sub 'http://${Box.PrivateIp}/'"]
    {
        let output = format!("Outputs:\n  Address:\n    Value: {usage}\n");
        let (code, said) = validate(format!("{NODE}{output}"))?;
        assert_eq!(code, 0);
        assert!(said.starts_with("t:11: warning: Box.PrivateIp goes stale"), "{said}");
        assert!(said.contains("SSM parameter ${Box.ParameterPath}/PrivateIp"), "{said}");

        let kept = validate(format!("{NODE}      Persistence: {{PrivateIp: true}}\n{output}"))?;
        assert_eq!(kept, (0, "0 mistakes in 1 spotkeeper resource\n".to_owned()));
    }
    Ok(())
}

#[test]
fn an_unknown_attribute_or_type_and_a_missing_token_are_mistakes() -> Result<()> {
    for (template, expected) in [
        (
            format!("{NODE}Outputs:\n  A: {{Value: !GetAtt Box.Address}}"),
            "t:10: error: Box.Address does not exist",
        ),
        (
            format!("{NODE}      UserData: !Base64 |\n\n        #!/bin/sh\n"),
            "t:9: error: Box: UserData: has spaces",
        ),
        (
            format!("{NODE}      RootVolume: {{VolumeType: st1}}\n"),
            "t:9: error: Box: RootVolume.VolumeType: EC2",
        ),
        (NODE.replace("StatefulNode", "StatefullNode"), "t:3: error: Box: Type must be"),
        (NODE.replace("ServiceToken: !", "# "), "t:4: error: Box: ServiceToken: required"),
    ] {
        let (code, said) = validate(template)?;
        assert!(code == 1 && said.starts_with(expected), "{said}");
    }
    Ok(())
}

#[test]
fn a_file_that_is_no_template_is_refused_with_the_cause() -> Result<()> {
    for (file, cause) in [
        (b"\xff\xfeR\0".to_vec(), "not UTF-8"),
        (b"Resources: [".to_vec(), "line "),
        (b"ImageId: ami-1".to_vec(), "no Resources section"),
        (vec![b'#'; 5 << 20], "larger than 4 MiB"),
    ] {
        let (code, said) = validate(file)?;
        assert!(code == 1 && said.contains(cause), "{said}");
    }
    Ok(())
}

#[test]
fn a_name_that_aws_would_refuse_is_a_usage_error() -> Result<()> {
    let (code, said) = spotkeeper(|command| command.args(["sandbox", "env", "--name", "My Keeper"]))?;
    assert!(code == 2 && said.contains("lower-case letters"), "{said}");
    Ok(())
}

#[test]
fn completions_know_the_subcommands() -> Result<()> {
    let (code, script) = spotkeeper(|command| command.args(["completions", "bash"]))?;
    assert!(code == 0 && script.contains("--from-backup"));
    Ok(())
}
