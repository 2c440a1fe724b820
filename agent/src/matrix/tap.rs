//! Reads the Test Anything Protocol.

use std::collections::BTreeSet;

use samebits_model::matrix::Suite;

use super::suite::{Gatherer, Status};

/// How much of the diagnostics under a failed test is kept.
const MOST_SAID: usize = 1000;

/// Several streams may follow one another, each with its plan. A subtest counts through its parent's line.
pub fn read(text: &str) -> Suite {
    let mut gatherer = Gatherer::default();
    let (mut planned, mut count) = (None, 0_u64);
    let (mut stream_length, mut numbers) = (None, Vec::new());
    let mut lines = text.trim_start_matches('\u{feff}').lines().peekable();
    while let Some(line) = lines.next() {
        if let Some(plan) = line.strip_prefix("1..").and_then(|rest| rest.split([' ', '#']).next()?.parse().ok()) {
            planned = Some(planned.unwrap_or(0_u64).saturating_add(plan));
            stream_length = Some(plan);
        } else if line.starts_with("Bail out!") {
            gatherer.break_off(line.to_owned());
        } else if let Some((passed, rest)) = verdict(line) {
            count += 1;
            let number = rest.split([' ', '\t', '#']).next().and_then(|word| word.parse().ok());
            numbers.push(number.unwrap_or(numbers.len() as u64 + 1));
            let (name, comment) = describe(rest);
            let directive =
                |word: &str| comment.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
            let status = if directive("todo") || (passed && directive("skip")) {
                Status::Skipped
            } else if passed {
                Status::Passed
            } else {
                let mut said = comment.to_owned();
                while let Some(more) = lines.next_if(|line| line.starts_with(['#', ' ']) && said.len() < MOST_SAID) {
                    let more = more.trim_start_matches('#').trim();
                    if !["---", "..."].contains(&more) {
                        said.extend(["\n", more]);
                    }
                }
                Status::Failed(said)
            };
            gatherer.add(&if name.is_empty() { format!("test {count}") } else { name }, status);
        }
        // Tests may finish in any order, but a stream of N tests has each number from 1 to N once.
        if let Some(length) = stream_length.take_if(|length| *length == numbers.len() as u64) {
            let reported: BTreeSet<u64> = numbers.drain(..).collect();
            if let Some(missing) = (1..=length).find(|number| !reported.contains(number)) {
                gatherer.break_off(format!("it never reported test {missing} of {length}"));
            }
        }
    }
    match planned {
        None if count == 0 => gatherer.break_off("it printed no TAP".to_owned()),
        None => gatherer.break_off(format!("it reported {count} tests, but no plan such as 1..{count}")),
        Some(planned) if planned != count => gatherer.break_off(format!("it reported {count} of {planned} tests")),
        Some(_) => {}
    }
    gatherer.finish()
}

/// Whether a test's line says `ok`, and what follows.
fn verdict(line: &str) -> Option<(bool, &str)> {
    let failed = line.strip_prefix("not ");
    let rest = failed.unwrap_or(line).strip_prefix("ok")?;
    (rest.is_empty() || rest.starts_with([' ', '\t'])).then_some((failed.is_none(), rest.trim()))
}

/// The name and the comment in `3 - name # comment`.
fn describe(text: &str) -> (String, &str) {
    let starts_comment = |&(at, _): &(usize, &str)| at == 0 || text[..at].ends_with([' ', '\t']);
    let (name, comment) = text.split_at(text.match_indices('#').find(starts_comment).map_or(text.len(), |(at, _)| at));
    let (first, rest) = name.split_once([' ', '\t']).unwrap_or((name, ""));
    let name = if first.parse::<u64>().is_ok() { rest.trim() } else { name.trim() };
    (name.strip_prefix("- ").unwrap_or(name).replace("\\#", "#"), comment.trim_start_matches('#').trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_test_is_judged_by_itself() {
        let suite = read(
            "TAP version 14\r\n1..7\r\nok 1 - add\nnot ok 2 - mul # signal 4 (Illegal instruction)\n\
             ok 3 - gpu # SKIP none\nnot ok 4 - later # TODO\n    not ok 1 - inner\nnot ok 5 - add\n# got 3\n\
             not ok\nokay then\nok 7 issue \\# skip\n",
        );
        assert_eq!(suite.failed.keys().collect::<Vec<_>>(), ["add (2)", "mul", "test 6"]);
        assert_eq!(suite.failed["mul"].signal, Some(4));
        assert_eq!(suite.failed["add (2)"].message, "got 3");
        assert_eq!((suite.passed, suite.skipped.len(), suite.broken), (2, 2, None));
    }

    #[test]
    fn results_that_stop_short_are_no_pass() {
        for text in [
            "",
            "ok 1\n",
            "1..2\nok 1\n",
            "1..2\nok 1\nok 1\n",
            "ok 1\nok 3\n1..2\n",
            "1..1\nok 1\nBail out! no device\n",
        ] {
            assert!(read(text).broken.is_some(), "{text:?}");
        }
        assert_eq!(read("ok 1\n1..1\n1..1\nok 1\n").broken, None);
    }
}
