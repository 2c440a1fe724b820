//! A coordinator in a folder of its own, and the ways to act on it: as a person, with real agents, or with puppets.

mod mirror;
mod namespace;
mod process;
mod puppet;
mod receiver;
pub mod script;
pub mod upgrade;

use std::future::Future;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{fs, thread};

pub use mirror::Mirror;
pub use namespace::Namespace;
pub use process::{Process, installed, program};
pub use puppet::{Crew, Puppet};
pub use receiver::Receiver;
use samebits_model::Digest;
use samebits_model::farm::{Package, StudyId};
use samebits_model::report::Report;
use samebits_model::study::Study;
use samebits_proto::{Client, Token, from_json, random, to_json, transfer, v1};
pub use script::{platform, scripted, study};
use serde_json::Value;
use tempfile::TempDir;
use tonic::Status;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(240);

pub static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());

pub fn block<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(async { tokio::time::timeout(PATIENCE, future).await.expect("a call never came back") })
}

pub fn http_client() -> reqwest::Client {
    samebits_proto::install_crypto();
    let builder = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    builder.redirect(reqwest::redirect::Policy::none()).build().unwrap()
}

pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "waited in vain for {what}");
        thread::sleep((started.elapsed() / 10).clamp(Duration::from_millis(10), Duration::from_millis(500)));
    }
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// A loopback address of the test's own, so that no other socket takes a port while its owner restarts.
pub fn private_loopback() -> String {
    let [a, b, c] = random();
    format!("127.{}.{b}.{}:0", a | 1, c % 250 + 1)
}

/// Such an address with a port, for a server that cannot be asked to choose one.
pub fn free_address() -> String {
    std::net::TcpListener::bind(private_loopback()).unwrap().local_addr().unwrap().to_string()
}

/// Bytes that do not compress, and that follow from `seed`.
pub fn noise(seed: &str, size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    blake3::Hasher::new().update(seed.as_bytes()).finalize_xof().fill(&mut bytes);
    bytes
}

pub struct Farm {
    coordinator: Option<Process>,
    pub listen: String,
    pub url: String,
    /// The command that the coordinator runs under, if any.
    pub wrapper: Vec<String>,
    folder: TempDir,
}

impl Farm {
    /// Not yet started.
    pub fn new() -> Self {
        let folder =
            tempfile::Builder::new().prefix("farm-").permissions(PermissionsExt::from_mode(0o755)).tempdir().unwrap();
        let farm =
            Self { coordinator: None, listen: private_loopback(), url: String::new(), wrapper: Vec::new(), folder };
        farm.configure("");
        farm
    }

    pub fn start(config: &str) -> Self {
        let mut farm = Self::new();
        farm.configure(config);
        farm.restart();
        farm
    }

    /// Studies start a tenth of a lease after the first agent joins, so the tests' leases are shorter than usual.
    pub fn configure(&self, config: &str) {
        let lease = if config.contains("lease_seconds") { "" } else { "lease_seconds = 10\n" };
        self.write("config.toml", &format!("{lease}{config}"));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: &str) -> String {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
        self.path(name).display().to_string()
    }

    pub fn coordinator_command(&self) -> Command {
        let mut command = program("samebits-coordinator", &self.wrapper);
        command.args(["--data", "data", "--config", "config.toml", "--listen", &self.listen]).current_dir(&self.folder);
        command
    }

    /// `samebits-coordinator verify` or `restore`.
    pub fn upkeep(&self, arguments: &[&str]) -> Output {
        self.coordinator_command().args(arguments).output().unwrap()
    }

    /// Uploads a blob that a queued study then holds.
    pub fn hold(&self, name: &str, bytes: &[u8]) -> StudyId {
        let mut study = study(name, "stable");
        study.source.tree = Digest::of(bytes);
        block(upload(&self.admin(), study.source.tree, bytes)).unwrap();
        block(submit(&self.admin(), &submission(&study))).unwrap()
    }

    /// The value of a line of `/metrics`.
    pub fn metric(&self, name: &str) -> Option<f64> {
        let line = |line: &str| line.strip_prefix("samebits_")?.strip_prefix(name)?.strip_prefix(' ')?.parse().ok();
        self.get("/metrics").1.lines().find_map(line)
    }

    /// Kills the coordinator, if it runs, and starts it on the same address.
    pub fn restart(&mut self) {
        self.restart_with(&[]);
    }

    pub fn restart_with(&mut self, flags: &[&str]) {
        self.kill();
        let mut process = Process::start(self.coordinator_command().args(flags), self.path("coordinator.log"));
        self.url = process.wait_for_line("listening on ");
        self.listen = self.url.split_once("://").unwrap().1.to_owned();
        self.coordinator = Some(process);
    }

    pub fn kill(&mut self) {
        self.coordinator = None;
    }

    pub fn coordinator(&mut self) -> &mut Process {
        self.coordinator.as_mut().unwrap()
    }

    pub fn token(&self, name: &str) -> Token {
        Token::read(&self.path(&format!("data/{name}.token"))).unwrap()
    }

    pub fn client(&self, token: Option<&Token>) -> Client {
        let _entered = RUNTIME.enter();
        Client::new(&self.url, token).unwrap()
    }

    pub fn admin(&self) -> Client {
        self.client(Some(&self.token("admin")))
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        block(async {
            let client = http_client();
            let response = client.get(format!("{}{path}", self.url)).send().await.unwrap();
            (response.status().as_u16(), response.text().await.unwrap())
        })
    }

    /// `samebits`, with the admin's token.
    pub fn command(&self, wrapper: &[String], arguments: &[&str]) -> Command {
        let mut command = program("samebits", wrapper);
        command.args(arguments).current_dir(&self.folder).env("TMPDIR", self.folder.path());
        command.env("SAMEBITS_COORDINATOR", &self.url).env("SAMEBITS_TOKEN_FILE", self.path("data/admin.token"));
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        self.command(&[], arguments).output().unwrap()
    }

    pub fn json(&self, arguments: &[&str]) -> Value {
        json_of(self.command(&[], arguments).arg("--json"))
    }

    pub fn agent_command(&self, wrapper: &[String], url: &str, name: &str) -> Command {
        let mut command = program("samebits-agent", wrapper);
        command.args(["--coordinator", url, "--name", name, "--token-file"]).arg(self.path("data/agent.token"));
        command.arg("--work").arg(self.path(name));
        command
    }

    /// A real agent, once it has joined.
    pub fn agent(&self, name: &str, flags: &[&str]) -> Process {
        self.launch(name, self.agent_command(&[], &self.url, name).args(flags))
    }

    pub fn launch(&self, name: &str, agent: &mut Command) -> Process {
        let mut process = Process::start(agent, self.path(&format!("{name}.log")));
        process.wait_for_line("joined as ");
        process
    }

    /// A source folder whose recipe runs `script`, and whose artifacts are in `out`.
    pub fn source(&self, name: &str, script: &str) -> String {
        let recipe = format!("name = \"{name}\"\nbuild = \"mkdir out && sh build.sh\"\nartifacts = [\"out/*\"]\n");
        self.write(&format!("sources/{name}/samebits.toml"), &recipe);
        self.write(&format!("sources/{name}/build.sh"), script);
        self.path(&format!("sources/{name}")).display().to_string()
    }

    /// Submits a study for puppets. See [`scripted`] for what `build` means.
    pub fn submit(&self, name: &str, build: &str) -> StudyId {
        block(submit(&self.admin(), &submission(&study(name, build)))).unwrap()
    }

    pub fn detail(&self, id: StudyId, wait_milliseconds: u32) -> v1::StudyDetail {
        block(self.admin().studies().get_study(v1::GetStudyRequest { id, wait_milliseconds })).unwrap().into_inner()
    }

    /// Waits for the study to end.
    pub fn report(&self, id: StudyId) -> Report {
        let detail =
            wait_for("a study to end", || Some(self.detail(id, 1000)).filter(|detail| detail.progress.is_none()));
        from_json(&detail.report_json).unwrap()
    }

    pub fn wait_for_queue(&self) {
        let queue = || block(self.admin().studies().get_queue(v1::QueueRequest { limit: 1 })).unwrap().into_inner();
        wait_until("the queue to be empty", || queue().studies.is_empty());
    }

    pub fn progress(&self, id: StudyId) -> v1::Progress {
        self.detail(id, 0).progress.expect("the study has ended")
    }

    pub fn records(&self, study: StudyId) -> Vec<v1::Record> {
        let client = self.admin();
        block(async {
            let stream = client.studies().list_records(v1::ListRecordsRequest { study }).await.unwrap().into_inner();
            tokio_stream::StreamExt::collect::<Result<_, _>>(stream).await.unwrap()
        })
    }
}

pub fn json_of(command: &mut Command) -> Value {
    let output = command.output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("no JSON: {}", text(&output.stderr)))
}

/// Asserts a command's exit status, and that its standard error has `words`.
#[track_caller]
pub fn assert_fails(output: &Output, status: i32, words: &str) {
    let said = text(&output.stderr);
    assert!(output.status.code() == Some(status) && said.contains(words), "{}: {said}", output.status);
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

pub fn submission(study: &Study) -> v1::Submission {
    let package = Some(Package::manual(&study.recipe.name).into());
    v1::Submission { package, study_json: to_json(study), key: random::<16>().into(), ..Default::default() }
}

/// The source of a study for puppets is the text of its build command.
pub async fn submit(client: &Client, submission: &v1::Submission) -> Result<StudyId, Status> {
    loop {
        match client.studies().submit(submission.clone()).await?.into_inner().study {
            0 => {
                let source = from_json::<Study>(&submission.study_json)?.recipe.build;
                upload(client, Digest::of(source.as_bytes()), source.as_bytes()).await?;
            }
            id => return Ok(id),
        }
    }
}

pub async fn upload(client: &Client, digest: Digest, bytes: &[u8]) -> Result<(), Status> {
    let mut header = Some(v1::BlobHeader { digest: digest.0.into(), size: bytes.len() as u64 });
    let parts: Vec<_> =
        bytes.chunks(1 << 16).map(|data| v1::UploadPart { header: header.take(), data: data.into() }).collect();
    client.blobs().upload(tokio_stream::iter(parts)).await.map(drop)
}

pub fn fetch(client: &Client, study: StudyId, digest: Digest) -> Result<Vec<u8>, transfer::Error> {
    let mut bytes = Vec::new();
    block(transfer::copy(client, study, digest, &mut bytes)).map(|()| bytes)
}

/// Changes one bit in the middle of a file.
pub fn spoil(path: &Path) {
    let mut bytes = fs::read(path).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(path, bytes).unwrap();
}
