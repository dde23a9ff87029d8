//! Phantom images, and the ways in which scanners and archives change them.

use std::fs;
use std::path::Path;

use bytes::Bytes;
use ctscribe::outcome::{Declined, Reason};
use ctscribe::phantom::Phantom;
use ctscribe::series::{self, Series};
use ctscribe::volume::Volume;
use dicom_core::dictionary::DataDictionary;
use dicom_core::value::DataSetSequence;
use dicom_core::{DataElement, PrimitiveValue, Tag, VR};
use dicom_dictionary_std::{StandardDataDictionary, tags, uids};
use dicom_object::{DefaultDicomObject, FileMetaTableBuilder, InMemDicomObject};
use glam::DVec3;
use itertools::Itertools;
use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

pub type Image = InMemDicomObject;

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// 24 slices of 24 by 24, 2.5 mm apart. Its noise makes every slice and row unlike the others.
pub fn small() -> Phantom {
    Phantom { slices: 24, size: 24, scanned_mm: -30.0..30.0, ..Phantom::default() }
}

pub fn images(phantom: &Phantom) -> Vec<Image> {
    let images = phantom.instances().into_iter().map(DefaultDicomObject::into_inner);
    // As words, the pixels can be written in either byte order.
    images.update(|image| set_words(image, words(image))).collect()
}

/// The small phantom's images, each changed with its index at hand.
pub fn changed(mut change: impl FnMut(usize, &mut Image)) -> Vec<Image> {
    let mut images = images(&small());
    images.iter_mut().enumerate().for_each(|(index, image)| change(index, image));
    images
}

/// Sets a text attribute to exactly these bytes.
pub fn set(image: &mut Image, tag: Tag, value: impl AsRef<[u8]>) {
    let vr = StandardDataDictionary.by_tag(tag).unwrap().vr.relaxed();
    let mut bytes = value.as_ref().to_vec();
    bytes.resize(bytes.len().next_multiple_of(2), b' ');
    // The writer accepts only text for these.
    let value = match vr {
        VR::DS | VR::IS | VR::UI | VR::CS => str::from_utf8(value.as_ref()).unwrap().into(),
        _ => PrimitiveValue::from(bytes),
    };
    image.put(DataElement::new(tag, vr, value));
}

pub fn set_numbers(image: &mut Image, tag: Tag, numbers: &[f64]) {
    set(image, tag, numbers.iter().map(|number| format!("{number:.7}")).join("\\"));
}

pub fn set_short(image: &mut Image, tag: Tag, value: u16) {
    image.put(DataElement::new(tag, VR::US, PrimitiveValue::from(value)));
}

pub fn set_items(image: &mut Image, tag: Tag, items: Vec<Image>) {
    image.put(DataElement::new(tag, VR::SQ, DataSetSequence::from(items)));
}

pub fn item(attributes: &[(Tag, &str)]) -> Image {
    let mut item = Image::new_empty();
    attributes.iter().for_each(|&(tag, value)| set(&mut item, tag, value));
    item
}

pub fn words(image: &Image) -> Vec<u16> {
    bytemuck::pod_collect_to_vec(&image.element(tags::PIXEL_DATA).unwrap().to_bytes().unwrap())
}

pub fn set_words(image: &mut Image, words: impl IntoIterator<Item = u16>) {
    let words = PrimitiveValue::U16(words.into_iter().collect());
    image.put(DataElement::new(tags::PIXEL_DATA, VR::OW, words));
}

/// Stores each of a phantom image's HU as another word.
pub fn store(image: &mut Image, word: impl Fn(i32) -> i32) {
    set_words(image, words(image).into_iter().map(|it| word(i32::from(it) - 1024) as u16));
}

/// The same image under a UID of its own.
pub fn twin(image: &Image, number: usize) -> Image {
    let mut twin = image.clone();
    set(&mut twin, tags::SOP_INSTANCE_UID, format!("2.25.{}", 1000 + number));
    twin
}

/// Where the pixels of a scan lie.
#[derive(Debug, Clone)]
pub struct Placement {
    pub shape: [usize; 2],
    pub across_mm: DVec3,
    pub down_mm: DVec3,
    /// The middle of each slice.
    pub centres_mm: Vec<DVec3>,
}

impl Placement {
    /// Scans a patient whose HU are known at every point.
    pub fn scan(&self, hu: impl Fn(DVec3) -> f64) -> Vec<Image> {
        let template = images(&Phantom { slices: 1, ..small() }).remove(0);
        let ([rows, columns], across, down) = (self.shape, self.across_mm, self.down_mm);
        let slice = |(index, &centre): (usize, &DVec3)| {
            let origin = centre - (across * (columns - 1) as f64 + down * (rows - 1) as f64) / 2.0;
            let cosines = [across, down].map(|axis| axis.normalize().to_array()).concat();
            let mut image = twin(&template, index);
            image.remove_element(tags::SLICE_THICKNESS);
            set(&mut image, tags::INSTANCE_NUMBER, index.to_string());
            set_short(&mut image, tags::ROWS, rows as u16);
            set_short(&mut image, tags::COLUMNS, columns as u16);
            set_numbers(&mut image, tags::IMAGE_POSITION_PATIENT, &origin.to_array());
            set_numbers(&mut image, tags::IMAGE_ORIENTATION_PATIENT, &cosines);
            set_numbers(&mut image, tags::PIXEL_SPACING, &[down.length(), across.length()]);
            let points = itertools::iproduct!(0..rows, 0..columns)
                .map(|(row, column)| origin + down * row as f64 + across * column as f64);
            set_words(&mut image, points.map(|point| (hu(point) + 1024.0).round() as u16));
            image
        };
        self.centres_mm.iter().enumerate().map(slice).collect()
    }
}

/// Classic images as one object of a multi-frame class. What they agree on becomes shared.
pub fn multi_frame(images: &[Image], class: &str) -> Image {
    let groups: [(Tag, &[Tag]); 4] = [
        (tags::PLANE_POSITION_SEQUENCE, &[tags::IMAGE_POSITION_PATIENT]),
        (tags::PLANE_ORIENTATION_SEQUENCE, &[tags::IMAGE_ORIENTATION_PATIENT]),
        (tags::PIXEL_MEASURES_SEQUENCE, &[tags::PIXEL_SPACING, tags::SLICE_THICKNESS]),
        (
            tags::PIXEL_VALUE_TRANSFORMATION_SEQUENCE,
            &[tags::RESCALE_INTERCEPT, tags::RESCALE_SLOPE],
        ),
    ];
    let mut object = images[0].clone();
    let (mut shared, mut frames) = (Image::new_empty(), vec![Image::new_empty(); images.len()]);
    for (group, members) in groups {
        let values = |image: &Image| {
            members.iter().filter_map(|&tag| image.get(tag).cloned()).collect::<Vec<_>>()
        };
        let holders = match images.iter().map(values).all_equal() {
            true => std::slice::from_mut(&mut shared),
            false => &mut frames[..],
        };
        for (holder, image) in holders.iter_mut().zip(images) {
            set_items(holder, group, vec![Image::from_element_iter(values(image))]);
        }
        object.retain(|element| !members.contains(&element.header().tag));
    }
    set(&mut object, tags::SOP_CLASS_UID, class);
    set(&mut object, tags::NUMBER_OF_FRAMES, images.len().to_string());
    set_items(&mut object, tags::SHARED_FUNCTIONAL_GROUPS_SEQUENCE, vec![shared]);
    set_items(&mut object, tags::PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE, frames);
    set_words(&mut object, images.iter().flat_map(words));
    object
}

pub fn enhanced(images: &[Image]) -> Image {
    multi_frame(images, uids::ENHANCED_CT_IMAGE_STORAGE)
}

pub fn file_in(transfer_syntax: &str, image: &Image) -> Bytes {
    let meta = FileMetaTableBuilder::new().transfer_syntax(transfer_syntax);
    let mut file = Vec::new();
    image.clone().with_meta(meta).unwrap().write_all(&mut file).unwrap();
    file.into()
}

pub fn file(image: &Image) -> Bytes {
    file_in(uids::EXPLICIT_VR_LITTLE_ENDIAN, image)
}

pub fn files(images: &[Image]) -> Vec<Bytes> {
    images.iter().map(file).collect()
}

pub fn find(bytes: &[u8], part: &[u8]) -> usize {
    bytes.windows(part.len()).position(|window| window == part).unwrap()
}

/// An explicit little-endian file with encoded elements put before its pixels.
pub fn with_elements(file: &[u8], elements: &[u8]) -> Bytes {
    let (header, pixels) = file.split_at(find(file, b"\xE0\x7F\x10\0OW"));
    [header, elements, pixels].concat().into()
}

/// A new folder that holds the files.
pub fn folder(files: &[Bytes]) -> TempDir {
    let folder = TempDir::new().unwrap();
    write(folder.path(), files);
    folder
}

pub fn write(folder: &Path, files: &[Bytes]) {
    fs::create_dir_all(folder).unwrap();
    for (index, file) in files.iter().enumerate() {
        fs::write(folder.join(format!("IM{index}")), file).unwrap();
    }
}

pub fn assemble(images: &[Image]) -> Result<Series, Declined> {
    series::assemble(files(images))
}

pub fn read_files(files: Vec<Bytes>) -> Result<Volume, Declined> {
    Volume::from_series(&series::assemble(files)?)
}

pub fn read(images: &[Image]) -> Result<Volume, Declined> {
    read_files(files(images))
}

/// Why a series is declined, if it is.
pub fn reason(images: &[Image]) -> Option<Reason> {
    read(images).err().map(|declined| declined.reason)
}

/// The same voxels, at the same places to within a micrometre.
#[track_caller]
pub fn assert_same(found: &Volume, expected: &Volume) {
    let grid = |it: &Volume| [it.origin_mm, it.spacing_mm].concat();
    assert_eq!(found.shape, expected.shape);
    let is_near = grid(found).iter().zip(grid(expected)).all(|(a, b)| (a - b).abs() < 1e-3);
    assert!(is_near, "{:?} is not {:?}", grid(found), grid(expected));
    let wrong = found.hu.iter().zip(&expected.hu).find_position(|(a, b)| a != b);
    assert_eq!(wrong, None, "a voxel's index, its value and the right one");
}

#[track_caller]
pub fn assert_small_phantom(found: Result<Volume, Declined>) {
    assert_same(&found.unwrap(), &small().volume());
}
