//! Tensors in files: PyTorch checkpoints and safetensors.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::sync::Mutex;

use burn::tensor::{DType, Tensor, TensorData};
use bytes::Bytes;
use memmap2::{Mmap, MmapOptions};
use pytorch_reader::PytorchReader;
use safetensors::tensor::{Metadata, TensorView};
use safetensors::{Dtype, SafeTensors, View};

use super::weights::{Store, Stored};
use super::{Error, ops};

/// The tensors of one model, in one file or several.
pub struct Shards(Vec<Box<dyn Store>>);

impl Shards {
    /// Opens safetensors files, and any others as PyTorch saves them.
    pub fn open(paths: &[impl AsRef<Path>]) -> Result<Self, Error> {
        let open = |path: &Path| -> Result<Box<dyn Store>, Error> {
            Ok(match path.extension().is_some_and(|it| it == "safetensors") {
                true => Box::new(SafetensorsFile::open(path)?),
                false => Box::new(Checkpoint::open(path)?),
            })
        };
        paths.iter().map(|path| open(path.as_ref())).collect::<Result<_, _>>().map(Self)
    }
}

impl Store for Shards {
    fn read(&self, name: &str) -> Result<Stored, Error> {
        let mut results = self.0.iter().map(|shard| shard.read(name));
        let found = results.find(|it| !matches!(it, Err(Error::MissingTensor(_))));
        found.unwrap_or_else(|| Err(Error::MissingTensor(name.into())))
    }
}

/// A safetensors file. Each tensor is mapped only while it is in use, so loading a model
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

    pub(super) fn names(&self) -> Vec<String> {
        self.metadata.offset_keys()
    }

    /// The sizes of a tensor that has `D` of them.
    pub(super) fn shape<const D: usize>(&self, name: &str) -> Result<[usize; D], Error> {
        let info = self.metadata.info(name).ok_or_else(|| Error::MissingTensor(name.into()))?;
        let problem = "has the wrong number of axes";
        info.shape[..].try_into().map_err(|_| Error::UnusableTensor { name: name.into(), problem })
    }

    /// Refuses a NaN or an infinity in f32, which reading does not look for, to save the time.
    pub fn check_finite(&self) -> Result<(), Error> {
        let mut all = self.metadata.tensors().into_iter().filter(|(_, it)| it.dtype == Dtype::F32);
        all.try_for_each(|(name, _)| {
            check_finite(&name, bytemuck::cast_slice(&self.read(&name)?.bytes))
        })
    }

    /// Writes all its tensors, and those of `other` that `takes` names.
    pub fn save_with(&self, other: &Self, takes: fn(&str) -> bool, to: &Path) -> Result<(), Error> {
        let own = self.names().into_iter().map(|name| (self, name));
        let taken = other.names().into_iter().filter(|name| takes(name)).map(|name| (other, name));
        let all = own.chain(taken).map(|(file, name)| file.read(&name).map(|it| (name, it)));
        save_stored(&all.collect::<Result<_, _>>()?, to)
    }
}

impl Store for SafetensorsFile {
    fn read(&self, name: &str) -> Result<Stored, Error> {
        let info = self.metadata.info(name).ok_or_else(|| Error::MissingTensor(name.into()))?;
        let (start, end) = info.data_offsets;
        let offset = self.data_start + start;
        let mapped =
            map(&self.file, MmapOptions::new().offset(offset as u64).len(end - start).populate())?;
        let dtype = match info.dtype {
            Dtype::F32 if offset.is_multiple_of(align_of::<f32>()) => {
                return Ok(Stored { shape: info.shape.clone(), bytes: Bytes::from_owner(mapped) });
            }
            Dtype::F64 => Some(DType::F64),
            Dtype::F32 => Some(DType::F32),
            Dtype::F16 => Some(DType::F16),
            Dtype::BF16 => Some(DType::BF16),
            _ => None,
        };
        convert(name, mapped.to_vec(), &info.shape, dtype)
    }
}

/// Numbers of any floating-point type, as f32.
fn convert(
    name: &str,
    bytes: Vec<u8>,
    shape: &[usize],
    dtype: Option<DType>,
) -> Result<Stored, Error> {
    let unusable = |problem| Error::UnusableTensor { name: name.into(), problem };
    let dtype = dtype.ok_or_else(|| unusable("does not hold floating-point numbers"))?;
    let data = TensorData::from_bytes_vec(bytes, shape.to_vec(), dtype);
    let values: Vec<f32> = data.try_into_vec_as().map_err(|_| unusable("is cut short"))?;
    check_finite(name, &values)?;
    Ok(Stored::new(shape.into(), values))
}

fn check_finite(name: &str, values: &[f32]) -> Result<(), Error> {
    if values.iter().all(|value| value.is_finite()) {
        return Ok(());
    }
    Err(Error::UnusableTensor { name: name.into(), problem: "holds a NaN or an infinity" })
}

fn save_stored(tensors: &BTreeMap<String, Stored>, path: &Path) -> Result<(), Error> {
    let views = tensors
        .iter()
        .map(|(name, it)| Ok((name, TensorView::new(Dtype::F32, it.shape.clone(), &it.bytes)?)));
    Ok(safetensors::serialize_to_file(views.collect::<Result<Vec<_>, Error>>()?, None, path)?)
}

/// Writes named, flat tensors in the given shapes. Each leaves its device only as it is written.
pub(super) fn save(
    path: &Path,
    tensors: impl IntoIterator<Item = (String, Vec<usize>, Tensor<1>)>,
) -> Result<(), Error> {
    struct Unread(Vec<usize>, Tensor<1>);
    impl View for Unread {
        fn dtype(&self) -> Dtype {
            Dtype::F32
        }
        fn shape(&self) -> &[usize] {
            &self.0
        }
        fn data(&self) -> Cow<'_, [u8]> {
            bytemuck::cast_slice(&ops::to_vec(self.1.clone())).to_vec().into()
        }
        fn data_len(&self) -> usize {
            self.1.dims()[0] * size_of::<f32>()
        }
    }
    let views = tensors.into_iter().map(|(name, shape, tensor)| (name, Unread(shape, tensor)));
    Ok(safetensors::serialize_to_file(views, None, path)?)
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
        save_stored(&self.used.into_inner().expect("no reader panicked"), path)
    }
}

impl Store for Checkpoint {
    fn read(&self, name: &str) -> Result<Stored, Error> {
        let tensor = self.reader.get(name).ok_or_else(|| Error::MissingTensor(name.into()))?;
        let dtype = match tensor.dtype() {
            pytorch_reader::DType::F64 => Some(DType::F64),
            pytorch_reader::DType::F32 => Some(DType::F32),
            pytorch_reader::DType::F16 => Some(DType::F16),
            pytorch_reader::DType::BF16 => Some(DType::BF16),
            _ => None,
        };
        let stored = convert(name, tensor.read()?, tensor.shape(), dtype)?;
        self.used.lock().expect("no reader panicked").insert(name.into(), stored.clone());
        Ok(stored)
    }
}
