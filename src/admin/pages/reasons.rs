//! What an admin can do about each reason to decline a series.

use crate::outcome::Reason;

pub const ADVICE: [(Reason, &str); 13] = [
    (Reason::AnalysisFailed, "The node's log has the errors. Rerun it once their cause is mended."),
    (Reason::ChestIncomplete, "If the scan has more slices, send them. They reopen the series."),
    (Reason::InconsistentSeries, "Send one reconstruction of one scan, with new UIDs."),
    (Reason::MissingSlices, "Send the series again. The missing images reopen it."),
    (Reason::NoHounsfieldUnits, "Send the scanner's original reconstruction."),
    (Reason::NotAVolume, "This is usual for localizers and dose pages."),
    (Reason::NotAxial, "Send the study's axial series."),
    (Reason::NotChest, "If many come, narrow the routing rule that sends them."),
    (Reason::NotCt, "If many come, narrow the routing rule that sends them."),
    (Reason::NotSelected, "A study gets one report, from its best series."),
    (Reason::SlicesTooThick, "Send a reconstruction with slices of 5 mm or less."),
    (Reason::TooLarge, "Send a reconstruction with fewer or smaller images."),
    (Reason::UnreadableInstance, "Send the series again, uncompressed if it was compressed."),
];

pub fn advice(reason: &str) -> &'static str {
    ADVICE.iter().find(|it| it.0.to_string() == reason).map_or("", |it| it.1)
}
