//! The loop, on a student that only writes down what it is told.

use std::cell::Cell;
use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::ensure;
use ctscribe::train::{Best, Fit, Schedule, Settings, Student, Task, Validation};
use itertools::Itertools;

/// The batches of each step, and its rate.
#[derive(Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
struct Diary {
    steps: Vec<(Vec<Vec<usize>>, f32)>,
    pending: Vec<Vec<usize>>,
}

impl Student for Diary {
    fn step(&mut self, learning_rate: f64, _: f64) {
        self.steps.push((std::mem::take(&mut self.pending), learning_rate as f32));
    }

    fn save(&self, path: &Path) -> anyhow::Result<()> {
        Ok(fs::write(path, serde_json::to_vec(self)?)?)
    }

    fn restore(&mut self, path: &Path) -> anyhow::Result<()> {
        *self = serde_json::from_slice(&fs::read(path)?)?;
        Ok(())
    }
}

/// Ten examples, which make three steps an epoch. It fails once its calls are used up.
struct Numbers {
    calls: Cell<usize>,
}

const SCORES: [f32; 6] = [0.2, 0.6, 0.5, 0.4, 0.9, 0.1];

impl Numbers {
    fn call(&self) -> anyhow::Result<()> {
        ensure!(self.calls.get() > 0, "killed");
        self.calls.update(|calls| calls - 1);
        Ok(())
    }
}

impl Task<Diary> for Numbers {
    type Example = usize;

    fn examples(&self) -> usize {
        10
    }

    fn load(&self, order: &[usize]) -> impl Iterator<Item = anyhow::Result<usize>> {
        order.iter().copied().map(Ok)
    }

    fn learn(&self, diary: &mut Diary, batch: Vec<usize>) -> anyhow::Result<f32> {
        self.call()?;
        let mean = batch.iter().sum::<usize>() as f32 / batch.len() as f32;
        diary.pending.push(batch);
        Ok(mean)
    }

    fn validate(&self, diary: &mut Diary) -> anyhow::Result<Validation> {
        self.call()?;
        let score = SCORES[diary.steps.len() / 3 - 1];
        Ok(Validation { loss: 1.0, scores: vec![("F1".into(), score)] })
    }
}

fn fit(run: &Path, more: &str, seed: u64, calls: usize) -> anyhow::Result<(Best, Diary)> {
    let schedule = format!("epochs = 6\nbatch = 2\naccumulation = 2\nlearning_rate = 0.5\n{more}");
    let schedule: Schedule = toml::from_str(&schedule)?;
    let (mut diary, task) = (Diary::default(), Numbers { calls: calls.into() });
    let mut fit = Fit::open(run, "stage", schedule, seed, Settings::new())?;
    Ok((fit.run(&mut diary, &task, Duration::ZERO)?, diary))
}

#[test]
fn each_epoch_takes_each_example_once_in_an_order_of_its_own() {
    let orders = [1, 2].map(|seed| {
        let run = tempfile::tempdir().unwrap();
        let steps = fit(run.path(), "", seed, usize::MAX).unwrap().1.steps;
        assert_eq!(steps.iter().map(|step| step.0.len()).collect_vec(), [2, 2, 1].repeat(6));
        let epochs =
            steps.chunks(3).map(|steps| steps.iter().flat_map(|it| it.0.concat()).collect_vec());
        epochs.collect_vec()
    });
    assert!(orders.concat().iter().all(|order| order.iter().copied().sorted().eq(0..10)));
    assert!(orders.concat().iter().all_unique());
}

#[test]
fn early_stopping_keeps_the_best_and_more_patience_goes_on() {
    let run = tempfile::tempdir().unwrap();
    fs::create_dir(run.path().join("stage")).unwrap();
    fs::write(run.path().join("stage/.tmp-of-a-killed-run"), "").unwrap();
    let (best, diary) = fit(run.path(), "patience = 2", 1, usize::MAX).unwrap();
    assert_eq!((best.epoch, diary.steps.len()), (2, 12));
    let mut kept = Diary::default();
    kept.restore(&best.state).unwrap();
    assert_eq!(kept.steps, diary.steps[..6]);
    let names = run.path().join("stage").read_dir().unwrap().map(|it| it.unwrap().file_name());
    let expected = ["loss.csv", "loss.svg", "progress.json", "step-12.state", "step-6.state"];
    assert_eq!(names.sorted().collect_vec(), expected);
    let curve = fs::read_to_string(run.path().join("stage/loss.csv")).unwrap();
    let start = "epoch,steps,learning_rate,loss,validation_loss,F1\n1,3,0.5,4.5,1,0.2\n2,6,";
    assert!(curve.starts_with(start), "{curve}");

    let (later, _) = fit(run.path(), "patience = 3", 1, usize::MAX).unwrap();
    assert_eq!(later.epoch, 5);
    assert_ne!(later.origin, best.origin);
    let error = fit(run.path(), "", 2, usize::MAX).unwrap_err();
    assert!(error.to_string().contains("different seed"), "{error}");
}

#[test]
fn a_stop_at_any_point_resumes_to_the_same_end() {
    let schedule = "warmup_steps = 2\ncosine = true\npatience = 1";
    let curve = |run: &Path| fs::read_to_string(run.join("stage/loss.csv")).unwrap();
    let whole = tempfile::tempdir().unwrap();
    let (best, diary) = fit(whole.path(), schedule, 1, usize::MAX).unwrap();
    // Three epochs, each of five batches and a validation.
    for calls in 0..18 {
        let run = tempfile::tempdir().unwrap();
        fit(run.path(), schedule, 1, calls).unwrap_err();
        // At most the one batch of a step that was under way is learned again.
        let resumed = fit(run.path(), schedule, 1, 18 - calls + 1).unwrap();
        assert_eq!((&resumed.0.origin, &resumed.1), (&best.origin, &diary));
        assert_eq!(curve(run.path()), curve(whole.path()));
    }
}
