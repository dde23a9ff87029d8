//! C-FIND and C-MOVE, as a user of the Study Root model with its baseline behaviour (PS3.4 C.4).

use chrono::NaiveDate;
use dicom_core::Tag;
use dicom_dictionary_std::tags;
use dicom_dictionary_std::uids::{
    STUDY_ROOT_QUERY_RETRIEVE_INFORMATION_MODEL_FIND as FIND,
    STUDY_ROOT_QUERY_RETRIEVE_INFORMATION_MODEL_MOVE as MOVE,
};
use itertools::Itertools;

use crate::dimse::{Association, Command, Elements, Error, Link, Operation, Status};
use crate::series::{DataSet, Layout};

/// More than one day of any hospital. A peer that sends more has ignored the query.
const MAX_MATCHES: usize = 50_000;

/// What one C-FIND asks for. A day at a time keeps it under an archive's limit on matches.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Query {
    /// The studies of one day.
    Day(NaiveDate),
    /// The studies of one accession number.
    Accession(String),
}

/// A study that has CT images.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub struct Study {
    pub uid: String,
    pub date: Option<NaiveDate>,
    pub accession: String,
    pub description: String,
    /// Its CT series, each with how many instances it has if the archive says so.
    pub series: Vec<(String, Option<i64>)>,
}

/// The CT studies that match, whose description holds `words`.
pub async fn search(link: &Link, query: &Query, words: &str) -> Result<Vec<Study>, Error> {
    let mut association = link.associate_for(&[FIND]).await?;
    let searching = async {
        let mut studies = studies(&mut association, query).await?;
        studies.retain(|study| study.description.to_lowercase().contains(&words.to_lowercase()));
        for study in &mut studies {
            study.series = series(&mut association, &study.uid).await?;
        }
        studies.retain(|study| !study.series.is_empty());
        Ok(studies)
    };
    let found = searching.await;
    association.end(found).await
}

async fn studies(association: &mut Association, query: &Query) -> Result<Vec<Study>, Error> {
    let keys = Elements::default()
        .text(tags::QUERY_RETRIEVE_LEVEL, "STUDY")
        .text(tags::MODALITIES_IN_STUDY, "CT")
        .text(tags::STUDY_DATE, "")
        .text(tags::ACCESSION_NUMBER, "")
        .text(tags::STUDY_DESCRIPTION, "")
        .uid(tags::STUDY_INSTANCE_UID, "");
    let keys = match query {
        Query::Day(day) => keys.text(tags::STUDY_DATE, &day.format("%Y%m%d").to_string()),
        Query::Accession(number) if number.is_ascii() => keys.text(tags::ACCESSION_NUMBER, number),
        Query::Accession(number) => keys
            .text(tags::SPECIFIC_CHARACTER_SET, "ISO_IR 192")
            .text(tags::ACCESSION_NUMBER, number),
    };
    let read = |found: &DataSet<'_>| {
        let date = found.ascii(tags::STUDY_DATE).replace(['.', '-'], "");
        let study = Study {
            uid: uid(found, tags::STUDY_INSTANCE_UID)?,
            date: NaiveDate::parse_from_str(&date, "%Y%m%d").ok(),
            accession: found.text(tags::ACCESSION_NUMBER).unwrap_or_default(),
            description: found.text(tags::STUDY_DESCRIPTION).unwrap_or_default(),
            series: Vec::new(),
        };
        // Some archives match loosely, and a study that was not asked for must get no draft.
        let matches = match query {
            Query::Day(day) => study.date == Some(*day),
            Query::Accession(number) => study.accession.eq_ignore_ascii_case(number),
        };
        matches.then_some(study)
    };
    let studies = find(association, &keys, read).await?;
    Ok(studies.into_iter().unique_by(|study| study.uid.clone()).collect())
}

async fn series(
    association: &mut Association,
    study_uid: &str,
) -> Result<Vec<(String, Option<i64>)>, Error> {
    let keys = Elements::default()
        .text(tags::QUERY_RETRIEVE_LEVEL, "SERIES")
        .text(tags::MODALITY, "CT")
        .uid(tags::STUDY_INSTANCE_UID, study_uid)
        .uid(tags::SERIES_INSTANCE_UID, "")
        .text(tags::NUMBER_OF_SERIES_RELATED_INSTANCES, "");
    let read = |found: &DataSet<'_>| {
        let count = found.ascii(tags::NUMBER_OF_SERIES_RELATED_INSTANCES).parse().ok();
        let uid = uid(found, tags::SERIES_INSTANCE_UID)?;
        (found.ascii(tags::MODALITY) == "CT").then_some((uid, count.filter(|count| *count > 0)))
    };
    Ok(find(association, &keys, read).await?.into_iter().unique_by(|it| it.0.clone()).collect())
}

/// In a C-MOVE, an empty UID or a wildcard would ask for everything.
fn uid(found: &DataSet<'_>, tag: Tag) -> Option<String> {
    let uid = found.ascii(tag);
    let is_plain = uid.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
    (is_plain && !uid.is_empty()).then(|| uid.into())
}

async fn find<T>(
    association: &mut Association,
    keys: &Elements,
    read: impl Fn(&DataSet<'_>) -> Option<T>,
) -> Result<Vec<T>, Error> {
    let context_id = association.context_id(FIND, "queries (Study Root C-FIND)")?;
    association
        .ask(context_id, Command::request(Operation::FIND, FIND, ""), &keys.encode())
        .await?;
    let mut matches = Vec::new();
    for _ in 0..MAX_MATCHES {
        match association.response().await? {
            status if status.is_pending() => {}
            Status::SUCCESS => return Ok(matches),
            // Even a warning means that matches were left out.
            status => return Err(Error::Failed(status)),
        }
        let bytes = association.whole_data().await?;
        let found =
            DataSet::read(&bytes, Layout::Implicit, tags::NUMBER_OF_SERIES_RELATED_INSTANCES);
        matches.extend(read(&found.map_err(|_| Error::Protocol("a match cannot be read"))?));
    }
    Err(Error::Protocol("its matches have no end"))
}

/// Has series of one study sent to our own title, and returns the archive's last word. An archive
/// may be silent until it is done, so it is waited for while `is_moving` says that images come.
pub async fn fetch(
    link: &Link,
    study_uid: &str,
    series_uids: &[&str],
    mut is_moving: impl AsyncFnMut() -> bool,
) -> Result<Status, Error> {
    // In one request, so that the study is not reported between two of its series.
    let keys = Elements::default()
        .text(tags::QUERY_RETRIEVE_LEVEL, "SERIES")
        .uid(tags::STUDY_INSTANCE_UID, study_uid)
        .uid(tags::SERIES_INSTANCE_UID, &series_uids.join("\\"));
    let move_destination = link.calling.to_string();
    let request = Command { move_destination, ..Command::request(Operation::MOVE, MOVE, "") };
    let mut association = link.associate_for(&[MOVE]).await?;
    let moving = async {
        let context_id = association.context_id(MOVE, "retrieval (Study Root C-MOVE)")?;
        association.ask(context_id, request, &keys.encode()).await?;
        loop {
            match association.response().await {
                Ok(status) if status.is_pending() => {}
                Err(Error::Stalled(_)) if is_moving().await => {}
                last => return last,
            }
        }
    };
    let moved = moving.await;
    association.end(moved).await
}
