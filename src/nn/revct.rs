//! RevCT: COLIPRI's features, a logistic regression for each label, and its calibration.

use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};

use super::Error;
use super::colipri::{Colipri, ColipriConfig};
use super::engine::Engine;
use super::weights::{Store, Stored, Weights};
use crate::label::Label;
use crate::volume::Grid;

/// The sizes of a RevCT.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RevCtConfig {
    /// From a volume to one vector.
    pub colipri: ColipriConfig,
    /// The label of each row of the heads' tensors.
    pub rows: Vec<Label>,
}

/// What RevCT says of one label.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Verdict {
    /// The calibrated score.
    pub probability: f32,
    /// Whether the logit reaches the threshold that its makers chose.
    pub reaches_threshold: bool,
}

/// The whole network, ready to run.
pub struct RevCt {
    encoder: Colipri,
    /// In label order.
    heads: Vec<Head>,
}

impl RevCt {
    /// Reads every tensor that the network needs, and refuses by name one that does not fit.
    pub fn load(
        store: &dyn Store,
        config: &RevCtConfig,
        grid: &Grid,
        engine: &Engine,
    ) -> Result<Self, Error> {
        let RevCtConfig { colipri, rows } = config;
        if !rows.iter().sorted().eq(&Label::ALL) {
            return Err(Error::Sizes("RevCT's heads must have each of the 18 labels once"));
        }
        let weights = Weights::new(store, engine);
        if weights.get("scaler.scale", [colipri.features])?.view().iter().any(|&it| it <= 0.0) {
            let (name, problem) = ("scaler.scale".into(), "must be positive");
            return Err(Error::UnusableTensor { name, problem });
        }
        let weight = weights.get("head.original_weight", [rows.len(), colipri.features])?;
        let bias = weights.get("head.original_bias", [rows.len()])?;
        let thresholds = weights.get("decision.threshold_bias", [rows.len()])?;
        let head = |row: usize| {
            Ok::<_, Error>(Head {
                weight: weight.view().row(row).to_vec(),
                bias: bias.view()[row],
                threshold: thresholds.view()[row].into(),
                calibration: Calibration::load(store, row)?,
            })
        };
        let heads = (0..rows.len()).sorted_by_key(|&row| rows[row]).map(head).try_collect()?;
        Ok(Self { encoder: Colipri::new(store, *colipri, grid.shape, engine)?, heads })
    }

    /// Each label's probability at the threshold that its makers chose.
    pub fn thresholds(&self) -> Vec<f32> {
        self.heads.iter().map(|head| head.calibration.of(head.threshold)).collect()
    }

    /// Scores a volume on the network's grid, in label order.
    pub fn classify(&self, volume: Vec<f32>) -> Result<Vec<Verdict>, Error> {
        let features = self.encoder.features(volume)?;
        Ok(self.heads.iter().map(|head| head.judge(&features)).collect())
    }
}

/// So small that it runs here, exactly, whatever the device and the precision.
struct Head {
    weight: Vec<f32>,
    bias: f32,
    /// A logit.
    threshold: f64,
    calibration: Calibration,
}

impl Head {
    fn judge(&self, features: &[f32]) -> Verdict {
        let terms = izip!(&self.weight, features).map(|(&a, &b)| f64::from(a) * f64::from(b));
        let logit = terms.sum::<f64>() + f64::from(self.bias);
        Verdict {
            probability: self.calibration.of(logit),
            reaches_threshold: logit >= self.threshold,
        }
    }
}

/// A curve that never falls, from a logit's sigmoid to a probability. It is level beyond its ends.
struct Calibration(Vec<[f64; 2]>);

impl Calibration {
    fn load(store: &dyn Store, row: usize) -> Result<Self, Error> {
        let read = |axis| {
            let name = format!("calibration.{row}.{axis}");
            let values = store.read(&name)?.to_vec();
            let rises = values.is_sorted() && values.iter().all(|it| (0.0..=1.0).contains(it));
            if values.is_empty() || !rises {
                return Err(Error::UnusableTensor { name, problem: "must rise within 0 to 1" });
            }
            Ok((name, values))
        };
        let ((_, xs), (name, ys)) = (read("x")?, read("y")?);
        Stored::check_shape(&name, &[ys.len()], &[xs.len()])?;
        Ok(Self(izip!(xs, ys).map(|(x, y)| [x.into(), y.into()]).collect()))
    }

    fn of(&self, logit: f64) -> f32 {
        let at = (1.0 + (-logit).exp()).recip();
        let (before, after) = self.0.split_at(self.0.partition_point(|&[x, _]| x <= at));
        (match (before.last(), after.first()) {
            (Some([x, y]), Some([to_x, to_y])) => y + (to_y - y) * (at - x) / (to_x - x),
            (Some([_, y]), None) | (None, Some([_, y])) => *y,
            (None, None) => unreachable!("a curve has a point"),
        }) as f32
    }
}
