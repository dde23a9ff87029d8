//! Which Impression model a report uses, and in whose style. It is a file's `[impression]`, or flags.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

/// What a configuration file says.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// A folder, or a name on the hub.
    pub model: Option<String>,
    /// The token of a physician who has none, in place of the model's own default.
    pub default: Option<String>,
    /// Physicians' tokens. They come before the model's own.
    pub radiologists: BTreeMap<String, String>,
}

impl Settings {
    /// Makes a relative path start at `folder`. A name on the hub stays as it is.
    pub fn resolve_in(&mut self, folder: &Path) {
        if let Some(model) = &mut self.model
            && (model.starts_with('.') || folder.join(&model).exists())
        {
            *model = folder.join(&model).to_string_lossy().into_owned();
        }
    }
}

// The same on the command line. A doc comment here would become each command's description.
#[allow(missing_docs)]
#[derive(Debug, clap::Args)]
pub struct Flags {
    /// The model that writes the Impression; without one, it is a plain list
    #[arg(long, value_name = "DIR_OR_HUB_ID", env = "CTSCRIBE_IMPRESSION_MODEL")]
    impression_model: Option<String>,
    /// A reading physician's token for that model; can be repeated
    #[arg(long, value_name = "NAME=TOKEN", value_parser = pair, value_delimiter = ';')]
    #[arg(env = "CTSCRIBE_IMPRESSION_RADIOLOGIST")]
    impression_radiologist: Vec<(String, String)>,
    /// The token of any other physician [default: the model's own]
    #[arg(long, value_name = "TOKEN", env = "CTSCRIBE_IMPRESSION_DEFAULT")]
    impression_default: Option<String>,
}

impl Flags {
    /// These, and the file's settings for what they leave out.
    pub fn over(self, file: Settings) -> Settings {
        Settings {
            model: self.impression_model.or(file.model),
            default: self.impression_default.or(file.default),
            radiologists: match self.impression_radiologist.is_empty() {
                true => file.radiologists,
                false => self.impression_radiologist.into_iter().collect(),
            },
        }
    }
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (name, token) =
        text.rsplit_once('=').ok_or("give a name and a token, as in Family^Given=James")?;
    Ok((name.trim().into(), token.trim().into()))
}
