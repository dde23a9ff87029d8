//! A phantom as CT Image Storage objects (PS3.3 A.3).

use std::path::Path;
use std::{fs, io};

use bytes::Bytes;
use dicom_core::{DataElement, PrimitiveValue, VR};
use dicom_dictionary_std::{tags, uids};
use dicom_object::{DefaultDicomObject, FileMetaTableBuilder, InMemDicomObject};
use itertools::Itertools;
use rayon::prelude::*;
use uuid::Uuid;

use super::solid::Solid;
use super::{Phantom, anatomy};

const INTERCEPT_HU: i16 = -1024;

impl Phantom {
    /// Study Instance UID. It follows from the seed alone.
    pub fn study_uid(&self) -> String {
        uid(&format!("study {}", self.seed))
    }

    /// Series Instance UID. It follows from every field, so different images never share a UID.
    pub fn series_uid(&self) -> String {
        uid(&format!("series {self:?}"))
    }

    /// One object per slice, inferior first.
    pub fn instances(&self) -> Vec<DefaultDicomObject> {
        self.each_instance().collect()
    }

    /// The same objects as Part 10 files, in explicit little endian.
    pub fn files(&self) -> Vec<Bytes> {
        self.each_instance().map(|instance| part10(&instance)).collect()
    }

    /// Writes the files into a folder, holding one slice per thread in memory. They are named after
    /// the series and the slice, and a file that exists is an error, never replaced.
    pub fn write(&self, folder: &Path) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        self.each_instance().enumerate().try_for_each(|(slice, instance)| {
            let path = folder.join(format!("{}-{:05}.dcm", self.series, slice + 1));
            io::Write::write_all(&mut fs::File::create_new(path)?, &part10(&instance))
        })
    }

    fn each_instance(&self) -> impl IndexedParallelIterator<Item = DefaultDicomObject> {
        let body = anatomy::body(self);
        (0..self.slices).into_par_iter().map(move |slice| self.instance(&body, slice))
    }

    fn instance(&self, body: &[Solid], slice: usize) -> DefaultDicomObject {
        let decimals = |values: &[f64]| values.iter().map(|value| format!("{value:.6}")).join("\\");
        let [z, y, x] = self.corner_mm(slice);
        let series_uid = self.series_uid();
        let texts: &[(_, _, &str)] = &[
            (tags::IMAGE_TYPE, VR::CS, "ORIGINAL\\PRIMARY\\AXIAL"),
            (tags::SOP_CLASS_UID, VR::UI, uids::CT_IMAGE_STORAGE),
            (tags::SOP_INSTANCE_UID, VR::UI, &uid(&format!("image {slice} of {series_uid}"))),
            (tags::STUDY_DATE, VR::DA, "20250101"),
            (tags::STUDY_TIME, VR::TM, "120000"),
            (tags::ACCESSION_NUMBER, VR::SH, &format!("{:X}", self.seed)),
            (tags::MODALITY, VR::CS, "CT"),
            (tags::MANUFACTURER, VR::LO, "ctscribe"),
            (tags::REFERRING_PHYSICIAN_NAME, VR::PN, ""),
            (tags::STUDY_DESCRIPTION, VR::LO, "Generated chest CT"),
            (tags::SERIES_DESCRIPTION, VR::LO, "Chest phantom"),
            (tags::MANUFACTURER_MODEL_NAME, VR::LO, "phantom"),
            (tags::PATIENT_NAME, VR::PN, "Phantom^Chest"),
            (tags::PATIENT_ID, VR::LO, &format!("PHANTOM-{}", self.seed)),
            (tags::PATIENT_BIRTH_DATE, VR::DA, "19750101"),
            (tags::PATIENT_SEX, VR::CS, "O"),
            (tags::QUALITY_CONTROL_SUBJECT, VR::CS, "YES"),
            (tags::PATIENT_AGE, VR::AS, "050Y"),
            (tags::BODY_PART_EXAMINED, VR::CS, "CHEST"),
            (tags::SLICE_THICKNESS, VR::DS, &decimals(&[self.step_mm()])),
            (tags::KVP, VR::DS, "120"),
            (tags::PATIENT_POSITION, VR::CS, "HFS"),
            (tags::STUDY_INSTANCE_UID, VR::UI, &self.study_uid()),
            (tags::SERIES_INSTANCE_UID, VR::UI, &series_uid),
            (tags::STUDY_ID, VR::SH, "1"),
            (tags::SERIES_NUMBER, VR::IS, &self.series.to_string()),
            (tags::ACQUISITION_NUMBER, VR::IS, "1"),
            (tags::INSTANCE_NUMBER, VR::IS, &(slice + 1).to_string()),
            (tags::IMAGE_POSITION_PATIENT, VR::DS, &decimals(&[x, y, z])),
            (tags::IMAGE_ORIENTATION_PATIENT, VR::DS, "1\\0\\0\\0\\1\\0"),
            (
                tags::FRAME_OF_REFERENCE_UID,
                VR::UI,
                &uid(&format!("frame of reference {}", self.seed)),
            ),
            (tags::POSITION_REFERENCE_INDICATOR, VR::LO, ""),
            (tags::PHOTOMETRIC_INTERPRETATION, VR::CS, "MONOCHROME2"),
            (tags::PIXEL_SPACING, VR::DS, &decimals(&[self.pixel_mm(); 2])),
            (tags::WINDOW_CENTER, VR::DS, "-600"),
            (tags::WINDOW_WIDTH, VR::DS, "1500"),
            (tags::RESCALE_INTERCEPT, VR::DS, &INTERCEPT_HU.to_string()),
            (tags::RESCALE_SLOPE, VR::DS, "1"),
        ];
        let size = u16::try_from(self.size).expect("a phantom has at most 65,535 rows");
        let numbers = [
            (tags::SAMPLES_PER_PIXEL, 1),
            (tags::ROWS, size),
            (tags::COLUMNS, size),
            (tags::BITS_ALLOCATED, 16),
            (tags::BITS_STORED, 16),
            (tags::HIGH_BIT, 15),
            (tags::PIXEL_REPRESENTATION, 0),
        ];
        let stored: Vec<_> = self
            .pixels(body, slice)
            .into_iter()
            .map(|hu| (hu - INTERCEPT_HU).to_le_bytes())
            .collect();

        let texts = texts.iter().map(|&(tag, vr, text)| {
            (tag, vr, PrimitiveValue::Strs(text.split('\\').map_into().collect()))
        });
        let numbers = numbers.map(|(tag, number)| (tag, VR::US, PrimitiveValue::from(number)));
        let pixels = (tags::PIXEL_DATA, VR::OW, PrimitiveValue::from(stored.into_flattened()));
        let elements = texts
            .chain(numbers)
            .chain([pixels])
            .map(|(tag, vr, value)| DataElement::new(tag, vr, value));
        InMemDicomObject::from_element_iter(elements)
            .with_meta(FileMetaTableBuilder::new().transfer_syntax(uids::EXPLICIT_VR_LITTLE_ENDIAN))
            .expect("the object has its SOP class and instance")
    }
}

/// A UID derived from a name-based UUID (PS3.5 B.2).
fn uid(name: &str) -> String {
    format!(
        "2.25.{}",
        Uuid::new_v5(&Uuid::NAMESPACE_OID, format!("ctscribe phantom {name}").as_bytes()).as_u128()
    )
}

fn part10(instance: &DefaultDicomObject) -> Bytes {
    let mut file = Vec::new();
    instance.write_all(&mut file).expect("ASCII and native pixels can be written to memory");
    file.into()
}
