//! Finds a copy of the labels among the features, whatever its heading and its numbers for the classes.

use graphfeed_graph::{Dataset, LabelValues, NodeId};

use crate::{Error, Result};

/// With fewer nodes beyond each class's first, a column could follow the classes by chance.
const LEAST_EVIDENCE: usize = 50;

/// Fails if a column has one value for each class, and no two classes share one.
pub(crate) fn refuse_copied_labels(dataset: &Dataset, headings: &[String]) -> Result<()> {
    let (Some(features), Some(labels)) = (dataset.features(), dataset.labels()) else {
        return Ok(());
    };
    let LabelValues::Single(classes) = labels.values() else { return Ok(()) };
    let nodes = dataset.labelled((0..dataset.target_nodes() as u32).map(NodeId));
    let (width, mut firsts) = (features.width(), vec![None; labels.classes()]);
    nodes.iter().for_each(|node| _ = firsts[classes[node.index()] as usize].get_or_insert(node.0));
    let examples: Vec<u32> = firsts.iter().flatten().copied().collect();
    if examples.len() < 2 || nodes.len() < examples.len() + LEAST_EVIDENCE {
        return Ok(());
    }
    let mut rows = vec![0.0; examples.len() * width];
    features.gather(&examples, &mut rows)?;
    let tells_classes_apart = |&column: &usize| {
        let mut values: Vec<f32> = rows[column..].iter().step_by(width).copied().collect();
        values.sort_by(f32::total_cmp);
        values.windows(2).all(|pair| pair[0] != pair[1])
    };
    let mut suspects: Vec<_> = (0..width).filter(tells_classes_apart).collect();
    let pair = &mut rows[..2 * width];
    for node in nodes {
        if suspects.is_empty() {
            break;
        }
        features
            .gather(&[node.0, firsts[classes[node.index()] as usize].unwrap_or(node.0)], pair)?;
        suspects.retain(|&column| pair[column] == pair[width + column]);
    }
    let Some(&column) = suspects.first() else { return Ok(()) };
    let name = match headings.len() == width {
        true => format!("the column `{}`", headings[column]),
        false => format!("feature {column}, counted from 0,"),
    };
    Err(Error::Invalid(format!(
        "{name} gives every label away: leave it out with `dataset.features.skip` or, if it \
         really is a feature, list it in `dataset.features.columns`"
    )))
}
