//! Kernels that training can differentiate. Each gives its result together with a closure that
//! turns the result's gradient into those of its inputs. All of it is f32.

mod adam;
mod conv;
mod depthwise;
mod norm;
mod pool;
mod product;
mod rows;

use std::fmt;
use std::sync::Arc;

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::NoCheckpointing;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::ops::FloatTensorOps;
use burn::backend::tensor::FloatTensor;
use burn::backend::{Autodiff, Flex, TensorMetadata};
use burn::tensor::{Shape, Tensor, TensorData};

pub use self::adam::{adam, squares};
pub use self::conv::convolve;
pub use self::depthwise::depthwise;
pub use self::norm::batch_norm;
pub use self::pool::max_pool;
pub use self::product::product;
pub use self::rows::{activate, cross_entropy, softmax};
use super::{FlexTensor, dense, values};

/// Values that one thread takes at a time.
const SHARE: usize = 1 << 14;

/// From a result's gradient, and which inputs want theirs, to the gradients of those.
trait Rule<const N: usize>:
    Fn(&FlexTensor, [bool; N]) -> [Option<FlexTensor>; N] + Send + Sync
{
}

impl<const N: usize, F> Rule<N> for F where
    F: Fn(&FlexTensor, [bool; N]) -> [Option<FlexTensor>; N] + Send + Sync
{
}

/// A kernel's input, of any rank.
struct Input {
    tensor: FloatTensor<Autodiff<Flex>>,
    is_autodiff: bool,
}

impl<const D: usize> From<Tensor<D>> for Input {
    fn from(tensor: Tensor<D>) -> Self {
        let is_autodiff = tensor.is_autodiff();
        let tensor = tensor.autodiff().try_into_primitive::<Autodiff<Flex>>();
        Self { tensor: tensor.expect("kernels run on the CPU"), is_autodiff }
    }
}

impl Input {
    fn dense(&self) -> FlexTensor {
        dense(self.tensor.primitive().clone())
    }
}

struct Step<const N: usize> {
    rule: Arc<dyn Rule<N>>,
    shapes: [Shape; N],
}

impl<const N: usize> fmt::Debug for Step<N> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shapes.fmt(formatter)
    }
}

impl<const N: usize> Backward<Flex, N> for Step<N> {
    type State = ();

    fn backward(self, ops: Ops<(), N>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let gradient = dense(gradients.consume::<Flex>(&ops.node));
        let results = (self.rule)(&gradient, ops.parents.each_ref().map(Option::is_some));
        for ((parent, result), shape) in ops.parents.into_iter().zip(results).zip(self.shapes) {
            if let Some((parent, result)) = parent.zip(result) {
                let result = if result.shape() == shape { result } else { result.reshape(shape) };
                gradients.register::<Flex>(parent.id, result);
            }
        }
    }
}

/// Enters a kernel's result into burn's graph. The rule's gradients may have any shape that fits.
fn record<const N: usize, const D: usize>(
    inputs: [Input; N],
    output: FlexTensor,
    rule: impl Fn(&FlexTensor, [bool; N]) -> [Option<FlexTensor>; N] + Send + Sync + 'static,
) -> Tensor<D> {
    if !inputs.iter().any(|input| input.is_autodiff) {
        return Tensor::from_primitive::<Flex>(output);
    }
    let shapes = inputs.each_ref().map(|input| input.tensor.primitive().shape());
    let nodes = inputs.each_ref().map(|input| input.tensor.node());
    let step = Step { rule: Arc::new(rule), shapes }.prepare::<NoCheckpointing>(nodes);
    Tensor::from_primitive::<Autodiff<Flex>>(match step.compute_bound().stateful() {
        OpsKind::Tracked(step) => step.finish((), output),
        OpsKind::UnTracked(step) => step.finish(output),
    })
}

fn flat(values: Vec<f32>) -> FlexTensor {
    let length = values.len();
    FlexTensor::from_data(TensorData::new(values, [length]))
}

/// burn's matrix product, which takes a transposed view without copying it.
fn matmul(left: FlexTensor, right: FlexTensor) -> FlexTensor {
    dense(Flex::float_matmul(left, right))
}
