//! The random choices that follow from a seed.

use std::ops::Range;

use fastrand::Rng;

use crate::label::Label;

/// What is being chosen. Each topic has a stream of its own, so adding an abnormality to a phantom
/// changes nothing else in it, and no choice gives another away.
#[derive(Clone, Copy)]
pub enum Topic {
    Patient,
    Build,
    Wording,
    Side(Label),
    Shape(Label),
    /// The seed of a cohort's member.
    Member(usize),
    /// A report in one of two styles.
    Styled(usize),
}

pub struct Chance(Rng);

impl Chance {
    pub fn new(seed: u64, topic: Topic) -> Self {
        let (kind, index) = match topic {
            Topic::Patient => (1, 0),
            Topic::Build => (2, 0),
            Topic::Wording => (3, 0),
            Topic::Side(label) => (4, label as u64),
            Topic::Shape(label) => (5, label as u64),
            Topic::Member(index) => (6, index as u64),
            Topic::Styled(index) => (7, index as u64),
        };
        let mix = |value| Rng::with_seed(value).u64(..);
        Self(Rng::with_seed(mix(mix(seed) ^ (index << 8 | kind))))
    }

    pub fn seed(&mut self) -> u64 {
        self.0.u64(..)
    }

    pub fn within(&mut self, range: Range<f64>) -> f64 {
        range.start + (range.end - range.start) * self.0.f64()
    }

    pub fn happens(&mut self, probability: f64) -> bool {
        self.0.f64() < probability
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.u32(..choices.len() as u32) as usize]
    }

    /// A point up to `reach_mm` from this one along each axis.
    pub fn near(&mut self, point_mm: [f64; 3], reach_mm: f64) -> [f64; 3] {
        point_mm.map(|mm| mm + self.within(-reach_mm..reach_mm))
    }

    /// These lengths, each up to a tenth longer or shorter.
    pub fn about(&mut self, lengths_mm: [f64; 3]) -> [f64; 3] {
        lengths_mm.map(|mm| mm * self.within(0.9..1.1))
    }
}
