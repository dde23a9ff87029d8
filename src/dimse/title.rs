//! How DICOM peers are named and reached.

use std::fmt;
use std::str::FromStr;

use serde::Deserialize;

/// An Application Entity title (PS3.5 6.2), without padding.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct AeTitle(String);

impl AeTitle {
    /// Whether two titles name one peer. They are typed into consoles, so letter case is ignored.
    pub fn matches(&self, other: &Self) -> bool {
        self.0.eq_ignore_ascii_case(&other.0)
    }
}

impl FromStr for AeTitle {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let title = super::trim(text);
        let is_allowed = |byte| matches!(byte, b' '..=b'~') && byte != b'\\';
        if !(1..=16).contains(&title.len()) || !title.bytes().all(is_allowed) {
            return Err(format!(
                "{title:?} is no AE title: that is 1 to 16 ASCII characters, without a backslash"
            ));
        }
        Ok(Self(title.into()))
    }
}

impl TryFrom<String> for AeTitle {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for AeTitle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

/// A peer that we call, written `AE@HOST:PORT`.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Endpoint {
    /// Its title.
    pub ae_title: AeTitle,
    /// `HOST:PORT`. The host is looked up at each call.
    pub address: String,
}

impl Endpoint {
    /// The host's name or IP address.
    pub fn host(&self) -> &str {
        self.address.rsplit_once(':').map_or("", |(host, _)| host.trim_matches(['[', ']']))
    }
}

impl FromStr for Endpoint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let has_port = |address: &str| {
            address.rsplit_once(':').is_some_and(|(host, port)| {
                !host.is_empty() && port.parse::<u16>().is_ok_and(|port| port != 0)
            })
        };
        match text.rsplit_once('@').map(|(title, address)| (title, address.trim())) {
            Some((title, address)) if has_port(address) => {
                Ok(Self { ae_title: title.parse()?, address: address.into() })
            }
            _ => Err(format!("{text:?} is not AE@HOST:PORT, as in PACS@10.0.0.5:104")),
        }
    }
}

impl TryFrom<String> for Endpoint {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}@{}", self.ae_title, self.address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn titles_lose_their_padding_and_nothing_else() {
        assert_eq!("  CT 1\0".parse::<AeTitle>().unwrap().to_string(), "CT 1");
        for bad in ["", "   ", "SEVENTEEN_LETTERS", "A\\B", "A\nB", "ÄRZTE"] {
            assert!(bad.parse::<AeTitle>().is_err(), "{bad:?}");
        }
    }

    #[test]
    fn an_endpoint_needs_a_title_a_host_and_a_port() {
        for good in ["PACS@pacs.example:104", "A@B@[::1]:104"] {
            assert_eq!(good.parse::<Endpoint>().unwrap().to_string(), good);
        }
        for bad in ["host:104", "@host:104", "PACS@host", "PACS@:104", "PACS@h:0", "PACS@h:65536"] {
            assert!(bad.parse::<Endpoint>().is_err(), "{bad:?}");
        }
    }
}
