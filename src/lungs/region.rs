//! What a cell is taken to be.

/// Lung counts as aerated below this density.
pub const AERATED_HU: i16 = -400;

/// The first five come from the body's outline. The others are carved out of the air, with a rim of
/// one cell of `Tissue`, in which the full-resolution pixels decide.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Region {
    /// Outside the field of view.
    Unseen,
    /// Air round the patient.
    Room,
    /// Anything denser than aerated lung.
    Tissue,
    /// Air within the body's outline that has no name yet.
    Air,
    /// A small pocket outside the outline: a fold of clothing, or a sliver of lung under a thin
    /// chest wall. It is lung only if a lung reaches it.
    Fringe,
    Airway,
    /// In the gut, or trapped against the skin.
    Gas,
    RightLung,
    LeftLung,
}

impl Region {
    pub fn is_lung(self) -> bool {
        matches!(self, Self::RightLung | Self::LeftLung)
    }
}
