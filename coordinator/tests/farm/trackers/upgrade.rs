//! An issue that an earlier release filed is still tracked after an upgrade.

use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use super::sites::{Github, Issue, Site};
use crate::harness::upgrade::unpack_extended_store;
use crate::harness::{Crew, Farm, Mirror, RUNTIME, block, wait_for, wait_until};

/// The keys of tracked issues contain a hash of the tracker's URL, so the mock must be at the fixture's address.
const TRACKER_ADDRESS: &str = "127.83.66.1:24817";

/// Forwards [`TRACKER_ADDRESS`] to the mock until the result is dropped. It waits while another test run has that address.
fn forward_tracker_address(github: &Github) -> JoinSet<()> {
    let listener =
        wait_for(&format!("{TRACKER_ADDRESS} to be free"), || block(TcpListener::bind(TRACKER_ADDRESS)).ok());
    let mock_address = github.server().url.trim_start_matches("http://").to_owned();
    let forward = async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let mut server = TcpStream::connect(&mock_address).await.unwrap();
            tokio::spawn(async move { copy_bidirectional(&mut client, &mut server).await });
        }
    };
    let mut task = JoinSet::new();
    task.spawn_on(forward, RUNTIME.handle());
    task
}

fn start_with_tracker(farm: &mut Farm, github: &Github) -> JoinSet<()> {
    let forwarder = forward_tracker_address(github);
    farm.write("token", github.token());
    farm.configure(&format!(
        "lease_seconds = 3\n[[tracker]]\nkind = 'github'\nurl = 'http://{TRACKER_ADDRESS}/distro/bugs'\n\
         token_file = 'token'\nsettle_seconds = 0\npackages = ['sorted']"
    ));
    farm.restart();
    forwarder
}

#[test]
fn issue_in_format_1_store_is_not_filed_again_and_is_closed_by_a_fix() {
    let github = Github::start();
    // The body has no marker, so only the stored row can link the finding to this issue.
    github.entries.lock().unwrap().push_mut(Default::default()).issue = Issue { open: true, ..Issue::default() };
    let mut farm = unpack_extended_store();
    let _forwarder = start_with_tracker(&mut farm, &github);

    let issues = farm.json(&["trackers"])[0]["issues"].take();
    assert_eq!(issues.as_array().unwrap().len(), 1, "{issues}");
    assert_eq!(issues[0]["url"], format!("http://{TRACKER_ADDRESS}/distro/bugs/issues/1"));
    assert_eq!(issues[0]["state"], "open");
    assert!(issues[0]["next"].is_null(), "no tracker update must be due: {issues}");

    let _crew = Crew::of(&farm, 1);
    Mirror(&farm).sync(&["sorted=2"], &[]);
    wait_until("the issue to be closed", || farm.json(&["trackers"])[0]["issues"][0]["state"] == "fixed");
    assert_eq!(super::shapes(&github), [(false, 1)], "expected one closed issue with one comment");
}
