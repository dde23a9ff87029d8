//! Explicit to Implicit VR Little Endian, with every value's bytes untouched.

use dicom_core::VR;
use dicom_parser::dataset::read::{DataSetReader, DataSetReaderOptions, ValueReadStrategy};
use dicom_parser::dataset::{DataSetWriter, DataToken};
use dicom_transfer_syntax_registry::entries::{
    EXPLICIT_VR_LITTLE_ENDIAN, IMPLICIT_VR_LITTLE_ENDIAN,
};

/// For our own objects only: the parser has no limits.
pub fn from_explicit(data_set: &[u8]) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
    let (from, to) = (EXPLICIT_VR_LITTLE_ENDIAN.erased(), IMPLICIT_VR_LITTLE_ENDIAN.erased());
    let options = DataSetReaderOptions::default().value_read(ValueReadStrategy::Raw);
    let mut implicit = Vec::new();
    let mut writer = DataSetWriter::with_ts(&mut implicit, &to)?;
    for token in DataSetReader::new_with_ts_options(data_set, &from, options)? {
        let mut token = token?;
        if let DataToken::ElementHeader(header) = &mut token {
            // No VR is written, but the writer would format the value by it.
            header.vr = VR::OB;
        }
        writer.write(token)?;
    }
    drop(writer);
    Ok(implicit)
}
