//! Each dropout of a layer has a mask of its own, and the first is the one of its key.

use burn::Tensor;
use graphfeed_burn::{Activation, Adjacency, GraphBatch, GraphModel, Noise, ops};
use graphfeed_graph::{Dataset, Edges, GraphBuilder, random};
use graphfeed_loader::{Batch, Loader};
use graphfeed_sample::NeighborSampler;
use ndarray::{Array2, s};

use crate::support::{array, device, tensor};

const SHAPE: [usize; 2] = [200, 32];

fn batch() -> Batch {
    let graph = GraphBuilder::plain(SHAPE[0], Edges::from_pairs([])).unwrap();
    let dataset = Dataset::new(graph.features(Array2::<f32>::ones(SHAPE)).unwrap().build());
    let mut loader = Loader::builder(&dataset, NeighborSampler::new([1])).build().unwrap();
    loader.epoch(0).next().unwrap().unwrap()
}

fn half(noise: Noise) -> Activation {
    Activation::RELU.with_dropout(0.5, noise)
}

fn mask(activation: Activation) -> Array2<f32> {
    array(ops::activate(tensor(&Array2::ones(SHAPE)), None, activation))
}

/// The mask of a key, with no noise to count anything.
fn mask_of_key(key: u64) -> Array2<f32> {
    mask(Activation { relu: true, threshold: 1 << 31, scale: 2.0, key })
}

#[track_caller]
fn assert_independent([a, b, c]: &[Array2<f32>; 3]) {
    let mut counts = [0.0f64; 8];
    for ((&a, &b), &c) in a.iter().zip(b).zip(c) {
        counts[usize::from(a > 0.0) + 2 * usize::from(b > 0.0) + 4 * usize::from(c > 0.0)] += 1.0;
    }
    let expected = a.len() as f64 / 8.0;
    let chi_square: f64 = counts.iter().map(|count| (count - expected).powi(2) / expected).sum();
    // The 99.9th percentile for 7 degrees of freedom.
    assert!(chi_square < 24.3, "chi-square is {chi_square} for {counts:?}");
}

#[test]
fn dropouts_of_one_noise_are_independent_however_they_are_written() {
    let noise = Noise::new(7);
    let masks = [(); 3].map(|()| mask(half(noise)));
    assert_independent(&masks);
    assert_eq!(masks[0], mask_of_key(7));

    let first = mask_of_key(random::value_at(batch().key, 1));
    let fresh = || GraphBatch::new(batch(), &device()).unwrap();
    let [asked_thrice, made_once] = [fresh(), fresh()];
    let asked_thrice = [(); 3].map(|()| mask(half(asked_thrice.noise(1))));
    // A rate of 0 uses up no mask.
    mask(Activation::NONE.with_dropout(0.0, made_once.noise(1)));
    let made_once = [half(made_once.noise(1)); 3].map(mask);
    for masks in [asked_thrice, made_once] {
        assert_independent(&masks);
        assert_eq!(masks[0], first);
    }
}

/// Its output is three masks, side by side.
struct ThreeDropouts;

impl GraphModel for ThreeDropouts {
    fn depth(&self) -> usize {
        1
    }

    fn layer(&self, _: usize, x: Tensor<2>, _: &Adjacency, noise: Noise) -> Tensor<2> {
        let reused = half(noise);
        let [a, b] = [(); 2].map(|()| ops::activate(x.clone(), None, reused));
        Tensor::cat(vec![a, b, ops::dropout(x, 0.5, noise)], 1)
    }
}

#[test]
fn a_forward_pass_has_independent_masks_and_the_same_ones_each_time() {
    let (key, batch) = (batch().key, GraphBatch::new(batch(), &device()).unwrap());
    let first = mask_of_key(random::value_at(key, 0));
    let [output, again] = [(); 2].map(|()| array(ThreeDropouts.forward(&batch).unwrap()));
    assert_eq!(output, again);
    let masks = [0usize, 32, 64].map(|start| output.slice(s![.., start..start + 32]).to_owned());
    assert_independent(&masks);
    assert_eq!(masks[0], first);
}
