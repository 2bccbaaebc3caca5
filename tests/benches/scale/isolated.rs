//! Measures one invocation apart from the simulator: a child process runs it again on the recorded replies.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::time::Instant;

use aws_smithy_async::time::StaticTimeSource;
use aws_smithy_runtime_api::client::http::{HttpConnector, HttpConnectorFuture, SharedHttpConnector};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use spotkeeper_functions::invoke;
use spotkeeper_tests::{Call, Function, Invocation, World, action_of, environment_over};
use tempfile::TempDir;

/// Names the folder of the recording, in the child.
const RECORDING: &str = "SCALE_RECORDING";

#[derive(Serialize, Deserialize)]
pub struct Footprint {
    pub seconds: f64,
    /// Of the whole process.
    pub peak_mib: f64,
}

pub fn first_invocation(world: &World, wanted: impl Fn(&Invocation) -> bool) -> (Invocation, Vec<Call>) {
    let (index, invocation) =
        world.invocations().into_iter().enumerate().find(|(_, it)| wanted(it)).expect("it ran");
    (invocation, world.calls_where(|call| call.invocation == index))
}

/// An invocation and its replies, on disk.
pub struct Recording(TempDir);

impl Recording {
    pub fn of(invocation: &Invocation, calls: &[Call]) -> Self {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let mut turns = Turns::default();
        for call in calls {
            let reply = call.reply.as_deref().unwrap_or_default();
            fs::write(folder.path().join(turns.next(&call.action)), reply).expect("space");
        }
        let about = json!([invocation.function == Function::Poll, invocation.started, invocation.event]);
        fs::write(folder.path().join("invocation"), about.to_string()).expect("space");
        Self(folder)
    }

    pub fn replay(&self) -> Footprint {
        let child = Command::new(std::env::current_exe().expect("a path"))
            .env(RECORDING, self.0.path())
            .output()
            .expect("it starts");
        assert!(child.status.success(), "{}", String::from_utf8_lossy(&child.stderr));
        serde_json::from_slice(&child.stdout).expect("a footprint")
    }
}

/// Does the child's work if this process is one.
pub fn serve_if_child() -> bool {
    let Some(folder) = std::env::var_os(RECORDING).map(PathBuf::from) else { return false };
    let (is_poll, time, event): (bool, DateTime<Utc>, Value) =
        serde_json::from_str(&read(&folder.join("invocation"))).expect("JSON");
    let replies = SharedHttpConnector::new(Replies { folder, turns: Mutex::default() });
    let environment = environment_over(replies, StaticTimeSource::new(time.into()));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().expect("a runtime");

    let start = Instant::now();
    let function = if is_poll { Function::Poll } else { Function::Events };
    runtime.block_on(invoke(function, &environment, event)).expect("it succeeds again");
    println!("{}", json!(Footprint { seconds: start.elapsed().as_secs_f64(), peak_mib: peak_mib() }));
    true
}

/// `getrusage` would not do: its figure includes the parent's, from before the `exec`.
fn peak_mib() -> f64 {
    let status = read(Path::new("/proc/self/status"));
    let kib = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse::<f64>().ok());
    kib.expect("Linux reports the peak") / 1024.0
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// Names the file of each reply after its action, and its turn among the calls of that action.
#[derive(Debug, Default)]
struct Turns(BTreeMap<String, usize>);

impl Turns {
    fn next(&mut self, action: &str) -> String {
        format!("{action}-{}", self.0.entry(action.to_owned()).and_modify(|turn| *turn += 1).or_default())
    }
}

#[derive(Debug)]
struct Replies {
    folder: PathBuf,
    turns: Mutex<Turns>,
}

impl HttpConnector for Replies {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let file = self.turns.lock().expect("one thread").next(&action_of(&request));
        let response =
            HttpResponse::new(200.try_into().expect("a status"), read(&self.folder.join(file)).into());
        HttpConnectorFuture::ready(Ok(response))
    }
}
