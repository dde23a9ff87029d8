//! What an Impression is written from, and the prompt that says so to a model.

use crate::report::one_line;

/// The findings keep this many words before any other field gives up one.
const MIN_FINDINGS_WORDS: usize = 50;

/// The four fields of the prompt. Any can be empty.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Case {
    /// The kind of exam, such as `CT CHEST`.
    pub description: String,
    /// Whose style to write in. A model knows radiologists by their [tokens](super::Tokens).
    pub radiologist: String,
    /// The Findings section.
    pub findings: String,
    /// Why the exam was ordered.
    pub indication: String,
}

impl Case {
    /// The prompt with nothing cut, on one line.
    pub fn whole_prompt(&self) -> String {
        let Self { description, radiologist, findings, indication } = self;
        one_line(&format!(
            "Description: {description} Radiologist: {radiologist} Findings: {findings} \
             Indication: {indication}"
        ))
    }

    /// The longest prompt that `fits`. The findings lose their last words. The indication stays
    /// whole, unless it leaves them next to no room.
    pub fn prompt(&self, fits: impl Fn(&str) -> anyhow::Result<bool>) -> anyhow::Result<String> {
        let whole = self.whole_prompt();
        if fits(&whole)? {
            return Ok(whole);
        }
        type Field = fn(&mut Case) -> &mut String;
        let cuts: [(Field, usize); 4] = [
            (|it| &mut it.findings, MIN_FINDINGS_WORDS),
            (|it| &mut it.indication, 0),
            (|it| &mut it.description, 0),
            (|it| &mut it.findings, 1),
        ];
        let mut case = self.clone();
        for (field, min_words) in cuts {
            let text = one_line(field(&mut case));
            let words = Vec::from_iter(text.split(' '));
            let mut keeping = |count: usize| {
                *field(&mut case) = words[..count].join(" ");
                case.whole_prompt()
            };
            let (mut enough, mut too_many) = (min_words.min(words.len()), words.len());
            if !fits(&keeping(enough))? {
                continue;
            }
            while enough + 1 < too_many {
                let count = enough.midpoint(too_many);
                if fits(&keeping(count))? { enough = count } else { too_many = count }
            }
            return Ok(keeping(enough));
        }
        anyhow::bail!("the model has no room for the first word of the findings")
    }
}
