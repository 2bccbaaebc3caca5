//! The line that `mounts.sh` prints on the console.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::clip;
use crate::ids::VolumeId;

const MOST_MOUNTS: usize = 16;
const FAILURE_LIMIT: usize = 400;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MountReport {
    pub mounted: BTreeSet<VolumeId>,
    /// The guest's own words.
    pub failure: Option<String>,
}

impl MountReport {
    /// The last whole report. The console is shared, so other output can cut a line short.
    pub fn latest_in(console: &str) -> Option<Self> {
        console.lines().rev().find_map(|line| {
            let (_, report) =
                line.trim_end().strip_suffix(" .")?.split_once("spotkeeper-mounts: mounted=")?;
            let (mounted, failure) = report.split_once(" failure=")?;
            let ids = mounted.split(',').filter(|id| !id.is_empty());
            let is_id = |id: &str| id.len() <= 21 && id.starts_with("vol-");
            let mounted =
                ids.take(MOST_MOUNTS).map(|id| is_id(id).then(|| id.into())).collect::<Option<_>>()?;
            let failure = clip(&failure.replace(char::is_control, ""), FAILURE_LIMIT);
            Some(Self { mounted, failure: Some(failure).filter(|text| !text.is_empty()) })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_whole_line_counts() {
        let console = "spotkeeper-mounts: mounted= failure= .\r\n\
            host login: spotkeeper-mounts: mounted=vol-1,vol-2 failure=/a\u{1b} cannot grow .\r\n\
            spotkeeper-mounts: mounted=vol-1[ 9.1] nvme: timeout failure= .\r\n\
            spotkeeper-mounts: mounted=vol-1 fail";
        let mounted = ["vol-1", "vol-2"].map(VolumeId::from).into();
        let expected = MountReport { mounted, failure: Some("/a cannot grow".into()) };
        assert_eq!(MountReport::latest_in(console), Some(expected));
        assert_eq!(MountReport::latest_in("[ 0.0] Linux version 6.1\n"), None);
    }
}
