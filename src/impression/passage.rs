//! A text as its topics: each a sentence, with those that go on about it.

use crate::labeller::{self, Claim, Role, Sense, Statement, Word};

pub(super) struct Passage<'a>(pub Vec<Statement<'a>>);

impl<'a> Passage<'a> {
    pub fn all(text: &'a str) -> Vec<Self> {
        let mut passages: Vec<Self> = Vec::new();
        for statement in labeller::statements(text) {
            match passages.last_mut() {
                Some(last) if statement.refers_back && last.is_abnormal() => last.0.push(statement),
                _ => passages.push(Self(vec![statement])),
            }
        }
        passages
    }

    /// Whether it has a positive finding, or says something that is not known to be normal.
    pub fn is_abnormal(&self) -> bool {
        self.0[0].remark.is_some()
    }

    /// Whether both have a word in common that says more than where or how large.
    pub fn shares_topic(&self, other: &Passage) -> bool {
        let is_topic = |it: &&Word| {
            !matches!(it.role, Role::Site | Role::Side | Role::Negation)
                && matches!(it.sense, Sense::Term { .. })
        };
        let mut topics = other.words().filter(is_topic);
        topics.any(|word| word.is_among(self.words().filter(|it| it.polarity == word.polarity)))
    }

    pub fn claims(&self) -> impl Iterator<Item = &Claim> {
        self.0.iter().flat_map(|it| &it.claims)
    }

    pub fn words(&self) -> impl Iterator<Item = &Word> {
        self.0.iter().flat_map(|it| &it.words)
    }
}
