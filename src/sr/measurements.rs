//! TID 1500, Measurement Report: one TID 1501 group for each label and each lung.

use dicom_dictionary_std::tags;
use uuid::Uuid;

use super::codes::{self, Code, LabelCodes};
use super::content::{self, Item};
use super::data_set::DataSet;
use super::header::{PRODUCT, VERSION, long_string};
use super::{Document, Error, uid};
use crate::lungs::Measurements;
use crate::model::ModelId;
use crate::report::{Finding, TITLE};

pub(super) fn modules(document: &Document) -> Result<DataSet, Error> {
    let (report, id) = (&document.draft.report, document.stamp.id);
    let findings =
        report.findings.iter().map(|finding| finding_group(id, finding, report.model.as_ref()));
    let measurements = Item::container(codes::IMAGING_MEASUREMENTS)
        .modified_by(algorithm(PRODUCT, VERSION))
        .contains(findings)
        .contains(lung_groups(id, &report.measurements));

    // What no code can say: that this is a draft, and what it leaves out and why.
    let narrative = document.narrative(|_| false);
    let reason = narrative.impression.into_iter().filter(|_| report.not_assessed.is_some());
    let comments = [TITLE.to_owned()].into_iter().chain(narrative.procedure).chain(reason);
    let comments = Item::container(codes::QUALITATIVE_EVALUATIONS)
        .contains(comments.map(|comment| Item::text(codes::COMMENT, comment)));

    let root = Item::template("1500", codes::MEASUREMENT_REPORT)
        .in_english()
        .observed_by_device()
        // CID 100 has no code for the chest.
        .modified_by([Item::code(codes::PROCEDURE_REPORTED, codes::CT)])
        .contains([measurements, comments]);
    let scheme = DataSet::new()
        .with(tags::CODING_SCHEME_DESIGNATOR, codes::PRIVATE_SCHEME)
        .with(tags::CODING_SCHEME_NAME, "ctscribe's labels and measurements")
        .with(tags::CODING_SCHEME_RESPONSIBLE_ORGANIZATION, PRODUCT);
    Ok(content::modules(document, root)?
        .sequence(tags::CODING_SCHEME_IDENTIFICATION_SEQUENCE, [scheme]))
}

/// TID 4019.
fn algorithm(name: &str, version: &str) -> [Item; 2] {
    [
        Item::text(codes::ALGORITHM_NAME, long_string(name)),
        Item::text(codes::ALGORITHM_VERSION, long_string(version)),
    ]
}

fn group(id: Uuid, identifier: &str) -> Item {
    Item::template("1501", codes::MEASUREMENT_GROUP).in_context([
        Item::text(codes::TRACKING_IDENTIFIER, identifier),
        Item::uid(codes::TRACKING_UID, uid::tracking(id, identifier)),
    ])
}

fn finding_group(id: Uuid, finding: &Finding, model: Option<&ModelId>) -> Item {
    let LabelCodes { private, public, site } = codes::label(finding.label);
    // A negative must not be "Finding = X" with a modifier for absence: readers return X as found.
    let name = if finding.present { codes::FINDING } else { codes::FINDING_ABSENT };
    let score =
        if model.is_some_and(|it| it.calibrated) { codes::PROBABILITY } else { codes::SCORE };
    group(id, finding.label.name())
        .contains([Item::code_with_equivalent(
            name,
            public.unwrap_or(private),
            public.and(Some(private)),
        )])
        .modified_by(site.map(|site| Item::code(codes::FINDING_SITE, site)))
        .modified_by(model.into_iter().flat_map(|model| algorithm(&model.name, &model.version)))
        .contains([Item::number(score, finding.score.into(), 6, codes::NO_UNITS)])
}

fn lung_groups(id: Uuid, lungs: &Measurements) -> [Item; 3] {
    let lung = |identifier, side: Code, volume_ml| {
        let site = Item::code(codes::FINDING_SITE, codes::LUNG)
            .modified_by([Item::code(codes::LATERALITY, side)]);
        let volume = Item::number(codes::VOLUME, volume_ml, 1, codes::MILLILITER)
            .modified_by([Item::code(codes::METHOD, codes::AERATED_VOXELS)]);
        group(id, identifier).modified_by([site]).contains([volume])
    };
    let density = |name, value, decimals, unit| {
        Item::number(name, value, decimals, unit)
            .modified_by([Item::code(codes::METHOD, codes::FILTERED)])
    };
    let densities = [
        density(codes::ATTENUATION, lungs.mean_hu, 1, codes::HOUNSFIELD_UNIT)
            .modified_by([Item::code(codes::DERIVATION, codes::MEAN)]),
        density(codes::PERC_15, lungs.perc15_hu, 1, codes::HOUNSFIELD_UNIT),
        density(codes::LAA_950, lungs.laa950_percent, 2, codes::PERCENT),
    ];
    [
        lung("Both lungs", codes::BILATERAL, lungs.lung_volume_ml).contains(densities),
        lung("Right lung", codes::RIGHT, lungs.right_lung_volume_ml),
        lung("Left lung", codes::LEFT, lungs.left_lung_volume_ml),
    ]
}
