//! TID 2000, Basic Diagnostic Imaging Report.
//!
//! The numbers are in its text, never in NUM items, so that the one tree is valid in Basic Text SR too.

use super::content::{self, Item};
use super::data_set::DataSet;
use super::{Document, Error, codes};

pub(super) fn modules(document: &Document) -> Result<DataSet, Error> {
    let narrative = document.narrative(|text| document.charset.can_encode(text));
    let sections = narrative.into_sections().into_iter().map(|(heading, lines)| {
        let (section, item) = codes::section(heading);
        Item::container(section).contains(lines.into_iter().map(|line| Item::text(item, line)))
    });
    let root =
        Item::template("2000", codes::CT_CHEST_REPORT).in_english().titled().observed_by_device();
    content::modules(document, root.contains(sections))
}
