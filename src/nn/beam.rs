//! Beam search over several sentences at once. It gives what transformers' `generate` gives, and
//! knows nothing of tensors.

use serde::{Deserialize, Serialize};

/// The settings of a search.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// Sentences kept open at a time.
    pub beams: usize,
    /// The longest sentence, with its end token.
    pub max_new_tokens: usize,
    /// A finished sentence scores its log-probability over its length to this power.
    pub length_penalty: f32,
    /// The token that is fed first.
    pub start_token: u32,
    /// The token that finishes a sentence.
    pub end_token: u32,
}

/// What a search must keep to. The default asks nothing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Rules {
    /// A sentence is done once it has as many finished beams as open ones.
    pub early_stopping: bool,
    /// No three tokens follow each other twice.
    pub no_repeated_trigram: bool,
    /// The token that every sentence begins with.
    pub first_token: Option<u32>,
    /// The token that the longest sentence ends with.
    pub last_token: Option<u32>,
}

/// A token that could come next.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Candidate {
    pub token: u32,
    pub log_probability: f32,
}

/// A row of the next step.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Continuation {
    /// The row of the last step that it continues. In the first step, the sentence.
    pub parent: usize,
    pub token: u32,
}

#[derive(Clone)]
struct Beam {
    next: Continuation,
    tokens: Vec<u32>,
    score: f32,
}

struct Sentence {
    /// Empty once nothing can improve on `finished`, which takes the sentence out of the batch.
    open: Vec<Beam>,
    /// The best first.
    finished: Vec<Beam>,
}

impl Search {
    /// Enough for every beam to stay open even if each one's best candidate is the end token.
    pub(super) fn candidates(&self) -> usize {
        2 * self.beams
    }

    /// For each sentence, its finished beams, the best first and without the end token. `step`
    /// gives each row's likeliest tokens, as many as it is asked for.
    pub(super) fn run(
        &self,
        rules: Rules,
        sentences: usize,
        mut step: impl FnMut(&[Continuation], usize) -> Vec<Vec<Candidate>>,
    ) -> Vec<Vec<Vec<u32>>> {
        let start = |parent| Beam {
            next: Continuation { parent, token: self.start_token },
            tokens: vec![],
            score: 0.0,
        };
        let mut sentences: Vec<_> = (0..sentences)
            .map(|index| Sentence { open: vec![start(index)], finished: vec![] })
            .collect();
        for length in 1..=self.max_new_tokens {
            let open = sentences.iter().flat_map(|it| &it.open);
            let (rows, banned): (Vec<_>, Vec<_>) =
                open.map(|beam| (beam.next, self.banned(rules, &beam.tokens))).unzip();
            if rows.is_empty() {
                break;
            }
            let spare = banned.iter().map(Vec::len).fold(0, usize::max);
            let forced = (rules.last_token.filter(|_| length == self.max_new_tokens))
                .or(rules.first_token.filter(|_| length == 1));
            let allowed = |(mut candidates, banned): (Vec<Candidate>, Vec<u32>)| {
                candidates.retain(|it| !banned.contains(&it.token));
                forced.map_or(candidates, |token| vec![Candidate { token, log_probability: 0.0 }])
            };
            let results = step(&rows, self.candidates() + spare).into_iter().zip(banned);
            let mut results = results.map(allowed).enumerate();
            for sentence in &mut sentences {
                let results = results.by_ref().take(sentence.open.len());
                self.advance(sentence, results, length);
                if rules.early_stopping && sentence.finished.len() == self.beams {
                    sentence.open.clear();
                }
            }
        }
        sentences
            .into_iter()
            .map(|it| it.finished.into_iter().map(|beam| beam.tokens).collect())
            .collect()
    }

    /// The tokens that may not follow these.
    fn banned(&self, rules: Rules, tokens: &[u32]) -> Vec<u32> {
        let all = [&[self.start_token], tokens].concat();
        let end = all.last_chunk::<2>().filter(|_| rules.no_repeated_trigram);
        let repeats = all.windows(3).filter(|trigram| trigram.first_chunk() == end);
        repeats.map(|trigram| trigram[2]).collect()
    }

    fn advance(
        &self,
        sentence: &mut Sentence,
        results: impl Iterator<Item = (usize, Vec<Candidate>)>,
        length: usize,
    ) {
        let mut ranked = Vec::new();
        for (beam, (parent, candidates)) in sentence.open.drain(..).zip(results) {
            ranked.extend(candidates.into_iter().map(|Candidate { token, log_probability }| {
                let mut tokens = beam.tokens.clone();
                tokens.extend((token != self.end_token).then_some(token));
                Beam {
                    next: Continuation { parent, token },
                    tokens,
                    score: beam.score + log_probability,
                }
            }));
        }
        keep_best(&mut ranked, self.candidates());

        let penalty = (length as f32).powf(self.length_penalty);
        for (rank, beam) in ranked.into_iter().enumerate() {
            if beam.next.token != self.end_token && length < self.max_new_tokens {
                sentence.open.push(beam);
            } else if rank < self.beams {
                sentence.finished.push(Beam { score: beam.score / penalty, ..beam });
            }
        }
        sentence.open.truncate(self.beams);
        keep_best(&mut sentence.finished, self.beams);

        if let (Some(best), Some(worst)) =
            (sentence.open.first(), sentence.finished.get(self.beams - 1))
            && best.score / penalty <= worst.score
        {
            sentence.open.clear();
        }
    }
}

fn keep_best(beams: &mut Vec<Beam>, count: usize) {
    beams.sort_by(|a, b| b.score.total_cmp(&a.score));
    beams.truncate(count);
}

#[cfg(test)]
mod tests {
    use super::*;

    const END: u32 = 0;
    const SEARCH: Search =
        Search { beams: 2, max_new_tokens: 6, length_penalty: 0.0, start_token: 9, end_token: END };

    fn candidates(probabilities: &[(u32, f32)]) -> Vec<Candidate> {
        probabilities
            .iter()
            .map(|&(token, p)| Candidate { token, log_probability: p.ln() })
            .collect()
    }

    #[test]
    fn a_worse_first_token_can_win() {
        let next = |row: &Continuation| match row.token {
            9 => candidates(&[(1, 0.6), (2, 0.4)]),
            1 => candidates(&[(END, 0.5), (3, 0.3), (4, 0.2)]),
            _ => candidates(&[(END, 0.9), (3, 0.1)]),
        };
        assert_eq!(
            SEARCH.run(Rules::default(), 1, |rows, _| rows.iter().map(next).collect()),
            [[[2], [1]]]
        );
    }

    #[test]
    fn rules_force_and_forbid_tokens() {
        let rules = Rules {
            no_repeated_trigram: true,
            first_token: Some(7),
            last_token: Some(END),
            ..Rules::default()
        };
        let endless = candidates(&[(3, 0.9), (4, 0.05), (5, 0.02), (6, 0.01), (8, 0.01)]);
        let search = Search { beams: 1, max_new_tokens: 7, ..SEARCH };
        let found = search.run(rules, 1, |rows, count| vec![endless[..count].to_vec(); rows.len()]);
        assert_eq!(found, [[[7, 3, 3, 3, 4, 3]]]);
    }

    #[test]
    fn a_finished_sentence_leaves_the_batch() {
        let (mut owners, mut batches) = (vec![0, 1], vec![]);
        let found = SEARCH.run(Rules::default(), 2, |rows, _| {
            owners = rows.iter().map(|row| owners[row.parent]).collect();
            batches.push(rows.len());
            let (brief, endless) =
                ([(END, 0.9), (1, 0.06), (2, 0.04)], [(3, 0.6), (4, 0.3), (5, 0.1)]);
            owners
                .iter()
                .map(|&owner| candidates(if owner == 0 { &brief } else { &endless }))
                .collect()
        });
        assert_eq!(batches, [2, 4, 2, 2, 2, 2]);
        assert_eq!(found[0], [vec![], vec![1]]);
        assert_eq!(found[1][0], [3; 6]);
    }
}
