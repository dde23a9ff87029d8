//! Opening an association, from either side (PS3.8 7.1).

use std::time::Duration;

use dicom_dictionary_std::uids;
use dicom_ul::pdu::{
    AssociationAC, AssociationRJ, AssociationRJResult, AssociationRJServiceProviderASCEReason,
    AssociationRJServiceProviderPresentationReason, AssociationRJServiceUserReason,
    AssociationRJSource, AssociationRQ, Pdu, PresentationContextProposed,
    PresentationContextResult, PresentationContextResultReason, RequestorRoles, UserVariableItem,
};

use super::wire::{MAX_PDU_BYTES, Wire};
use super::{
    AeTitle, Association, Context, Error, IMPLEMENTATION_CLASS_UID, IMPLEMENTATION_VERSION_NAME,
    trim,
};
use crate::net::{OPENING_TIMEOUT, Pace, Stream};

const APPLICATION_CONTEXT: &str = "1.2.840.10008.3.1.1.1";

/// Why an association is rejected.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Refusal {
    #[error("its protocol version is not supported")]
    ProtocolVersion,
    #[error("its application context is not DICOM's")]
    ApplicationContext,
    #[error("the called AE title is not this node's")]
    CalledTitle,
    #[error("the calling AE title is blank or invalid")]
    CallingTitle,
    #[error("no entry of `senders` has that AE title and address")]
    UnknownSender,
    #[error("its entry of `senders` asks for TLS")]
    Unencrypted,
    #[error("`max_associations` are open already")]
    Busy,
    #[error("its address has its share of `max_associations` open already")]
    OverShare,
}

impl Refusal {
    /// Whether the peer should try again.
    pub fn is_transient(self) -> bool {
        matches!(self, Self::Busy | Self::OverShare)
    }

    fn pdu(self) -> Pdu {
        use AssociationRJServiceUserReason as User;
        use AssociationRJSource::{ServiceProviderASCE, ServiceProviderPresentation, ServiceUser};
        let source = match self {
            Self::ProtocolVersion => ServiceProviderASCE(
                AssociationRJServiceProviderASCEReason::ProtocolVersionNotSupported,
            ),
            Self::ApplicationContext => ServiceUser(User::ApplicationContextNameNotSupported),
            Self::CalledTitle => ServiceUser(User::CalledAETitleNotRecognized),
            Self::CallingTitle | Self::UnknownSender | Self::Unencrypted => {
                ServiceUser(User::CallingAETitleNotRecognized)
            }
            Self::Busy | Self::OverShare => ServiceProviderPresentation(
                AssociationRJServiceProviderPresentationReason::LocalLimitExceeded,
            ),
        };
        let result = match self.is_transient() {
            true => AssociationRJResult::Transient,
            false => AssociationRJResult::Permanent,
        };
        Pdu::AssociationRJ(AssociationRJ { result, source })
    }
}

/// A peer's request for an association, not yet answered.
#[derive(Debug)]
pub struct Request {
    wire: Wire,
    pdu: AssociationRQ,
}

impl Request {
    /// Waits for the request on a new connection.
    pub async fn read(stream: Stream, timeout: Duration) -> Result<Self, Error> {
        let mut wire = Wire::new(stream, timeout.min(OPENING_TIMEOUT));
        let Pdu::AssociationRQ(pdu) = wire.receive().await? else {
            return Err(Error::Protocol("it did not begin by asking for an association"));
        };
        wire.pace = Pace::new(timeout);
        Ok(Self { wire, pdu })
    }

    /// The calling and the called title, as they came.
    pub fn titles(&self) -> [&str; 2] {
        [trim(&self.pdu.calling_ae_title), trim(&self.pdu.called_ae_title)]
    }

    /// The caller's title, if this is a DICOM request for the node named `ours`.
    pub fn caller(&self, ours: &AeTitle) -> Result<AeTitle, Refusal> {
        let [calling, called] = self.titles().map(str::parse::<AeTitle>);
        // Each bit is a version, and only the first is defined (PS3.8 9.3.2).
        if self.pdu.protocol_version & 1 == 0 {
            Err(Refusal::ProtocolVersion)
        } else if trim(&self.pdu.application_context_name) != APPLICATION_CONTEXT {
            Err(Refusal::ApplicationContext)
        } else if !called.is_ok_and(|called| called.matches(ours)) {
            Err(Refusal::CalledTitle)
        } else {
            calling.map_err(|_| Refusal::CallingTitle)
        }
    }

    /// Whether the peer asks to be the provider of a class (PS3.7 D.3.3.4).
    pub fn offers(&self, sop_class_uid: &str) -> bool {
        self.pdu.user_variables.iter().any(|item| {
            matches!(item, UserVariableItem::ScuScpRoleSelectionSubItem(class, roles)
                if roles.scp && trim(class) == sop_class_uid)
        })
    }

    /// Says no.
    pub async fn reject(mut self, refusal: Refusal) -> Result<(), Error> {
        self.wire.send(&refusal.pdu()).await?;
        self.wire.close().await;
        Ok(())
    }

    /// Accepts each context whose class we have transfer syntaxes for, in the first of the peer's
    /// that is among them.
    pub async fn accept(
        self,
        transfer_syntaxes: impl Fn(&str) -> &'static [&'static str],
    ) -> Result<Association, Error> {
        use PresentationContextResultReason as Reason;
        let Self { mut wire, pdu } = self;
        let provides = |class: &str| !transfer_syntaxes(class).is_empty();
        let (mut contexts, mut results) = (Vec::new(), Vec::new());
        for proposed in &pdu.presentation_contexts {
            let (id, class) = (proposed.id, trim(&proposed.abstract_syntax));
            let mut offered = proposed.transfer_syntaxes.iter().map(|syntax| trim(syntax));
            let chosen = offered.find(|syntax| transfer_syntaxes(class).contains(syntax));
            let transfer_syntax = chosen.unwrap_or(uids::IMPLICIT_VR_LITTLE_ENDIAN).to_owned();
            let reason = if !provides(class) {
                Reason::AbstractSyntaxNotSupported
            } else if chosen.is_none() {
                Reason::TransferSyntaxesNotSupported
            } else {
                let transfer_syntax = transfer_syntax.clone();
                contexts.push(Context { id, sop_class_uid: class.into(), transfer_syntax });
                Reason::Acceptance
            };
            results.push(PresentationContextResult { id, reason, transfer_syntax });
        }
        // The requester is the user of each service but commitment, which it provides (PS3.4 J.3.3).
        let roles = pdu.user_variables.iter().filter_map(|item| match item {
            UserVariableItem::ScuScpRoleSelectionSubItem(class, roles) if provides(trim(class)) => {
                let granted = match trim(class) {
                    uids::STORAGE_COMMITMENT_PUSH_MODEL => {
                        RequestorRoles { scu: false, scp: roles.scp }
                    }
                    _ => RequestorRoles { scu: roles.scu, scp: false },
                };
                Some(UserVariableItem::ScuScpRoleSelectionSubItem(class.clone(), granted))
            }
            _ => None,
        });
        let answer = AssociationAC {
            protocol_version: 1,
            calling_ae_title: pdu.calling_ae_title.clone(),
            called_ae_title: pdu.called_ae_title.clone(),
            application_context_name: APPLICATION_CONTEXT.into(),
            presentation_contexts: results,
            user_variables: user_variables(roles),
        };
        wire.send(&Pdu::AssociationAC(answer)).await?;
        Ok(Association::new(wire, contexts, max_pdu_bytes(&pdu.user_variables)))
    }
}

impl Association {
    pub(super) async fn request(
        mut wire: Wire,
        calling: &AeTitle,
        called: &AeTitle,
        proposals: &[(&str, Vec<&str>)],
    ) -> Result<Self, Error> {
        let proposed = propose(proposals);
        let request = AssociationRQ {
            protocol_version: 1,
            calling_ae_title: calling.to_string(),
            called_ae_title: called.to_string(),
            application_context_name: APPLICATION_CONTEXT.into(),
            presentation_contexts: proposed.clone(),
            user_variables: user_variables([]),
        };
        wire.send(&Pdu::AssociationRQ(request)).await?;
        let answer = match wire.receive().await? {
            Pdu::AssociationAC(answer) => answer,
            Pdu::AssociationRJ(rejection) => return Err(Error::Rejected(rejection)),
            _ => return Err(Error::Protocol("it did not answer the request for an association")),
        };
        let accepted = proposed.into_iter().filter_map(|proposed| {
            let result = answer.presentation_contexts.iter().find(|it| it.id == proposed.id)?;
            let transfer_syntax = trim(&result.transfer_syntax).to_owned();
            let is_accepted = result.reason == PresentationContextResultReason::Acceptance
                && proposed.transfer_syntaxes.contains(&transfer_syntax);
            let sop_class_uid = proposed.abstract_syntax;
            is_accepted.then_some(Context { id: proposed.id, sop_class_uid, transfer_syntax })
        });
        Ok(Self::new(wire, accepted.collect(), max_pdu_bytes(&answer.user_variables)))
    }
}

/// Context ids are odd (PS3.8 9.3.2.2).
fn propose(proposals: &[(&str, Vec<&str>)]) -> Vec<PresentationContextProposed> {
    let numbered = (1..=u8::MAX).step_by(2).zip(proposals);
    let contexts = numbered.map(|(id, (class, syntaxes))| PresentationContextProposed {
        id,
        abstract_syntax: class.to_string(),
        transfer_syntaxes: syntaxes.iter().map(ToString::to_string).collect(),
    });
    contexts.collect()
}

/// In the order of their item types.
fn user_variables(roles: impl IntoIterator<Item = UserVariableItem>) -> Vec<UserVariableItem> {
    let mut items = vec![
        UserVariableItem::MaxLength(MAX_PDU_BYTES),
        UserVariableItem::ImplementationClassUID(IMPLEMENTATION_CLASS_UID.into()),
    ];
    items.extend(roles);
    items.push(UserVariableItem::ImplementationVersionName(IMPLEMENTATION_VERSION_NAME.into()));
    items
}

/// A peer must state its limit. One that does not is given a size that every peer takes.
fn max_pdu_bytes(items: &[UserVariableItem]) -> u32 {
    let stated = items.iter().find_map(|item| match item {
        UserVariableItem::MaxLength(bytes) => Some(*bytes),
        _ => None,
    });
    stated.unwrap_or(4 << 10)
}
