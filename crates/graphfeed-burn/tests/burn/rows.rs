//! Learned rows: their sparse steps, and the scores and sums that are made of them.

use burn::{Tensor, tensor::Device};
use graphfeed_burn::{
    Decoder, RelationDecoder, TripleScore, adam_step, adam_step_of_rows, gradients_by_rows,
    layers::{Embedding, Init, LightGcn},
    ops,
};
use graphfeed_graph::{NodeId, NodeType};
use graphfeed_kernels::adam::Step;
use graphfeed_loader::LinkTargets;
use graphfeed_sample::LocalId;
use ndarray::{Array2, Axis};

use crate::support::{array, assert_close, device, random_array, random_block, tensor};

#[test]
fn gradients_by_rows_are_the_rows_of_the_whole_gradient() {
    let model = Embedding::new(8, 3, &mut Init::new(0, &device()));
    let read = |nodes: &[u32]| {
        let rows = model.forward(&Vec::from_iter(nodes.iter().map(|&node| NodeId(node)))).unwrap();
        (rows * tensor(&random_array(1, [nodes.len(), 3]))).square().sum()
    };
    let losses: [&dyn Fn() -> Tensor<1>; 3] =
        [&|| read(&[5, 1, 6]), &|| read(&[5, 1, 5]) + read(&[1, 6]), &|| {
            read(&[5, 1, 5]) + model.table.val().square().sum()
        }];
    for (index, loss) in losses.into_iter().enumerate() {
        let expected = array(model.table.grad(&loss().backward()).unwrap());
        let (_, whole, by_rows) = gradients_by_rows(&model, || Ok::<_, ()>(loss())).unwrap();
        assert_eq!([whole.len(), by_rows.len()], if index < 2 { [0, 1] } else { [1, 0] });
        let mut found = whole.get(model.table.id).map_or(Array2::zeros([8, 3]), array);
        for gradient in by_rows {
            assert_eq!(gradient.rows.len(), 3);
            for (&row, values) in gradient.rows.iter().zip(array(gradient.values).rows()) {
                found.row_mut(row as usize).assign(&values);
            }
        }
        assert_close(&found, &expected, 1e-6, "the gradient");
    }
}

/// Also run on a GPU.
pub fn check_steps_of_rows(device: &Device) {
    let on = |values: &Array2<f32>| tensor(values).inner().to_device(device);
    let step = Step { rate: 0.1, penalty: 0.01, time: 3 };
    let before = [0, 1, 2].map(|seed| random_array(seed, [20, 5]).abs());
    let (gradient, rows) = (random_array(3, [20, 5]), [17, 0, 4]);
    let [table, means, squares] = before.each_ref().map(on);
    let moments = Some([means, squares]);
    let whole = adam_step(step, table.clone(), on(&gradient), moments.clone()).map(array);
    let some = (&rows.map(|row| row as u32)[..], on(&gradient.select(Axis(0), &rows)));
    let found = adam_step_of_rows(step, table.clone(), some, moments).map(array);
    for (part, row) in (0..3).flat_map(|part| (0..20).map(move |row| (part, row))) {
        let expected = if rows.contains(&row) { &whole } else { &before };
        assert_eq!(found[part].row(row), expected[part].row(row));
    }
    assert_eq!(array(table), before[0], "a copy that is held elsewhere must stay");
}

#[test]
fn a_step_of_some_rows_is_adams_there_and_changes_no_other() {
    check_steps_of_rows(&Device::flex());
}

#[test]
fn lightgcn_sums_the_powers_of_the_adjacency() {
    let (block, input) = (random_block(1, 7, 7), random_array(0, [7, 4]));
    let step = array(ops::aggregate(tensor(&Array2::eye(7)), &block));
    let powers = std::iter::successors(Some(input.clone()), |x| Some(step.dot(x)));
    let expected = powers.take(4).fold(Array2::zeros([7, 4]), |sum, power| sum + power);
    let found = (0..3).fold(vec![tensor(&input)], |xs, index| {
        LightGcn::new(4, &[[NodeType(0); 2]], [index, 3]).forward_typed(xs, &block.clone().into())
    });
    assert_close(&array(found[0].clone()), &expected, 1e-5, "three hops");
    let scaled = array(LightGcn::scaled(found[0].clone(), 0.25));
    assert!(scaled.rows().into_iter().all(|row| (row.dot(&row) - 4.0).abs() < 0.01));
}

#[test]
fn the_ranking_loss_sets_each_link_against_every_distinct_negative() {
    let (sources, destinations) = (random_array(0, [3, 4]), random_array(1, [5, 4]));
    let pairs = [[0, 0], [0, 3], [1, 1], [1, 4], [2, 0], [2, 3]].map(|pair| pair.map(LocalId));
    let targets = LinkTargets {
        pairs: pairs[..].into(),
        labels: [1, 0, 1, 0, 1, 0][..].into(),
        ..Default::default()
    };
    let scores = sources.dot(&destinations.t());
    let of_link = |[u, v]: [usize; 2]| {
        [v, 3, 4].iter().map(|&w| scores[[u, w]].exp()).sum::<f32>().ln() - scores[[u, v]]
    };
    let expected = [[0, 0], [1, 1], [2, 0]].map(of_link).iter().sum::<f32>() / 3.0;
    let found = Decoder::Dot.ranking_loss([tensor(&sources), tensor(&destinations)], &targets);
    assert!((found.unwrap().into_scalar::<f32>() - expected).abs() < 1e-5);
}

#[test]
fn either_ends_query_gives_the_papers_score() {
    let [h, t] = [0, 1].map(|seed| random_array(seed, [1, 4]));
    for score in [TripleScore::DistMult, TripleScore::ComplEx] {
        let decoder = RelationDecoder::new(score, 3, 4, &mut Init::new(0, &device()));
        let all = array(decoder.rows.val());
        let (h_, r, t_) = (h.row(0), all.row(2), t.row(0));
        // Equation 11 of Trouillon et al.
        let term = |k: usize| {
            r[k] * (h_[k] * t_[k] + h_[k + 2] * t_[k + 2])
                + r[k + 2] * (h_[k] * t_[k + 2] - h_[k + 2] * t_[k])
        };
        let expected = match score {
            TripleScore::DistMult => (&h_ * &r).dot(&t_),
            TripleScore::ComplEx => term(0) + term(1),
        };
        for (end, given, other) in [(0, &h, &t), (1, &t, &h)] {
            let query = array(decoder.queries(end, tensor(given), [2].into_iter()).unwrap());
            assert!(((query * other).sum() - expected).abs() < 1e-5, "{score:?} from end {end}");
        }
    }
}
