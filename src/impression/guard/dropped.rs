//! Whether an Impression leaves out a positive finding.

use itertools::Itertools;

use crate::impression::passage::Passage;
use crate::labeller::{Claim, Concepts, Kind, Polarity, Statement};

/// A sentence of this passage whose finding the Impression lacks.
pub fn statement<'a>(passage: &'a Passage, impression: &[Passage]) -> Option<&'a Statement<'a>> {
    if passage.is_abnormal() && !passage.claims().any(Claim::is_finding) {
        let is_kept = impression.iter().any(|it| passage.shares_topic(it));
        return (!is_kept).then_some(&passage.0[0]);
    }
    // Of "A lesion is seen. It is a cyst." the cyst must be kept.
    let is_explained =
        passage.0[1..].iter().flat_map(|it| &it.claims).any(|it| it.is_finding() && !it.is_quality);
    let is_lost = |it: &Claim| {
        it.is_finding() && !(it.is_quality && is_explained) && !is_kept(it, impression)
    };
    passage.0.iter().find(|it| it.claims.iter().any(is_lost))
}

/// Findings of one kind, in one organ and on one side are kept together, as in "nodules on the left".
fn is_kept(finding: &Claim, impression: &[Passage]) -> bool {
    let statements = impression.iter().flat_map(|it| &it.0);
    let sides = statements.flat_map(|statement| {
        let same = statement.claims.iter().filter(|it| restates(it, finding));
        same.map(|claim| {
            let is_alone =
                statement.claims.iter().all(|it| !it.is_finding() || it.kind == claim.kind);
            if is_alone { statement.sides } else { claim.place.side() }
        })
    });
    let sides = sides.collect_vec();
    let named: Concepts = sides.iter().copied().collect();
    // To name no side is to leave none out.
    !sides.is_empty() && (named == Concepts::NONE || named.covers(finding.place.side()))
}

fn restates(claim: &Claim, finding: &Claim) -> bool {
    let is_same = match finding.kind {
        Kind::Label(_) => claim.kind == finding.kind,
        // Many words say that something is enlarged or irregular, so the site must tell.
        _ if finding.is_quality => {
            claim.is_quality && (!finding.place.has_site() || claim.place.overlaps(&finding.place))
        }
        _ => claim.kind == finding.kind && claim.place.may_be(&finding.place),
    };
    claim.polarity == Polarity::Present && is_same
}
