//! A view of the lungs as a PNG with a palette.

use std::io::Read;

use flate2::read::ZlibEncoder;
use flate2::{Compression, Crc};

use crate::report::View;

const SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";
/// Eight bits a pixel, with a palette, and no interlacing.
const FORMAT: [u8; 5] = [8, 3, 0, 0, 0];
const NO_FILTER: &[u8] = &[0];

pub fn encode(view: &View) -> Vec<u8> {
    let size = [View::COLUMNS, View::ROWS].map(|it| (it as u32).to_be_bytes());
    let palette = (0..=u8::MAX).flat_map(View::colour).collect();
    let rows = view.pixels().chunks(View::COLUMNS).flat_map(|row| [NO_FILTER, row]);
    let (rows, mut packed) = (rows.collect::<Vec<_>>().concat(), Vec::new());
    let mut packer = ZlibEncoder::new(&rows[..], Compression::new(2));
    packer.read_to_end(&mut packed).expect("it reads from memory");

    let header = [size.as_flattened(), &FORMAT].concat();
    let chunks = [(b"IHDR", header), (b"PLTE", palette), (b"IDAT", packed), (b"IEND", Vec::new())];
    let mut file = SIGNATURE.to_vec();
    for (kind, data) in chunks {
        let mut crc = Crc::new();
        crc.update(kind);
        crc.update(&data);
        let length = (data.len() as u32).to_be_bytes();
        file.extend([&length[..], kind, &data, &crc.sum().to_be_bytes()].concat());
    }
    file
}
