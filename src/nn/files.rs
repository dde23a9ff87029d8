//! Tensors in files: PyTorch checkpoints and safetensors.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::sync::Mutex;

use burn::tensor::{DType, TensorData};
use bytes::Bytes;
use memmap2::{Mmap, MmapOptions};
use pytorch_reader::PytorchReader;
use safetensors::tensor::{Metadata, TensorView};
use safetensors::{Dtype, SafeTensors};

use super::Error;
use super::weights::{Store, Stored};

/// A safetensors file of f32 tensors. Each is mapped only while it is in use, so loading a model
/// does not hold the file and the packed weights in memory together.
pub struct SafetensorsFile {
    file: File,
    data_start: usize,
    metadata: Metadata,
}

impl SafetensorsFile {
    /// Reads the list of tensors.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let file = File::open(path)?;
        let (header_bytes, metadata) =
            SafeTensors::read_metadata(&map(&file, &MmapOptions::new())?)?;
        Ok(Self { file, data_start: size_of::<u64>() + header_bytes, metadata })
    }
}

impl Store for SafetensorsFile {
    fn read(&self, name: &str) -> Result<Stored, Error> {
        let info = self.metadata.info(name).ok_or_else(|| Error::MissingTensor(name.into()))?;
        let (start, end) = info.data_offsets;
        let offset = self.data_start + start;
        if info.dtype != Dtype::F32 || !offset.is_multiple_of(align_of::<f32>()) {
            return Err(Error::UnusableTensor { name: name.into(), problem: "is not aligned f32" });
        }
        let mapped =
            map(&self.file, MmapOptions::new().offset(offset as u64).len(end - start).populate())?;
        Ok(Stored { shape: info.shape.clone(), bytes: Bytes::from_owner(mapped) })
    }
}

#[expect(unsafe_code, reason = "a copy of 2 GB would double the time to start")]
fn map(file: &File, options: &MmapOptions) -> std::io::Result<Mmap> {
    // SAFETY: a bundle's files are written once, before the bundle gets its name.
    unsafe { options.map(file) }
}

/// A state dict as `torch.save` writes it. No code in it is run. It remembers what was read, so
/// that aliases and layers that only training uses stay behind.
pub struct Checkpoint {
    reader: PytorchReader,
    used: Mutex<BTreeMap<String, Stored>>,
}

impl Checkpoint {
    /// Reads the list of tensors.
    pub fn open(path: &Path) -> Result<Self, Error> {
        Ok(Self { reader: PytorchReader::new(path)?, used: Mutex::default() })
    }

    /// Writes the tensors that were read as safetensors.
    pub fn save_used(self, path: &Path) -> Result<(), Error> {
        let used = self.used.into_inner().expect("no reader panicked");
        let views = used.iter().map(|(name, it)| {
            Ok((name, TensorView::new(Dtype::F32, it.shape.clone(), &it.bytes)?))
        });
        Ok(safetensors::serialize_to_file(views.collect::<Result<Vec<_>, Error>>()?, None, path)?)
    }
}

impl Store for Checkpoint {
    fn read(&self, name: &str) -> Result<Stored, Error> {
        let unusable = |problem| Error::UnusableTensor { name: name.into(), problem };
        let tensor = self.reader.get(name).ok_or_else(|| Error::MissingTensor(name.into()))?;
        let dtype = match tensor.dtype() {
            pytorch_reader::DType::F64 => DType::F64,
            pytorch_reader::DType::F32 => DType::F32,
            pytorch_reader::DType::F16 => DType::F16,
            pytorch_reader::DType::BF16 => DType::BF16,
            _ => return Err(unusable("does not hold floating-point numbers")),
        };
        let shape = tensor.shape().to_vec();
        let data = TensorData::from_bytes_vec(tensor.read()?, shape.clone(), dtype);
        let values: Vec<f32> = data.try_into_vec_as().map_err(|_| unusable("is cut short"))?;
        if !values.iter().all(|value| value.is_finite()) {
            return Err(unusable("holds a NaN or an infinity"));
        }
        let stored = Stored { shape, bytes: Bytes::from_owner(Floats(values)) };
        self.used.lock().expect("no reader panicked").insert(name.into(), stored.clone());
        Ok(stored)
    }
}

/// Bytes that are known to be aligned for f32.
struct Floats(Vec<f32>);

impl AsRef<[u8]> for Floats {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}
