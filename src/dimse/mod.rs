//! DIMSE messages over dicom-ul, in both directions.
