//! The two ways to install the Terraform modules and the CDK package, and the manual's examples.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tokio::process::Command;
use tokio::sync::OnceCell;

use super::{new_folder, output_of, repository};

/// A folder with `terraform` and `cdk`, as the release's archive has them.
pub async fn unpacked_front_ends() -> Result<&'static Path> {
    static FOLDER: OnceCell<PathBuf> = OnceCell::const_new();
    let pack = async || {
        let folder = new_folder()?.path().canonicalize()?;
        let into = format!("INTO={}", folder.display());
        output_of(Command::new("make").args(["front-ends", &into]).current_dir(repository()?)).await?;
        anyhow::Ok(folder)
    };
    Ok(FOLDER.get_or_try_init(pack).await?)
}

/// The URL of a repository whose `main` has the front ends' sources as they are now, committed or not.
pub async fn git_repository() -> Result<String> {
    let (folder, sources) = (new_folder()?.path().canonicalize()?, repository()?);
    let identity =
        ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
    let work_tree = format!("--work-tree={}", sources.display());
    for step in [
        &["init", "--initial-branch=main"][..],
        &[&work_tree, "add", "infra/terraform", "infra/cdk", "package.json"],
        &["commit", "--message=Sources"],
    ] {
        output_of(Command::new("git").args(identity).args(step).current_dir(&folder)).await?;
    }
    Ok(format!("file://{}", folder.display()))
}

/// The first block of code in this language on a page of the manual that has these words in it.
pub fn page_block(page: &str, language: &str, words: &str) -> Result<String> {
    let text = fs::read_to_string(repository()?.join(page))?;
    let opening = format!("```{language}\n");
    let mut blocks = text.split(&opening).skip(1).filter_map(|rest| rest.split("```").next());
    blocks.find(|block| block.contains(words)).map(String::from).with_context(|| format!("{words} in {page}"))
}
