//! The Impression model, with its tokens and behind the guard.

use std::fs;
use std::panic::{self, AssertUnwindSafe};

use anyhow::{Context, anyhow, ensure};
use dicom_dictionary_std::tags;
use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::{Case, Objection, Settings, Tokens, check, numbered};
use crate::hub::Hub;
use crate::model::Options;
use crate::report::{Author, Origin, Report, Why};
use crate::seq2seq::Seq2Seq;
use crate::series::Source;

/// For a study that has no description. Nothing but a chest is ever reported on.
const CHEST_CT: &str = "CT CHEST";

/// A loaded model. Its calls block.
#[derive(Debug)]
pub struct Writer {
    model: Seq2Seq,
    name: String,
    /// The settings' tokens, with the default.
    site: Tokens,
    /// The tokens that it learned, if its folder says.
    learned: Option<Tokens>,
}

/// What the model wrote for one case.
pub(super) struct Attempt {
    pub prompt: String,
    pub origin: Origin,
    /// The Impression as `[1] ... [2] ...`, if it may be used.
    pub checked: Result<String, Objection>,
}

impl Writer {
    /// `model` is a folder, or a name on the hub. Its tokens are its own.
    pub fn load(model: &str, options: Options) -> anyhow::Result<Self> {
        let (name, model) = (model.to_owned(), Seq2Seq::load(model, options)?);
        let read = |path| anyhow::Ok(serde_json::from_slice::<Tokens>(&fs::read(path)?)?);
        let learned = Hub::from_env().optional_file(&name, Tokens::FILE)?.map(read).transpose();
        let learned = learned.with_context(|| format!("cannot read {} of {name}", Tokens::FILE))?;
        let default = learned.clone().unwrap_or_default().default;
        Ok(Self { model, name, site: Tokens { default, ..Tokens::default() }, learned })
    }

    /// The model that the settings name, if they name one, with their tokens.
    pub fn configured(settings: &Settings, options: Options) -> anyhow::Result<Option<Self>> {
        let Settings { model, default, radiologists } = settings.clone();
        let Some(model) = model else {
            ensure!(*settings == Settings::default(), "tokens are set, and no Impression model is");
            return Ok(None);
        };
        let mut writer = Self::load(&model, options)?;
        if let Some(default) = default {
            writer.site.default = writer.known(&default)?;
        }
        for (name, token) in radiologists {
            writer.site.radiologists.insert(name, writer.known(&token)?);
        }
        let default = &writer.site.default;
        tracing::info!("the model {model} writes Impressions, by default as {default}");
        Ok(Some(writer))
    }

    /// The token that a setting means. A model would take a mistyped one, and write in no one's style.
    fn known(&self, token: &str) -> anyhow::Result<String> {
        let Some(learned) = &self.learned else {
            let is_word = !token.is_empty() && token.chars().all(char::is_alphanumeric);
            ensure!(is_word, "a token is one word, such as James, unlike {token:?}");
            return Ok(token.to_owned());
        };
        learned.find(token).map(str::to_owned).with_context(|| {
            let all =
                learned.radiologists.values().chain([&learned.default]).sorted().dedup().join(", ");
            format!("{} has no token or radiologist {token:?}; its tokens are {all}", self.name)
        })
    }

    /// The token of a physician who has one.
    fn token(&self, name: &str) -> Option<&str> {
        self.site.find(name).or_else(|| self.learned.as_ref()?.find(name))
    }

    /// The token for a table's cell. For a model that lists no tokens, the cell is one.
    pub(super) fn token_for_cell<'a>(&'a self, cell: &'a str) -> &'a str {
        let as_written = Some(cell).filter(|it| !it.is_empty() && self.learned.is_none());
        as_written.or_else(|| self.token(cell)).unwrap_or(&self.site.default)
    }

    /// What is known of an Impression before the model is asked.
    pub(super) fn origin(&self, why: Why, case: &Case) -> Origin {
        let (model, token) = (Some(self.name.clone()), Some(case.radiologist.clone()));
        Origin { why, model, token, ..Origin::default() }
    }

    /// Asks the model, and then the guard. The radiologists are tokens.
    pub(super) fn attempt(&self, cases: &[&Case]) -> anyhow::Result<Vec<Attempt>> {
        let prompts = cases.par_iter().map(|case| case.prompt(|it| self.model.fits(it)));
        let prompts = prompts.collect::<anyhow::Result<Vec<_>>>()?;
        let generated = self.model.generate(&prompts)?;
        let attempts = izip!(cases, prompts, generated).map(|(case, prompt, generated)| {
            // Against all of the findings, also those that the prompt had no room for.
            let checked = check(case, &generated).map(|()| numbered(&generated));
            let (source, why) = match &checked {
                Ok(_) => (Author::Model, Why::PassedGuard),
                Err(objection) => (Author::List, Why::Refused(objection.fault)),
            };
            let origin = Origin { source, generated: Some(generated), ..self.origin(why, case) };
            Attempt { prompt, origin, checked }
        });
        Ok(attempts.collect())
    }

    /// Gives a report the model's Impression in its reading physician's style, if that passes the
    /// guard. Whatever else happens, the report keeps its plain list and says why.
    pub fn personalise(&self, report: &mut Report, source: &Source) {
        let token = report.facts.readers.iter().find_map(|name| self.token(name));
        let case = Case {
            description: source.text(tags::STUDY_DESCRIPTION).unwrap_or(CHEST_CT.into()),
            radiologist: token.unwrap_or(&self.site.default).to_owned(),
            findings: report.positive_sentences().join(" "),
            indication: report.facts.indication.clone(),
        };
        if case.findings.is_empty() {
            report.impression_origin = self.origin(Why::NoFindings, &case);
            return;
        }
        let attempts = panic::catch_unwind(AssertUnwindSafe(|| self.attempt(&[&case])));
        let attempts = attempts.unwrap_or_else(|_| Err(anyhow!("it panicked")));
        match attempts.and_then(|it| it.into_iter().next().context("it wrote nothing")) {
            Ok(Attempt { origin, checked, .. }) => {
                report.impression_origin = origin;
                if let Ok(impression) = checked {
                    report.impression = super::items::numbered_lines(&impression);
                }
            }
            Err(error) => {
                tracing::warn!("the Impression model failed, so the plain list stands: {error:#}");
                report.impression_origin = self.origin(Why::ModelFailed, &case);
            }
        }
    }
}
