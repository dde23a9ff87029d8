//! A stage's losses by epoch, as a table and as a picture.

use std::path::Path;

use itertools::Itertools;

use super::checkpoints::{Epoch, Progress};
use crate::atomic;

/// The plot's edges within a picture of 640 by 360.
const LEFT: f32 = 64.0;
const RIGHT: f32 = 616.0;
const TOP: f32 = 44.0;
const BOTTOM: f32 = 312.0;

pub fn write(folder: &Path, stage: &str, progress: &Progress) -> anyhow::Result<()> {
    atomic::write_bytes(&folder.join("loss.csv"), table(&progress.epochs))?;
    atomic::write_bytes(&folder.join("loss.svg"), picture(stage, progress))
}

fn table(epochs: &[Epoch]) -> String {
    let names = epochs.iter().take(1).flat_map(|it| &it.validation.scores);
    let names = String::from_iter(names.map(|(name, _)| format!(",{name}")));
    let rows = epochs.iter().zip(1..).map(|(epoch, number)| {
        let Epoch { steps, learning_rate, loss, validation } = epoch;
        let scores = String::from_iter(validation.scores.iter().map(|it| format!(",{}", it.1)));
        format!("{number},{steps},{learning_rate},{loss},{}{scores}\n", validation.loss)
    });
    format!("epoch,steps,learning_rate,loss,validation_loss{names}\n{}", String::from_iter(rows))
}

fn picture(stage: &str, progress: &Progress) -> String {
    let epochs = &progress.epochs;
    let top = epochs.iter().map(|it| it.loss.max(it.validation.loss)).fold(1e-3, f32::max);
    let x = |index: usize| LEFT + (RIGHT - LEFT) * (index as f32 + 0.5) / epochs.len() as f32;
    let y = |loss: f32| BOTTOM - (BOTTOM - TOP) * loss / top;
    let text = |x: f32, y: f32, anchor: &str, colour: &str, text: &str| {
        format!(
            r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}" fill="{colour}">{text}</text>"#
        )
    };

    let mut parts = vec![
        r#"<rect width="640" height="360" fill="white"/>"#.to_owned(),
        text(LEFT, 24.0, "start", "black", &format!("Loss of {stage}")),
        text((LEFT + RIGHT) / 2.0, 350.0, "middle", "black", "epoch"),
    ];
    for loss in (0..=4).map(|quarter| top * quarter as f32 / 4.0) {
        parts.push(format!(r#"<path d="M{LEFT} {:.1}H{RIGHT}" stroke="gainsboro"/>"#, y(loss)));
        parts.push(text(LEFT - 8.0, y(loss) + 4.0, "end", "black", &format!("{loss:.3}")));
    }
    for index in (0..epochs.len()).step_by(epochs.len().div_ceil(12).max(1)) {
        parts.push(text(x(index), BOTTOM + 18.0, "middle", "black", &(index + 1).to_string()));
    }
    if let Some(best) = progress.best().map(x) {
        parts.push(format!(
            r#"<path d="M{best:.1} {TOP}V{BOTTOM}" stroke="gray" stroke-dasharray="4"/>"#
        ));
        parts.push(text(best, TOP - 5.0, "middle", "gray", "best"));
    }
    let lines = [
        ("training", "steelblue", RIGHT - 80.0, epochs.iter().map(|it| it.loss).collect_vec()),
        ("validation", "chocolate", RIGHT, epochs.iter().map(|it| it.validation.loss).collect()),
    ];
    for (name, colour, legend, losses) in lines {
        let points = losses.into_iter().enumerate().map(|(index, loss)| (x(index), y(loss)));
        let path = points.clone().map(|(x, y)| format!("{x:.1},{y:.1}")).join(" ");
        parts.push(format!(r#"<polyline points="{path}" fill="none" stroke="{colour}"/>"#));
        parts.extend(
            points.map(|(x, y)| {
                format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="2.5" fill="{colour}"/>"#)
            }),
        );
        parts.push(text(legend, 24.0, "end", colour, name));
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 640 360\" \
         font-family=\"sans-serif\" font-size=\"13\">\n{}\n</svg>\n",
        parts.join("\n")
    )
}
