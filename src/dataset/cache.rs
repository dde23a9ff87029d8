//! Prepared volumes on disk, so that a scan is decoded and resampled once.
//!
//! An entry is a line of JSON with the scan's facts or the reason to decline it, then the packed
//! voxels, then their CRC-32. Its name is a hash of all that it was made from.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Once};
use std::{iter, panic, thread};

use anyhow::Context;
use itertools::Itertools;
use sha2::{Digest, Sha256};

use super::source::Source;
use super::{Sample, Unusable, packed};
use crate::outcome::{Declined, Reason};
use crate::series::Facts;
use crate::volume::Grid;
use crate::{atomic, progress};

/// Another release may read, crop or pack a scan differently.
const MADE_BY: &str = concat!("ctscribe ", env!("CARGO_PKG_VERSION"), ", format 1");
/// Scans in memory at a time, each of up to a gigabyte. Each also uses every core.
const MAX_THREADS: usize = 8;

/// A folder of prepared volumes. Any number of grids and processes can share one.
#[derive(Debug, Clone)]
pub struct Cache {
    folder: PathBuf,
    grid: Grid,
    warned: Arc<Once>,
}

/// A sample that serving would accept too.
#[derive(Debug, Clone, PartialEq)]
pub struct Prepared {
    /// Its row.
    pub sample: Sample,
    /// What its headers and its row say.
    pub facts: Facts,
    entry: PathBuf,
}

impl Cache {
    /// The folder is made when it is first needed.
    pub fn open(folder: &Path, grid: &Grid) -> Self {
        Self { folder: folder.into(), grid: grid.clone(), warned: Arc::new(Once::new()) }
    }

    /// Prepares, in parallel, the samples that the cache lacks. Both lists keep their order.
    pub fn prepare(&self, samples: Vec<Sample>) -> (Vec<Prepared>, Vec<Unusable>) {
        let bar = progress::bar("Preparing scans", samples.len());
        let queue = Mutex::new(samples.into_iter().enumerate());
        let work = || -> Vec<_> {
            iter::from_fn(|| queue.lock().expect("taking a sample cannot panic").next())
                .map(|(index, sample)| (index, self.prepare_one(sample)))
                .inspect(|_| bar.inc(1))
                .collect()
        };
        // Not on rayon, where a thread that waits inside one scan would start on another.
        let results = thread::scope(|scope| {
            let workers = (0..threads()).map(|_| scope.spawn(work)).collect_vec();
            workers.into_iter().flat_map(|worker| rethrow(worker.join())).collect_vec()
        });
        results.into_iter().sorted_by_key(|it| it.0).map(|it| it.1).partition_result()
    }

    /// What serving feeds a model, to 16 bits. An entry that is lost or damaged is made again.
    pub fn load(&self, prepared: &Prepared) -> anyhow::Result<Vec<f32>> {
        if let Some(volume) = fs::read(&prepared.entry).ok().and_then(|it| self.volume(&it)) {
            return Ok(volume);
        }
        let made = self.make(&prepared.sample.source, &prepared.entry);
        let (_, entry) = made.context("cannot read a scan again that the cache has lost")?;
        Ok(self.volume(&entry).expect("a fresh entry is sound"))
    }

    /// Loads in order, while other threads load the next few.
    pub fn ahead<'a>(
        &'a self,
        prepared: impl IntoIterator<Item = &'a Prepared>,
    ) -> impl Iterator<Item = anyhow::Result<Vec<f32>>> {
        let mut starts = prepared.into_iter().map(|prepared| {
            let (cache, prepared) = (self.clone(), prepared.clone());
            thread::spawn(move || cache.load(&prepared))
        });
        let mut loading: VecDeque<_> = starts.by_ref().take(threads()).collect();
        iter::from_fn(move || {
            let volume = rethrow(loading.pop_front()?.join());
            loading.extend(starts.next());
            Some(volume)
        })
    }

    /// What `derive` makes of a scan's volume. It is kept beside the scan's entry, under `name`.
    pub fn derived(
        &self,
        prepared: &Prepared,
        name: &str,
        derive: impl FnOnce(Vec<f32>) -> anyhow::Result<Vec<f32>>,
    ) -> anyhow::Result<Vec<f32>> {
        let path = prepared.entry.with_extension(name);
        if let Some(kept) = fs::read(&path).ok().as_deref().and_then(checked) {
            return Ok(kept.as_chunks().0.iter().map(|&it| f32::from_le_bytes(it)).collect());
        }
        let values = derive(self.load(prepared)?)?;
        let mut bytes = values.iter().flat_map(|it| it.to_le_bytes()).collect_vec();
        bytes.extend(checksum(&bytes));
        atomic::write_bytes(&path, bytes)?;
        Ok(values)
    }

    fn prepare_one(&self, sample: Sample) -> Result<Prepared, Unusable> {
        let find = || -> anyhow::Result<_> {
            let entry = self.entry(&sample.source)?;
            let facts = match heading(&entry) {
                Some(heading) => heading?,
                None => self.make(&sample.source, &entry)?.0,
            };
            Ok((facts, entry))
        };
        match find() {
            Ok((mut facts, entry)) => {
                facts.age_years = facts.age_years.or(sample.age_years);
                facts.contrast |= sample.contrast;
                Ok(Prepared { sample, facts, entry })
            }
            Err(error) => Err(Unusable { id: sample.id, reason: format!("{error:#}") }),
        }
    }

    fn entry(&self, source: &Source) -> anyhow::Result<PathBuf> {
        let mut hasher = Sha256::new_with_prefix(serde_json::to_vec(&(MADE_BY, &self.grid))?);
        source.hash(&mut hasher)?;
        let name = hex::encode(&hasher.finalize()[..16]);
        Ok(self.folder.join(&name[..2]).join(name))
    }

    /// Reads the scan, keeps its entry if it can, and returns that too.
    fn make(&self, source: &Source, entry: &Path) -> anyhow::Result<(Facts, Vec<u8>)> {
        let prepared = source.prepare(&self.grid)?;
        let mut bytes = serde_json::to_vec(&prepared.as_ref().map(|(facts, _)| facts))?;
        bytes.push(b'\n');
        if let Ok((_, volume)) = &prepared {
            let voxels = packed::pack(volume, &self.grid);
            bytes.extend(&voxels);
            bytes.extend(checksum(&voxels));
        }
        // Memory may be there another time.
        let is_lasting = !prepared.as_ref().is_err_and(|it| it.reason == Reason::TooLarge);
        if is_lasting && let Err(error) = atomic::write_bytes(entry, &bytes) {
            self.warned.call_once(|| {
                tracing::warn!(
                    "scans that the cache cannot keep are prepared at each use: {error:#}"
                );
            });
        }
        Ok((prepared?.0, bytes))
    }

    fn volume(&self, entry: &[u8]) -> Option<Vec<f32>> {
        packed::unpack(checked(&entry[memchr::memchr(b'\n', entry)? + 1..])?, &self.grid)
    }
}

fn heading(entry: &Path) -> Option<Result<Facts, Declined>> {
    serde_json::from_str(&BufReader::new(File::open(entry).ok()?).lines().next()?.ok()?).ok()
}

/// The bytes before a checksum, if it is theirs.
fn checked(bytes: &[u8]) -> Option<&[u8]> {
    let (content, stored) = bytes.split_last_chunk()?;
    (!content.is_empty() && *stored == checksum(content)).then_some(content)
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum().to_le_bytes()
}

fn threads() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS)
}

fn rethrow<T>(joined: thread::Result<T>) -> T {
    joined.unwrap_or_else(|payload| panic::resume_unwind(payload))
}
