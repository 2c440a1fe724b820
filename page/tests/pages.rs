//! The parts of a report that no quick build gives.

use std::collections::BTreeMap;

use samebits_model::difference::{Comparison, Difference};
use samebits_model::matrix::{Cell, CellReport, CellState};
use samebits_model::report::{Artifact, Published, PublishedState, Report, Variant};
use samebits_page::{junit, single_file};

fn page(report: &Report) -> String {
    single_file(report, &BTreeMap::new())
}

fn artifact(path: &str, stable: bool, count: u32) -> Artifact {
    let variants = vec![Variant { blake3: None, executable: None, count }];
    Artifact { path: path.to_owned(), cell: Cell::default(), stable, variants, depends_on: Vec::new() }
}

#[test]
fn a_published_file_shows_how_it_differs_as_text() {
    let difference = Difference { values: [vec!["<s>ours".to_owned()], Vec::new()], ..Difference::default() };
    let published = Published {
        name: "<s>\u{202e}bed.a".to_owned(),
        state: PublishedState::Different,
        diff: Some(Comparison { differences: vec![difference], ..Comparison::default() }),
        ..Published::default()
    };
    let root = [("<s>gcc".to_owned(), "12".to_owned())].into();
    let page = page(&Report { published: vec![published], root, ..Report::default() });
    for text in [r"&lt;s&gt;\u{202e}bed.a", "<del>&lt;s&gt;ours</del>", "doubtful\">different", "&lt;s&gt;gcc 12"] {
        assert!(page.contains(text), "{text}");
    }
    assert!(!page.contains("<s>"));
}

#[test]
fn an_unstable_artifact_is_listed_however_many_are_stable() {
    let mut artifacts: Vec<_> = (0..5000).map(|number| artifact(&format!("stable-{number}"), true, 2)).collect();
    artifacts.push(artifact("the-last", false, 2));
    let page = page(&Report { artifacts, ..Report::default() });
    assert!(page.contains("the-last") && page.contains("And 4901 more") && page.len() < 100_000);
}

#[test]
fn what_was_not_compared_does_not_pass() {
    let levels = Cell([("cpu".to_owned(), "rare".to_owned())].into());
    let cell = CellReport { levels, state: CellState::Untested, ..CellReport::default() };
    let report = Report { cells: vec![cell], artifacts: vec![artifact("once", true, 1)], ..Report::default() };
    assert!(junit(&report).contains(r#"tests="3" failures="0" errors="2" skipped="1""#));
    let page = page(&report);
    assert!(page.contains("built once") && page.contains("untested") && !page.contains("tag good"));
}
