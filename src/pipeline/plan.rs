//! When a study is complete, and which series it is reported from. No I/O and no clock.

use std::time::Duration;

use chrono::{DateTime, Utc};
use uuid::Uuid;

use crate::db::{Candidate, SeriesState, StudyState};
use crate::outcome::{Declined, Reason};

/// How long to wait for more images.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Waits {
    /// After a study's last instance, before anything is decided.
    pub quiet: Duration,
    /// After a series' last instance, before it is declined for what it lacks.
    pub patience: Duration,
}

/// What to do about a study now.
#[derive(Debug, Default, PartialEq)]
pub struct Plan {
    /// The series that are decided, each with why it is declined unless it is reported.
    pub outcomes: Vec<(i64, Option<Declined>)>,
    /// What to do about the study's report.
    pub step: Option<Step>,
    /// When to look again. The end of a transfer or of an analysis asks for a look by itself.
    pub again_at: Option<DateTime<Utc>>,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    /// Make this analysis the study's report.
    Issue(Uuid),
    /// The best series is one whose report was superseded. A revision is reported only once.
    Reanalyse(i64),
}

pub fn plan(study: &StudyState, waits: Waits) -> Plan {
    let wait = |until| Plan { again_at: until, ..Plan::default() };
    if study.held_until.is_some() {
        return wait(study.held_until);
    }
    if study.series.iter().any(|series| series.verdict.is_none()) {
        return wait(None);
    }
    let quiet_at = study.series.iter().map(|series| series.last_received_at + waits.quiet).max();
    if quiet_at > Some(study.now) {
        return wait(quiet_at);
    }

    let mut plan = Plan::default();
    let mut candidates: Vec<(i64, &Candidate)> = Vec::new();
    let mut current_is_waiting = false;
    for SeriesState { id, last_received_at, verdict } in &study.series {
        let deadline = *last_received_at + waits.patience;
        match verdict {
            Some(Ok(candidate)) => candidates.push((*id, candidate)),
            // It holds up no other series: if it does come whole and is better, it supersedes.
            Some(Err(declined))
                if Reason::INCOMPLETE.contains(&declined.reason) && deadline > study.now =>
            {
                plan.again_at = Some(plan.again_at.map_or(deadline, |at| at.min(deadline)));
                current_is_waiting |= study.current.as_ref().is_some_and(|it| it.series_id == *id);
            }
            Some(Err(declined)) => plan.outcomes.push((*id, Some(declined.clone()))),
            None => {}
        }
    }
    // While the reported series waits for stragglers, a worse one does not take its place.
    let best = candidates.iter().min_by_key(|(id, candidate)| (&candidate.rank, *id));
    let Some(&(best_id, best)) = best.filter(|_| !current_is_waiting) else { return plan };

    let is_asked_for = best.is_rerun && !best.was_reported;
    let says_the_same =
        !is_asked_for && study.current.as_ref().is_some_and(|it| it.digest == best.digest);
    if !says_the_same && best.was_reported {
        plan.step = Some(Step::Reanalyse(best_id));
        return plan;
    }
    plan.step = (!says_the_same).then_some(Step::Issue(best.id));
    let passed_over = Reason::NotSelected.because("another series of the study is the better one");
    let outcome = |&(id, _): &(i64, _)| (id, (id != best_id).then(|| passed_over.clone()));
    plan.outcomes.extend(candidates.iter().map(outcome));
    plan
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;
    use crate::db::{Current, Verdict};

    const WAITS: Waits =
        Waits { quiet: Duration::from_secs(10), patience: Duration::from_secs(600) };

    fn at(seconds: i64) -> DateTime<Utc> {
        DateTime::UNIX_EPOCH + TimeDelta::seconds(seconds)
    }

    fn candidate(number: u8, rank: i32) -> Candidate {
        let id = Uuid::from_u128(number.into());
        Candidate {
            id,
            rank: vec![rank],
            digest: vec![number],
            was_reported: false,
            is_rerun: false,
        }
    }

    fn declined(reason: Reason) -> Verdict {
        Err(reason.because(""))
    }

    /// Series 1, 2 and so on, whose last instances came at time 0.
    fn study(now: i64, verdicts: &[Verdict]) -> StudyState {
        let series = (1..).zip(verdicts).map(|(id, verdict)| SeriesState {
            id,
            last_received_at: at(0),
            verdict: Some(verdict.clone()),
        });
        StudyState { now: at(now), held_until: None, current: None, series: series.collect() }
    }

    fn reported(mut study: StudyState, series_id: i64, draft: u8) -> StudyState {
        let id = Uuid::from_u128(draft.into());
        study.current = Some(Current { id, series_id, study_uid: "1".into(), digest: vec![draft] });
        study
    }

    fn reasons(plan: &Plan) -> Vec<(i64, Option<Reason>)> {
        let reasons = plan.outcomes.iter().map(|(id, it)| (*id, it.as_ref().map(|it| it.reason)));
        let mut reasons: Vec<_> = reasons.collect();
        reasons.sort_by_key(|it| it.0);
        reasons
    }

    fn issue(number: u8) -> Option<Step> {
        Some(Step::Issue(Uuid::from_u128(number.into())))
    }

    #[test]
    fn nothing_is_decided_while_the_study_is_open_unanalysed_or_not_quiet() {
        let ready = study(10, &[Ok(candidate(1, 0)), Ok(candidate(2, 1))]);
        assert_eq!(plan(&ready, WAITS).step, issue(1));
        let waits_until = |again_at| Plan { again_at, ..Plan::default() };

        let held = StudyState { held_until: Some(at(20)), ..ready.clone() };
        assert_eq!(plan(&held, WAITS), waits_until(Some(at(20))));
        let (mut unanalysed, mut busy) = (ready.clone(), ready);
        unanalysed.series[1].verdict = None;
        assert_eq!(plan(&unanalysed, WAITS), waits_until(None));
        busy.series[1].last_received_at = at(3);
        assert_eq!(plan(&busy, WAITS), waits_until(Some(at(13))));
    }

    #[test]
    fn the_best_is_reported_and_a_series_with_a_gap_waits_without_holding_it() {
        let verdicts = [
            Ok(candidate(1, 5)),
            Ok(candidate(2, 3)),
            Ok(candidate(3, 3)),
            declined(Reason::NotAVolume),
            declined(Reason::MissingSlices),
        ];
        let early = plan(&study(10, &verdicts), WAITS);
        let not_selected = Some(Reason::NotSelected);
        let expected =
            [(1, not_selected), (2, None), (3, not_selected), (4, Some(Reason::NotAVolume))];
        assert_eq!(
            (reasons(&early), early.step, early.again_at),
            (expected.into(), issue(2), Some(at(600)))
        );

        let late = plan(&reported(study(600, &verdicts), 2, 2), WAITS);
        assert_eq!(reasons(&late)[4], (5, Some(Reason::MissingSlices)));
        assert_eq!((late.step, late.again_at), (None, None));
    }

    #[test]
    fn a_new_revision_supersedes_only_if_its_draft_differs() {
        let same = Candidate { digest: vec![1], ..candidate(2, 0) };
        let unchanged = plan(&reported(study(10, &[Ok(same)]), 1, 1), WAITS);
        assert_eq!((reasons(&unchanged), unchanged.step), (vec![(1, None)], None));
        assert_eq!(plan(&reported(study(10, &[Ok(candidate(2, 0))]), 1, 1), WAITS).step, issue(2));
    }

    #[test]
    fn a_worse_series_takes_over_only_when_the_reported_one_is_declined() {
        let verdicts = [Ok(candidate(1, 9)), declined(Reason::MissingSlices)];
        assert_eq!(plan(&reported(study(10, &verdicts), 2, 2), WAITS).step, None);
        assert_eq!(plan(&reported(study(600, &verdicts), 2, 2), WAITS).step, issue(1));

        let superseded = Candidate { was_reported: true, ..candidate(1, 9) };
        let verdicts = [Ok(superseded), declined(Reason::InconsistentSeries)];
        assert_eq!(
            plan(&reported(study(10, &verdicts), 2, 2), WAITS).step,
            Some(Step::Reanalyse(1))
        );
    }
}
