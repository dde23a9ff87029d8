//! Who may connect.

use std::fmt;
use std::net::IpAddr;

use ipnet::IpNet;
use serde::{Deserialize, Deserializer, de};

use crate::dimse::{AeTitle, Refusal};

/// Who is on the other side of an association.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Peer {
    /// The calling title.
    pub ae_title: AeTitle,
    /// Where it called from.
    pub address: IpAddr,
}

impl fmt::Display for Peer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} at {}", self.ae_title, self.address)
    }
}

/// Peers that may connect.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sender {
    /// Their title. Without one, any title will do.
    pub ae_title: Option<AeTitle>,
    /// One address, or a range.
    #[serde(deserialize_with = "address_or_range")]
    pub address: IpNet,
    /// Whether they are let in only over TLS.
    #[serde(default)]
    pub tls: bool,
}

fn address_or_range<'de, D: Deserializer<'de>>(deserializer: D) -> Result<IpNet, D::Error> {
    let text = String::deserialize(deserializer)?;
    let text = text.trim();
    text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)).map_err(|_| {
        de::Error::custom(format!("{text:?} is no IP address or range, such as 10.1.2.0/24"))
    })
}

/// With no senders named, only this machine may connect.
pub fn admit(senders: &[Sender], peer: &Peer, over_tls: bool) -> Result<(), Refusal> {
    let mut entries = senders.iter().filter(|sender| {
        sender.address.contains(&peer.address)
            && sender.ae_title.as_ref().is_none_or(|title| title.matches(&peer.ae_title))
    });
    if senders.is_empty() && peer.address.is_loopback() {
        Ok(())
    } else if entries.clone().next().is_none() {
        Err(Refusal::UnknownSender)
    } else if !over_tls && entries.any(|sender| sender.tls) {
        Err(Refusal::Unencrypted)
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admitted(senders: &[&str], title: &str, address: &str) -> bool {
        let senders: Vec<Sender> = senders.iter().map(|it| toml::from_str(it).unwrap()).collect();
        let peer = Peer { ae_title: title.parse().unwrap(), address: address.parse().unwrap() };
        admit(&senders, &peer, false).is_ok()
    }

    #[test]
    fn only_loopback_is_admitted_until_senders_are_named() {
        assert!(admitted(&[], "CT", "127.0.0.1") && admitted(&[], "CT", "::1"));
        assert!(!admitted(&[], "CT", "192.0.2.1"));
    }

    #[test]
    fn title_and_address_must_match_one_entry() {
        let senders = ["ae_title = 'CT1'\naddress = '192.0.2.1'", "address = '198.51.100.0/24'"];
        assert!(admitted(&senders, "ct1", "192.0.2.1"));
        assert!(admitted(&senders, "ANY", "198.51.100.9"));
        assert!(!admitted(&senders, "CT2", "192.0.2.1"));
        assert!(!admitted(&senders, "CT1", "192.0.2.2"));
        assert!(!admitted(&senders, "CT1", "127.0.0.1"));
    }
}
