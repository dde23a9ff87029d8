//! Every coded concept that the objects use.

use dicom_dictionary_std::tags;

use super::data_set::DataSet;
use crate::label::Label;
use crate::report::Heading;

pub(super) const PRIVATE_SCHEME: &str = "99CTSCRIBE";

/// A concept, as the Code Sequence Macro holds it (PS3.3 8.8).
#[derive(Clone, Copy)]
pub(super) struct Code {
    value: &'static str,
    scheme: &'static str,
    pub(super) meaning: &'static str,
}

impl Code {
    const fn new(value: &'static str, scheme: &'static str, meaning: &'static str) -> Self {
        Self { value, scheme, meaning }
    }

    pub(super) fn item(self) -> DataSet {
        DataSet::new()
            .with(tags::CODE_VALUE, self.value)
            .with(tags::CODING_SCHEME_DESIGNATOR, self.scheme)
            .with(tags::CODE_MEANING, self.meaning)
    }
}

macro_rules! codes {
    ($($name:ident = $value:literal, $scheme:expr, $meaning:literal;)*) => {
        $(pub(super) const $name: Code = Code::new($value, $scheme, $meaning);)*
    };
}

codes! {
    CT_CHEST_REPORT = "24627-2", "LN", "CT Chest Report";
    MEASUREMENT_REPORT = "126000", "DCM", "Imaging Measurement Report";
    EQUIVALENT_MEANING = "121050", "DCM", "Equivalent Meaning of Concept Name";
    LANGUAGE = "121049", "DCM", "Language of Content Item and Descendants";
    ENGLISH = "en", "RFC5646", "English";
    OBSERVER_TYPE = "121005", "DCM", "Observer Type";
    DEVICE = "121007", "DCM", "Device";
    DEVICE_UID = "121012", "DCM", "Device Observer UID";
    DEVICE_NAME = "121013", "DCM", "Device Observer Name";
    PROCESSING_EQUIPMENT = "109102", "DCM", "Processing Equipment";
    REPLACED_REPORT = "121360", "DCM", "Replaced report";

    REQUEST = "55115-0", "LN", "Request";
    PROCEDURE_DESCRIPTION = "121065", "DCM", "Procedure Description";
    FINDING = "121071", "DCM", "Finding";
    IMPRESSION = "121073", "DCM", "Impression";

    PROCEDURE_REPORTED = "121058", "DCM", "Procedure reported";
    CT = "25045-6", "LN", "CT unspecified body region";
    IMAGING_MEASUREMENTS = "126010", "DCM", "Imaging Measurements";
    QUALITATIVE_EVALUATIONS = "C0034375", "UMLS", "Qualitative Evaluations";
    COMMENT = "121106", "DCM", "Comment";
    ALGORITHM_NAME = "111001", "DCM", "Algorithm Name";
    ALGORITHM_VERSION = "111003", "DCM", "Algorithm Version";
    MEASUREMENT_GROUP = "125007", "DCM", "Measurement Group";
    TRACKING_IDENTIFIER = "112039", "DCM", "Tracking Identifier";
    TRACKING_UID = "112040", "DCM", "Tracking Unique Identifier";
    FINDING_ABSENT = "373572006", "SCT", "Clinical finding absent";
    FINDING_SITE = "363698007", "SCT", "Finding Site";
    LUNG = "39607008", "SCT", "Lung";
    ARTERY = "51114001", "SCT", "Artery";
    LATERALITY = "272741003", "SCT", "Laterality";
    LEFT = "7771000", "SCT", "Left";
    RIGHT = "24028007", "SCT", "Right";
    BILATERAL = "51440002", "SCT", "Bilateral";
    VOLUME = "118565006", "SCT", "Volume";
    ATTENUATION = "112031", "DCM", "Attenuation Coefficient";
    DERIVATION = "121401", "DCM", "Derivation";
    MEAN = "373098007", "SCT", "Mean";
    METHOD = "370129005", "SCT", "Measurement Method";

    PROBABILITY = "122157", "DCM", "Probability";
    SCORE = "SCORE", PRIVATE_SCHEME, "Uncalibrated model score";
    LAA_950 = "LAA950", PRIVATE_SCHEME, "Share of lung below -950 HU (LAA-950)";
    PERC_15 = "PERC15", PRIVATE_SCHEME, "15th percentile of lung attenuation (Perc15)";
    AERATED_VOXELS = "AERATED", PRIVATE_SCHEME, "Sum of lung voxels below -400 HU, without large airways";
    FILTERED = "GAUSSIAN1MM", PRIVATE_SCHEME, "After a 1 mm in-plane Gaussian filter";

    MILLILITER = "ml", "UCUM", "milliliter";
    HOUNSFIELD_UNIT = "[hnsf'U]", "UCUM", "Hounsfield unit";
    PERCENT = "%", "UCUM", "Percent";
    NO_UNITS = "1", "UCUM", "no units";
}

/// The names of a section (CID 7001) and of the items in it (CID 7002).
pub(super) fn section(heading: Heading) -> (Code, Code) {
    let (value, item) = match heading {
        Heading::Indications => ("18785-6", REQUEST),
        Heading::Procedure => ("55111-9", PROCEDURE_DESCRIPTION),
        Heading::Findings => ("59776-5", FINDING),
        Heading::Impressions => ("19005-8", IMPRESSION),
    };
    (Code::new(value, "LN", heading.name()), item)
}

/// How one label is coded.
pub(super) struct LabelCodes {
    /// Ours, and so the key that never changes.
    pub(super) private: Code,
    /// The nearest public concept, unless all of them would misstate the label.
    pub(super) public: Option<Code>,
    /// Where, if the public concept does not say.
    pub(super) site: Option<Code>,
}

pub(super) fn label(label: Label) -> LabelCodes {
    use Label::*;
    let sct = |value, meaning| Some(Code::new(value, "SCT", meaning));
    let dcm = |value, meaning| Some(Code::new(value, "DCM", meaning));
    let radlex = |value, meaning| Some(Code::new(value, "RADLEX", meaning));
    let (key, public, site) = match label {
        MedicalMaterial => ("MATERIAL", sct("49062001", "Device"), None),
        ArterialWallCalcification => {
            ("ARTERIALCALC", sct("237897009", "Vascular calcification"), Some(ARTERY))
        }
        Cardiomegaly => ("CARDIOMEGALY", sct("8186001", "Cardiomegaly"), None),
        PericardialEffusion => ("PERICARDIALEFF", sct("373945007", "Pericardial effusion"), None),
        CoronaryArteryWallCalcification => {
            ("CORONARYCALC", sct("445512009", "Calcification of coronary artery"), None)
        }
        HiatalHernia => ("HIATALHERNIA", sct("84089009", "Hiatal hernia"), None),
        Lymphadenopathy => ("LYMPHADENOPATHY", sct("30746006", "Lymphadenopathy"), None),
        Emphysema => ("EMPHYSEMA", sct("87433001", "Pulmonary emphysema"), None),
        Atelectasis => ("ATELECTASIS", sct("46621007", "Atelectasis"), None),
        LungNodule => ("NODULE", sct("27925004", "Nodule"), Some(LUNG)),
        LungOpacity => ("OPACITY", dcm("112033", "Abnormal opacity"), Some(LUNG)),
        PulmonaryFibroticSequela => ("FIBROTICSEQUELA", None, None),
        PleuralEffusion => ("PLEURALEFF", sct("60046008", "Pleural effusion"), None),
        MosaicAttenuationPattern => ("MOSAIC", dcm("112130", "Mosaic pattern"), None),
        PeribronchialThickening => ("PERIBRONCHIAL", None, None),
        Consolidation => ("CONSOLIDATION", radlex("RID43255", "Consolidation"), None),
        Bronchiectasis => ("BRONCHIECTASIS", sct("12295008", "Bronchiectasis"), None),
        InterlobularSeptalThickening => ("SEPTAL", radlex("RID43273", "Septal lines"), None),
    };
    LabelCodes { private: Code::new(key, PRIVATE_SCHEME, label.name()), public, site }
}
