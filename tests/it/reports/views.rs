//! The views' sides, scale and outline.

use ctscribe::lungs::Lungs;
use ctscribe::phantom::Phantom;
use ctscribe::report::{View, Views};
use ctscribe::sr::Kind;
use ctscribe::volume::Volume;
use dicom_dictionary_std::tags;
use itertools::Itertools;
use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster};

use super::fixtures::{bytes, draft, parse};

fn phantom() -> (Volume, Lungs) {
    let volume = Phantom::default().volume();
    let lungs = Lungs::find(&volume).unwrap();
    (volume, lungs)
}

/// The first and last column, and the first and last row, of the pixels that are `chosen`.
fn extent(view: &View, chosen: impl Fn(u8) -> bool) -> [(usize, usize); 2] {
    let pixels = view.pixels().iter().positions(|&pixel| chosen(pixel)).collect_vec();
    [|pixel| pixel % View::COLUMNS, |pixel| pixel / View::COLUMNS].map(
        |coordinate: fn(usize) -> usize| {
            pixels.iter().copied().map(coordinate).minmax().into_option().unwrap()
        },
    )
}

/// The phantom's views with every voxel black but those that are `white`, by their mm from the lungs' centre.
fn painted(white: impl Fn([f64; 3]) -> bool) -> Views {
    let (mut volume, lungs) = phantom();
    let voxels = volume.shape.map(|length| 0..length).into_iter().multi_cartesian_product();
    for (hu, voxel) in volume.hu.iter_mut().zip(voxels) {
        let offset_mm = [0, 1, 2].map(|axis| {
            let centre = (lungs.bounds[axis].start + lungs.bounds[axis].end - 1) as f64 / 2.0;
            (voxel[axis] as f64 - centre) * volume.spacing_mm[axis]
        });
        *hu = if white(offset_mm) { 150 } else { -1350 };
    }
    Views::new(&volume, &lungs)
}

fn is_bright(pixel: u8) -> bool {
    (128..View::OUTLINE).contains(&pixel)
}

#[test]
fn the_patients_left_is_on_the_right_and_head_and_front_are_up() {
    let (middle_column, middle_row) = (View::COLUMNS / 2, View::ROWS / 2);
    let left_and_superior = painted(|[z, _, x]| x > 20.0 && z > 20.0);
    let [columns, rows] = extent(&left_and_superior.coronal, is_bright);
    assert!(columns.0 > middle_column && rows.1 < middle_row);
    let left_and_anterior = painted(|[_, y, x]| x > 20.0 && y < -20.0);
    let [columns, rows] = extent(&left_and_anterior.axial, is_bright);
    assert!(columns.0 > middle_column && rows.1 < middle_row);
}

#[test]
fn the_picture_marks_each_side() {
    const COLUMNS: usize = 1024;
    let object = parse(&bytes(Kind::Picture, &draft()));
    let rgb = object.element(tags::PIXEL_DATA).unwrap().to_bytes().unwrap();
    let red = rgb.iter().step_by(3).copied().collect_vec();
    // The column and row of each place where the letter stands on the picture's right half.
    let find = |letter| {
        let glyph = get_raster(letter, FontWeight::Bold, RasterHeight::Size20).unwrap();
        let is_at = |&at: &usize| {
            glyph.rows().zip(red[at..].chunks(COLUMNS)).all(|(ink, row)| row.starts_with(ink))
        };
        let places = (0..red.len() - glyph.height() * COLUMNS)
            .filter(|at| at % COLUMNS >= COLUMNS / 2)
            .filter(is_at);
        places.map(|at| (at % COLUMNS, at / COLUMNS)).collect_vec()
    };
    let (right, left) = (find('R'), find('L'));
    assert_eq!((right.len(), left.len()), (2, 2));
    assert!(
        right.iter().zip(&left).all(|(right, left)| right.0 + 400 < left.0 && right.1 == left.1)
    );
    let downwards = [find('H')[0], right[0], find('F')[0], find('A')[0], right[1], find('P')[0]];
    assert!(downwards.is_sorted_by_key(|(_, row)| row));
}

#[test]
fn a_ball_is_round_and_of_one_size_in_both_views() {
    let views = painted(|offset_mm| offset_mm.iter().map(|mm| mm * mm).sum::<f64>() < 70.0 * 70.0);
    let extents = [extent(&views.coronal, is_bright), extent(&views.axial, is_bright)];
    let diameters = extents.concat().into_iter().map(|(first, last)| last - first);
    let (least, most) = diameters.minmax().into_option().unwrap();
    assert!(least > 100 && most * 100 < least * 106, "{least} to {most} pixels");
}

#[test]
fn the_outline_goes_round_both_lungs_and_fits() {
    let (volume, lungs) = phantom();
    let views = Views::new(&volume, &lungs);
    for view in [&views.coronal, &views.axial] {
        let [columns, rows] = extent(view, |pixel| pixel == View::OUTLINE);
        assert!((10..View::COLUMNS / 3).contains(&columns.0), "{columns:?}");
        assert!((View::COLUMNS * 2 / 3..View::COLUMNS - 10).contains(&columns.1), "{columns:?}");
        assert!(rows.0 > 10 && rows.1 < View::ROWS - 10, "{rows:?}");
    }
}

#[test]
fn a_damaged_view_is_refused() {
    // The last is a valid stream of no pixels.
    for stored in [r#""not hex""#, r#""00ff""#, r#""789c030000000001""#] {
        assert!(serde_json::from_str::<View>(stored).is_err());
    }
}
