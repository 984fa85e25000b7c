//! The real program.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, ExitStatus, Stdio};

use super::Client;

pub fn sumfac(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sumfac"));
    command.args(arguments);
    command
}

/// Whether the command succeeded, and its standard output and error.
pub fn run(command: &mut Command) -> (bool, String, String) {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.success(), text(output.stdout), text(output.stderr))
}

/// `sumfac serve` on free ports, killed when dropped.
pub struct Served {
    child: Child,
    log: tempfile::NamedTempFile,
    pub address: String,
    pub admin_address: String,
}

impl Served {
    pub fn start(flags: &[&str]) -> Self {
        Self::start_with(|command| _ = command.args(flags))
    }

    pub fn start_with(configure: impl FnOnce(&mut Command)) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        let mut command = sumfac(&[
            "serve",
            "--json",
            "--listen",
            "127.0.0.1:0",
            "--admin-listen",
            "127.0.0.1:0",
        ]);
        configure(&mut command);
        let mut child =
            command.stdout(Stdio::piped()).stderr(log.reopen().unwrap()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let ports: serde_json::Value = serde_json::from_str(&line).unwrap();
        let [address, admin_address] =
            ["address", "admin_address"].map(|key| ports[key].as_str().expect(&line).to_owned());
        Self { child, log, address, admin_address }
    }

    pub async fn client(&self) -> Client {
        Client::connect(&self.address, Default::default()).await.unwrap()
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap()
    }

    pub fn terminate(&self) {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -TERM {}", self.child.id())])
                .status()
                .unwrap()
                .success()
        );
    }

    pub async fn exit_status(&mut self) -> ExitStatus {
        super::eventually("the server exited", async || self.child.try_wait().unwrap().is_some())
            .await;
        self.child.wait().unwrap()
    }

    /// The open file handles.
    pub fn handles(&self) -> usize {
        std::fs::read_dir(format!("/proc/{}/fd", self.child.id())).unwrap().count()
    }

    pub fn resident_bytes(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let kibibytes = status.split("VmRSS:").nth(1).unwrap().split_whitespace().next().unwrap();
        1024 * kibibytes.parse::<u64>().unwrap()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
