//! The files that stand for volumes.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use spotkeeper_simulator::Volume;
use tempfile::TempDir;

/// What the test adds to a stock root, by path.
const ADDITIONS: [(&str, &str); 5] = [
    ("/usr/local/sbin/agent.py", include_str!("image/agent.py")),
    (
        "/usr/lib/systemd/system/agent.service",
        "[Unit]\nDefaultDependencies=no\nIgnoreOnIsolate=yes\nBefore=cloud-init-local.service\n\
         [Service]\nType=notify\nTimeoutStartSec=infinity\nExecStart=/usr/bin/python3 /usr/local/sbin/agent.py\n",
    ),
    (
        "/etc/cloud/cloud.cfg.d/50-test.cfg",
        "datasource_list: [Ec2]\ndatasource: {Ec2: {metadata_urls: ['http://127.0.0.1:8169'], strict_id: false}}\n\
         manage_etc_hosts: true\nssh_genkeytypes: [ed25519]\nlocale: false\n",
    ),
    ("/etc/cloud/ds-identify.cfg", "policy: enabled\n"),
    // A virtio disk has no NVMe serial number, and gets the name that Xen would give it.
    (
        "/etc/udev/rules.d/99-xen.rules",
        "KERNEL==\"vd?\", ATTR{serial}==\"xvd*\", SYMLINK+=\"$attr{serial}\"\n",
    ),
];

pub fn image_folder() -> PathBuf {
    std::env::var_os("GUEST_IMAGE").expect("`make test-guest` sets GUEST_IMAGE").into()
}

pub struct Volumes(TempDir);

impl Volumes {
    pub fn new() -> Self {
        Self(tempfile::tempdir().expect("a temporary folder"))
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    /// A volume and its copies share one sparse file, since only one of them is in use at a time.
    pub fn file(&self, volume: &Volume) -> PathBuf {
        let path = self.folder().join(format!("{:?}", volume.contents.lineage.expect("a lineage")));
        let is_new = !path.exists();
        if is_new && volume.contents.system.is_some() {
            self.make_root(&path);
        }
        let file = File::options().create(true).append(true).open(&path).expect("a file");
        file.set_len(u64::from(volume.shape.size_gib) << 30).expect("space");
        path
    }

    fn make_root(&self, path: &Path) {
        run(Command::new("cp").arg("--sparse=always").arg(image_folder().join("root.img")).arg(path));
        for (target, text) in ADDITIONS {
            let source = self.folder().join("addition");
            fs::write(&source, text).expect("space");
            let write = format!("write {} {target}", source.display());
            run(Command::new("/usr/sbin/debugfs").args(["-w", "-R", &write]).arg(path));
        }
    }
}

#[track_caller]
pub fn run(command: &mut Command) {
    let output = command.output().expect("the program starts");
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}
