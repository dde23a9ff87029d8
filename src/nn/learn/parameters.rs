//! A network's tensors by name, with their gradients and the optimiser's moments.
//!
//! A network is built anew for each pass, from these. A tensor is made when it is first asked for.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use burn::tensor::Tensor;
use sha2::{Digest, Sha256};

use crate::nn::Error;
use crate::nn::engine::Engine;
use crate::nn::files::{self, SafetensorsFile};
use crate::nn::ops::{self, Adam, Dropout, Statistic};
use crate::nn::weights::{Store, Stored};

/// In a saved state, these stand before a tensor's name for its moments.
const MOMENTS: [&str; 2] = ["adam.mean.", "adam.square."];
const STEPS: &str = "adam.steps";

/// How a new tensor is filled.
#[derive(Debug, Clone, Copy)]
pub enum Start {
    Constant(f32),
    /// Uniform noise with this standard deviation.
    Noise(f32),
}

struct Parameter {
    shape: Vec<usize>,
    /// Flat, as the rest are.
    value: Statistic,
    gradient: Option<Tensor<1>>,
    moments: Option<[Tensor<1>; 2]>,
}

impl Parameter {
    fn value(&self) -> Tensor<1> {
        self.value.lock().expect("no pass panicked").clone()
    }
}

pub struct Parameters {
    engine: Engine,
    seed: u64,
    all: Mutex<BTreeMap<String, Parameter>>,
    /// Adam's steps, and the passes since the last one.
    steps: u32,
    passes: u32,
}

impl Parameters {
    pub fn new(engine: Engine, seed: u64) -> Self {
        Self { engine, seed, all: Mutex::default(), steps: 0, passes: 0 }
    }

    fn all(&self) -> MutexGuard<'_, BTreeMap<String, Parameter>> {
        self.all.lock().expect("no pass panicked")
    }

    /// Each purpose draws its own numbers, so the order of asking changes nothing.
    fn seed_for(&self, purpose: &str) -> u64 {
        let hash =
            Sha256::new().chain_update(self.seed.to_le_bytes()).chain_update(purpose).finalize();
        u64::from_le_bytes(std::array::from_fn(|index| hash[index]))
    }

    fn upload(&self, values: Vec<f32>) -> Tensor<1> {
        let length = values.len();
        self.engine.floats(values, [length])
    }

    fn insert(&self, name: &str, shape: &[usize], values: Vec<f32>) {
        let value = Arc::new(Mutex::new(self.upload(values)));
        self.all().insert(
            name.into(),
            Parameter { shape: shape.into(), value, gradient: None, moments: None },
        );
    }

    fn get(&self, name: &str, shape: &[usize], start: Start) -> Result<Statistic, Error> {
        if !self.all().contains_key(name) {
            let mut rng = fastrand::Rng::with_seed(self.seed_for(name));
            let values = (0..shape.iter().product::<usize>()).map(|_| match start {
                Start::Constant(value) => value,
                Start::Noise(deviation) => (rng.f32() - 0.5) * 12_f32.sqrt() * deviation,
            });
            self.insert(name, shape, values.collect());
        }
        let parameter = &self.all()[name];
        Stored::check_shape(name, &parameter.shape, shape)?;
        Ok(parameter.value.clone())
    }

    /// Replaces each tensor for which `source_name` names one in `store`.
    pub fn adopt(
        &mut self,
        store: &dyn Store,
        source_name: impl Fn(&str) -> Option<String>,
    ) -> Result<(), Error> {
        let shapes: Vec<_> =
            self.all().iter().map(|(name, it)| (name.clone(), it.shape.clone())).collect();
        for (name, shape) in shapes {
            let Some(source) = source_name(&name) else { continue };
            let stored = store.read(&source)?;
            Stored::check_shape(&source, &stored.shape, &shape)?;
            self.insert(&name, &shape, stored.to_vec());
        }
        Ok(())
    }

    /// Tensors of the same names and shapes, from `store`.
    pub fn read_like(&self, store: &dyn Store) -> Result<Self, Error> {
        let (copy, names) = (
            Self::new(self.engine.clone(), self.seed),
            self.all().keys().cloned().collect::<Vec<_>>(),
        );
        for name in names {
            let stored = store.read(&name)?;
            copy.insert(&name, &stored.shape, stored.to_vec());
        }
        Ok(copy)
    }

    /// A pass in which the tensors that `learns` names get gradients.
    pub fn pass(&self, learns: fn(&str) -> bool, dropout: f64) -> Pass<'_> {
        Pass { parameters: self, learns, dropout, leaves: Mutex::default() }
    }

    /// Adds the gradients of a pass's loss, and returns the loss.
    pub fn learn(&mut self, loss: Tensor<1>, leaves: Leaves) -> Result<f32, Error> {
        let value = ops::to_vec(loss.clone())[0];
        if !value.is_finite() {
            return Err(Error::Diverged);
        }
        let mut gradients = loss.backward();
        for (name, leaf) in leaves {
            let Some(new) = leaf.grad_remove(&mut gradients) else { continue };
            let mut all = self.all();
            let gradient = &mut all.get_mut(&name).expect("the pass asked for it").gradient;
            *gradient = Some(gradient.take().into_iter().fold(new, Tensor::add));
        }
        self.passes += 1;
        Ok(value)
    }

    /// AdamW, on the mean of the gradients since the last step.
    pub fn step(&mut self, learning_rate: f64, weight_decay: f64) {
        self.step_scaled(1.0, learning_rate, weight_decay);
    }

    /// The same, with that mean shortened to `max_norm` if it is longer.
    pub fn step_within(&mut self, max_norm: f32, learning_rate: f64, weight_decay: f64) {
        let gradients: Vec<_> = self.all().values().filter_map(|it| it.gradient.clone()).collect();
        let norm = self.engine.length(gradients) / self.passes as f32;
        self.step_scaled((max_norm / norm).min(1.0), learning_rate, weight_decay);
    }

    fn step_scaled(&mut self, scale: f32, learning_rate: f64, weight_decay: f64) {
        self.steps += 1;
        let mut step =
            Adam::new(self.steps, std::mem::take(&mut self.passes), learning_rate, weight_decay);
        step.gradient_scale *= scale;
        for parameter in self.all().values_mut() {
            let Some(gradient) = parameter.gradient.take() else { continue };
            let zeros = || [(); 2].map(|()| gradient.zeros_like());
            let [means, squares] = parameter.moments.take().unwrap_or_else(zeros);
            // Taken out, so that it has one owner and is updated in place.
            let mut value = parameter.value.lock().expect("no pass panicked");
            let weights = std::mem::replace(&mut *value, self.engine.zeros([1]));
            let [weights, means, squares] =
                self.engine.adam(step, [weights, means, squares], gradient);
            (*value, parameter.moments) = (weights, Some([means, squares]));
        }
    }

    pub fn forget_moments(&mut self) {
        (self.steps, self.passes) = (0, 0);
        self.all().values_mut().for_each(|it| (it.gradient, it.moments) = (None, None));
    }

    /// Writes the tensors that `keeps` names.
    pub fn save_values(&self, path: &Path, keeps: impl Fn(&str) -> bool) -> Result<(), Error> {
        let all = self.all();
        let kept = all.iter().filter(|(name, _)| keeps(name));
        files::save(path, kept.map(|(name, it)| (name.clone(), it.shape.clone(), it.value())))
    }

    /// Writes all that a run needs to go on after a step.
    pub fn save_state(&self, path: &Path) -> Result<(), Error> {
        let mut tensors = vec![(STEPS.into(), vec![1], self.upload(vec![self.steps as f32]))];
        for (name, parameter) in self.all().iter() {
            let moments = MOMENTS.into_iter().zip(parameter.moments.clone().into_iter().flatten());
            let parts = moments.chain([("", parameter.value())]);
            tensors.extend(
                parts.map(|(prefix, it)| (format!("{prefix}{name}"), parameter.shape.clone(), it)),
            );
        }
        files::save(path, tensors)
    }

    pub fn restore_state(&mut self, path: &Path) -> Result<(), Error> {
        let file = SafetensorsFile::open(path)?;
        self.all().clear();
        for name in file.names().iter().filter(|name| !name.starts_with("adam.")) {
            let stored = file.read(name)?;
            self.insert(name, &stored.shape, stored.to_vec());
            let moment =
                |prefix| Some(self.upload(file.read(&format!("{prefix}{name}")).ok()?.to_vec()));
            let [means, squares] = MOMENTS.map(moment);
            self.all().get_mut(name).expect("just inserted").moments =
                means.zip(squares).map(Into::into);
        }
        (self.steps, self.passes) = (file.read(STEPS)?.to_vec().iter().sum::<f32>() as u32, 0);
        Ok(())
    }
}

impl Store for Parameters {
    fn read(&self, name: &str) -> Result<Stored, Error> {
        let found = self.all().get(name).map(|it| (it.shape.clone(), it.value()));
        let (shape, value) = found.ok_or_else(|| Error::MissingTensor(name.into()))?;
        Ok(Stored::new(shape, ops::to_vec(value)))
    }
}

/// The tensors whose gradients a pass collects.
pub type Leaves = Vec<(String, Tensor<1>)>;

/// One building and running of a network.
pub struct Pass<'a> {
    parameters: &'a Parameters,
    learns: fn(&str) -> bool,
    dropout: f64,
    leaves: Mutex<Leaves>,
}

impl Pass<'_> {
    pub fn weight<const D: usize>(
        &self,
        name: &str,
        shape: [usize; D],
        start: Start,
    ) -> Result<Tensor<D>, Error> {
        let mut value =
            self.parameters.get(name, &shape, start)?.lock().expect("no pass panicked").clone();
        if (self.learns)(name) {
            value = value.autodiff().require_grad();
            self.leaves.lock().expect("no pass panicked").push((name.into(), value.clone()));
        }
        Ok(value.reshape(shape))
    }

    pub fn statistic(&self, name: &str, shape: &[usize], start: Start) -> Result<Statistic, Error> {
        self.parameters.get(name, shape, start)
    }

    pub fn dropout(&self, name: &str) -> Dropout {
        let Parameters { steps, passes, .. } = self.parameters;
        Dropout {
            share: self.dropout,
            seed: self.parameters.seed_for(&format!("{name} {steps} {passes}")),
        }
    }

    pub fn into_leaves(self) -> Leaves {
        self.leaves.into_inner().expect("no pass panicked")
    }
}
