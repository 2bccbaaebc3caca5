//! One QEMU process, with no network device. It is reached through its standard streams and a Unix socket.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::volumes::image_folder;

/// Far longer than any step takes, so that a fault ends the test rather than hangs it.
const PATIENCE: Duration = Duration::from_secs(900);
const KERNEL_ARGUMENTS: &str = "root=LABEL=root rw console=ttyS0 quiet mitigations=off systemd.wants=agent.service \
    systemd.default_timeout_start_sec=900 systemd.setenv=AWS_EC2_METADATA_SERVICE_ENDPOINT=http://127.0.0.1:8169";

pub struct Drive {
    /// The volume's.
    pub id: String,
    pub file: PathBuf,
    /// Such as `xvdf`. With none, it is an NVMe drive whose serial number is the id, as on Nitro.
    pub xen_name: Option<String>,
}

impl Drive {
    fn backend(&self) -> String {
        let file = self.file.display();
        format!("file={file},if=none,id=file-{},format=raw,discard=unmap,detect-zeroes=unmap", self.id)
    }

    fn device(&self) -> String {
        let (driver, serial) = match &self.xen_name {
            Some(name) => ("virtio-blk-pci", name.clone()),
            None => ("nvme", self.id.replace('-', "")),
        };
        format!("{driver},id={id},drive=file-{id},serial={serial}", id = self.id)
    }
}

pub struct Qemu {
    process: Child,
    requests: ChildStdin,
    replies: Receiver<String>,
    folder: TempDir,
}

impl Qemu {
    /// Returns once the guest's agent is listening, which is before cloud-init starts.
    pub fn start(drives: &[Drive], parent: &Path) -> Self {
        let (image, folder) = (image_folder(), tempfile::tempdir_in(parent).expect("a folder"));
        let tools = |path: &str| image.join("tools").join(path);
        let libraries = std::env::join_paths(["usr/lib/x86_64-linux-gnu", "lib/x86_64-linux-gnu"].map(tools));
        let mut process = Command::new(tools("usr/bin/qemu-system-x86_64"))
            .env("LD_LIBRARY_PATH", libraries.expect("paths with no colon"))
            .env("QEMU_MODULE_DIR", tools("usr/lib/x86_64-linux-gnu/qemu"))
            .current_dir(&folder)
            .args("-accel tcg -m 768 -nodefaults -nic none -vga none -display none -no-reboot".split(' '))
            .args("-serial file:console -serial stdio -qmp unix:monitor,server=on,wait=off".split(' '))
            .args([Path::new("-L"), &tools("usr/share/qemu"), Path::new("-L"), &tools("usr/share/seabios")])
            .args([Path::new("-kernel"), &image.join("kernel"), Path::new("-initrd"), &image.join("initrd")])
            .args(["-append", KERNEL_ARGUMENTS])
            .args(drives.iter().flat_map(|it| ["-drive".into(), it.backend(), "-device".into(), it.device()]))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("QEMU starts");
        let (requests, output) = process.stdin.take().zip(process.stdout.take()).expect("pipes");
        let (sender, replies) = channel();
        std::thread::spawn(move || {
            BufReader::new(output).lines().map_while(Result::ok).try_for_each(|it| sender.send(it))
        });
        let qemu = Self { process, requests, replies, folder };
        qemu.reply();
        qemu
    }

    pub fn ask(&mut self, request: &Value) -> Value {
        writeln!(self.requests, "{request}").expect("QEMU runs");
        self.reply()
    }

    fn reply(&self) -> Value {
        let line = self.replies.recv_timeout(PATIENCE).expect("the guest's agent answers");
        serde_json::from_str(&line).expect("a line of JSON")
    }

    pub fn console(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.path().join("console")).expect("a console"))
            .into_owned()
    }

    /// Runs a command of QEMU's human monitor.
    pub fn monitor(&self, command: &str) {
        let mut socket = UnixStream::connect(self.folder.path().join("monitor")).expect("the monitor");
        let request = json!({"execute": "human-monitor-command", "arguments": {"command-line": command}});
        writeln!(socket, "{}\n{request}", json!({"execute": "qmp_capabilities"})).expect("the monitor");
        let messages = BufReader::new(socket).lines().map_while(Result::ok);
        let reply = messages.filter(|line| line.starts_with(r#"{"return""#)).nth(1).expect("a reply");
        assert!(!reply.to_lowercase().contains("error"), "{command}: {reply}");
    }

    pub fn plug(&self, drive: &Drive) {
        self.monitor(&format!("drive_add 0 {}", drive.backend()));
        self.monitor(&format!("device_add {}", drive.device()));
    }

    /// Presses the power button, and waits for the guest to switch itself off.
    pub fn shut_down(&mut self) {
        self.monitor("system_powerdown");
        wait("the guest is off", || self.process.try_wait().expect("a status").is_some());
    }

    pub fn cut_power(&mut self) {
        drop(self.process.kill());
        drop(self.process.wait());
    }
}

impl Drop for Qemu {
    fn drop(&mut self) {
        self.cut_power();
        if std::thread::panicking() {
            eprintln!("The guest's console:\n{}", self.console());
        }
    }
}

#[track_caller]
pub fn wait(what: &str, mut is_reached: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !is_reached() {
        assert!(Instant::now() < deadline, "not within {PATIENCE:?}: {what}");
        std::thread::sleep(Duration::from_secs(2));
    }
}
