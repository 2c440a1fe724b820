//! How often each hash was seen.

use super::{Finding, Report, Variant};
use crate::text::count;

const WIDTH: u32 = 20;
const MOST_HISTOGRAMS: usize = 3;

/// A bar for each of the commonest `rows` variants, which come first.
pub fn lines(variants: &[Variant], rows: usize) -> Vec<String> {
    let most = variants.first().map_or(1, |variant| variant.count).max(WIDTH);
    let width = variants.first().map_or(0, |variant| variant.count.min(WIDTH)) as usize;
    let row = |variant: &Variant| {
        let hash = variant.blake3.map_or("not made".to_owned(), |hash| hash.short());
        let mode = variant.executable.map_or("", |is_set| if is_set { "  executable" } else { "  not executable" });
        format!(
            "{hash:12} {:width$} {}{mode}",
            "#".repeat((variant.count * WIDTH).div_ceil(most) as usize),
            variant.count
        )
    };
    let mut lines: Vec<String> = variants.iter().take(rows).map(row).collect();
    if let (Some(last), Some(rest @ [_, ..])) = (lines.last_mut(), variants.get(rows..)) {
        *last += &format!("  (and {})", count(rest.len(), "other"));
    }
    lines
}

/// The bars of the first few artifacts that show a finding.
pub fn of_finding(report: &Report, finding: &Finding) -> Vec<String> {
    let artifacts = report.histograms(finding);
    let rows = if artifacts.len() == 1 { 4 } else { 2 };
    let mut lines = Vec::new();
    for artifact in artifacts.iter().take(MOST_HISTOGRAMS) {
        let mut own = self::lines(&artifact.variants, rows);
        if artifacts.len() > 1 {
            own[0] += &format!("  {}", artifact.path);
        }
        lines.extend(own);
    }
    lines
}
