//! Impressions: their tables, prompts and tokens, the guard, the extraction, and the command.

mod command;
mod extraction;
mod guard;
mod prompts;
mod tables;

use ctscribe::impression::Case;

fn case(findings: &str) -> Case {
    Case { findings: findings.into(), ..Case::default() }
}

const CT: &str = "Lines and tubes: A right chest port ends in the superior vena cava.
Lungs: There is a 9 mm solid nodule in the left upper lobe. It is new. Mild emphysema is present. No consolidation.
Pleura: Small right pleural effusion. There is a moderate left pneumothorax.
Heart: Normal size. No pericardial effusion.
Liver: Smooth contour without mass. A 2 cm cyst is seen.
Bones: Degenerative changes in the spine.";

const PET: &str = "Background liver SUV mean 2.4. Physiologic FDG uptake is seen in the brain and the \
    myocardium. No FDG avid cervical lymph nodes. Colonic diverticulosis. Hypermetabolic mass in the right \
    lower lobe, 3.1 x 2.2 cm, SUV max 11.4. There is no abnormal uptake in the liver or the adrenal glands. \
    Focal uptake in the T7 vertebra, SUV max 5.2, is suspicious for metastasis. Excreted tracer is seen in \
    the bladder.";
