//! Sparse and bf16 inputs give what dense f32 ones do.

use burn::{
    Tensor,
    module::{Module, ModuleVisitor, Param},
    tensor::{DType, Gradients},
};
use graphfeed_burn::{
    Activation, Noise,
    layers::{ClusterGcn, Gat, Gatv2, Gcn, Gin, Init, Layer, Rgcn, Sage},
    ops, plain, tensor_from,
};
use graphfeed_graph::{Features, NodeType, SparseTable};
use graphfeed_kernels::{Matrix, Precision};
use ndarray::Array2;

use crate::support::{array, assert_close, device, random_array, random_block, tensor};

/// Three values in each row.
fn sparse(rows: usize, width: usize) -> Matrix {
    let entries =
        |row: usize| [1, 7, 31].map(|step| ((row * step % width) as u32, 1.0 / step as f32));
    let table = SparseTable::from_rows(width, (0..rows).map(entries)).unwrap();
    let matrix = Matrix::gather(&table as &dyn Features, &Vec::from_iter(0..rows as u32)).unwrap();
    assert!(matrix.sparse().is_some());
    matrix
}

struct Collect<'a>(&'a Gradients, Vec<Array2<f32>>);

impl ModuleVisitor for Collect<'_> {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        let gradient = param.val().grad(self.0).unwrap();
        assert_eq!(gradient.dtype(), DType::F32);
        self.1.push(array(gradient.reshape([1, -1])));
    }
}

fn check<L: Layer + Module>(make: impl Fn(usize, usize, &mut Init) -> L) {
    let init = &mut Init::new(0, &device());
    let (layers, blocks) = (
        [make(100, 32, init), make(32, 4, init)],
        [random_block(0, 90, 40), random_block(2, 40, 9)],
    );
    let results = |x: Matrix| {
        let (x, hidden) =
            (tensor_from(x, &device()), Activation::NONE.with_dropout(0.5, Noise::new(1)));
        let (dtype, x) = (x.dtype(), layers[0].forward(x, &blocks[0], hidden));
        let output = layers[1].forward(x, &blocks[1], Activation::NONE);
        assert_eq!(output.dtype(), dtype);
        let output = output.cast(DType::F32);
        let gradients = (output.clone() * tensor(&random_array(3, [9, 4]))).sum().backward();
        let mut all = Collect(&gradients, vec![array(output)]);
        layers.visit(&mut all);
        all.1
    };
    let mut dense = sparse(90, 100);
    dense.values_mut();
    let expected = results(dense.clone());
    for (form, x, tolerance) in [
        ("sparse", sparse(90, 100), 1e-5),
        ("bf16", dense.into_precision(Precision::Bf16), 0.03),
        ("sparse bf16", sparse(90, 100).into_precision(Precision::Bf16), 0.03),
    ] {
        for (found, expected) in results(x).iter().zip(&expected) {
            assert_close(found, expected, tolerance, form);
        }
    }
}

#[test]
fn every_layer_takes_every_form() {
    check(Gcn::new);
    check(Sage::new);
    check(ClusterGcn::new);
    check(|inputs, outputs, init| Gat::new(inputs, outputs, 2, init));
    check(|inputs, outputs, init| Rgcn::new(&[inputs], &[[NodeType(0); 2]], outputs, init));
}

/// Filled in, this input would take 400 GB.
#[test]
fn layers_never_fill_a_sparse_input_in() {
    let (x, init) =
        (tensor_from(sparse(100_000, 1 << 20), &device()), &mut Init::new(0, &device()));
    let layers: [Box<dyn Layer>; 3] = [
        Box::new(Sage::new(1 << 20, 2, init)),
        Box::new(Gat::new(1 << 20, 2, 1, init)),
        Box::new(Rgcn::new(&[1 << 20], &[[NodeType(0); 2]], 2, init)),
    ];
    for layer in layers {
        let output = layer.forward(x.clone(), &random_block(0, 100_000, 50), Activation::RELU);
        assert_eq!(output.dims(), [50, 2]);
        output.sum().backward();
    }
}

#[test]
fn a_sparse_input_is_a_dense_tensor_to_every_other_operation() {
    let (values, weight) = (sparse(70, 70).as_array().to_owned(), random_array(0, [70, 3]));
    let changes: [&dyn Fn(Tensor<2>) -> Tensor<2>; 5] = [
        &|x| x.inner().add_scalar(2.0).autodiff(),
        &|x| x.transpose(),
        &|x| x.slice_dim(0, 0..9),
        &|x| x.slice_dim(0, 5..70),
        &|x| x.flip([0]),
    ];
    for (index, change) in changes.into_iter().enumerate() {
        let x = change(tensor_from(sparse(70, 70), &device()));
        let found = array(ops::dense(x, tensor(&weight), None, Activation::NONE));
        assert_close(
            &found,
            &array(change(tensor(&values))).dot(&weight),
            1e-5,
            &index.to_string(),
        );
    }
}

/// Only what flows back into a ReLU may leave out the gradient of zeros.
#[test]
fn the_gradient_of_zeros_is_whole_unless_a_relu_ignores_it() {
    let [x, weight, slopes] = [(0, [300, 200]), (1, [200, 256]), (2, [300, 256])]
        .map(|(seed, shape)| random_array(seed, shape));
    let (zeros, relu) =
        (Tensor::zeros([1, 200], &device()), Activation::RELU.with_dropout(0.6, Noise::new(0)));
    let backward = |hidden: Tensor<2>| {
        (ops::dense(hidden, tensor(&weight), None, Activation::NONE) * tensor(&slopes))
            .sum()
            .backward()
    };
    let input = tensor(&x).require_grad();
    let found = input.grad(&backward(ops::activate(input.clone(), None, relu))).unwrap();
    let expected = input.grad(&backward(plain::activate(input.clone(), zeros, relu))).unwrap();
    assert_close(&array(found), &array(expected), 1e-5, "through the ReLU");

    let detached = ops::activate(input, None, relu).detach().require_grad();
    let found = detached.grad(&backward(detached.clone())).unwrap();
    assert_close(&array(found), &slopes.dot(&weight.t()), 1e-5, "of the hidden rows");
}

#[test]
fn gatv2_and_gin() {
    check(|inputs, outputs, init| Gatv2::new(inputs, outputs, 2, init));
    check(|inputs, outputs, init| Gin::new(inputs, outputs, 0, init));
}

#[test]
fn dropout_on_sparse_rows_has_the_mask_of_dense_ones() {
    let dropped = |x: Tensor<2>| array(ops::dropout(x, 0.4, Noise::new(7)));
    let x = tensor_from(sparse(90, 100), &device());
    assert_close(&dropped(x.clone()), &dropped(tensor(&array(x))), 1e-6, "dropout");
}
