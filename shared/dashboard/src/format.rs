//! Figures, as the widgets write them.

use itertools::Itertools;
use maud::{Markup, html};
use spotkeeper_core::ids::Kind;

pub(crate) fn count(number: usize) -> String {
    let digits = number.to_string().chars().collect_vec();
    digits.rchunks(3).rev().map(String::from_iter).join(",")
}

pub(crate) fn dollars(amount: f64) -> String {
    let (sign, size) = (if amount <= -0.000_05 { "−" } else { "" }, amount.abs());
    let cents = (size * 100.0).round() as usize;
    match size {
        0.000_05..0.1 => format!("{sign}${size:.4}"),
        _ => format!("{sign}${}.{:02}", count(cents / 100), cents % 100),
    }
}

pub(crate) fn duration(seconds: i64) -> String {
    match seconds {
        ..120 => format!("{seconds} s"),
        120..600 => format!("{} min {} s", seconds / 60, seconds % 60),
        600..7200 => format!("{} min", seconds / 60),
        7200..172_800 => format!("{:.1} h", seconds as f64 / 3600.0),
        _ => format!("{} days", seconds / 86_400),
    }
}

/// Rounded down, so that 100% means all.
pub(crate) fn share(part: f64, whole: f64) -> String {
    if whole > 0.0 { format!("{}%", (1000.0 * (part / whole) + 1e-9).floor() / 10.0) } else { "–".into() }
}

/// For SVG, which then scales with the widget.
pub(crate) fn percent(share: f64) -> String {
    format!("{:.2}%", share * 100.0)
}

pub(crate) fn kind(kind: Kind) -> &'static str {
    match kind {
        Kind::SpotRequest => "Request",
        Kind::StatefulNode => "Node",
        Kind::SpotGroup => "Group",
        Kind::VolumeAttachment => "Attachment",
    }
}

/// A heading that starts with `>` is over figures, which are aligned to the right.
pub(crate) fn table(label: &str, headings: &[&str], rows: Markup) -> Markup {
    html! {
        table aria-label=(label) {
            thead { tr { @for it in headings { th.sk-figure[it.starts_with('>')] scope="col" { (it.trim_start_matches('>')) } } } }
            tbody { (rows) }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_whole_is_a_hundred_per_cent() {
        let shown = [(9999.0, 10_000.0), (0.3, 0.3), (0.29, 1.0), (0.0, 0.0)]
            .map(|(part, whole)| super::share(part, whole));
        assert_eq!(shown, ["99.9%", "100%", "29%", "–"]);
    }

    #[test]
    fn dollars_keep_small_amounts_and_group_large_ones() {
        let shown = [0.0, -0.0, 0.0336, 999.999, -1_234_567.891].map(super::dollars);
        assert_eq!(shown, ["$0.00", "$0.00", "$0.0336", "$1,000.00", "−$1,234,567.89"]);
    }
}
