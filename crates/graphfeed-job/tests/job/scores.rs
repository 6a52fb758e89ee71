//! The expected values are those of scikit-learn 1.9.1 on the same inputs.

use graphfeed_graph::{Dataset, Edges, GraphBuilder, LabelValues, Labels, Names, NodeId, Splits};
use graphfeed_job::scores::{ClassPrior, ClassTally, ListTally, pick_best};

const NODES: usize = 200;

/// Few distinct values, so that many scores tie.
fn logit(node: usize, class: usize, has: bool) -> f32 {
    let step = (node * 7 + class * 13 + node * node * (class + 1)) % 11;
    (step as f32 - 5.0) / 2.0 + if has { 1.5 } else { 0.0 }
}

fn prior(labels: Labels) -> ClassPrior {
    let graph = GraphBuilder::plain(NODES, Edges::from_pairs([])).unwrap().build();
    let splits = Splits { train: (0..NODES as u32).map(NodeId).collect(), ..Splits::default() };
    let dataset = Dataset::new(graph).with_labels(labels).unwrap().with_splits(splits).unwrap();
    ClassPrior::of(&dataset).unwrap()
}

fn single(class: fn(usize) -> usize) -> Labels {
    Labels::single((0..NODES).map(|node| class(node) as i64)).unwrap()
}

fn tally(prior: &ClassPrior, has: impl Fn(usize, usize) -> bool) -> ClassTally<'_> {
    let (mut tally, classes) = (prior.tally(true), prior.logits().len());
    for node in 0..NODES {
        let logits: Vec<_> =
            (0..classes).map(|class| logit(node, class, has(node, class))).collect();
        tally.add(NodeId(node as u32), &logits);
    }
    tally
}

#[track_caller]
fn assert_scores(found: Vec<(String, f64)>, expected: &[(&str, f64)]) {
    assert_eq!(found.len(), expected.len(), "{found:?}");
    for ((name, value), (expected_name, expected)) in found.iter().zip(expected) {
        assert!(name == expected_name && (value - expected).abs() < 1e-9, "{name}: {value}");
    }
}

#[test]
fn two_classes() {
    let class = |node| usize::from(node % 9 < 2);
    let prior = prior(single(class));
    let tally = tally(&prior, |node, other| class(node) == other);
    let expected = [
        ("accuracy", 0.655),
        ("macro_f1", 0.6142557651991614),
        ("roc_auc", 0.8063241106719368),
        ("average_precision", 0.7243196858882267),
    ];
    assert_scores(tally.scores(), &expected);
    assert!((tally.loss() - 0.6876833894788565).abs() < 1e-6);
    assert_eq!(prior.metrics()[0], "roc_auc");
    assert_eq!(prior.balanced_weights().unwrap(), [200.0 / 308.0, 200.0 / 92.0]);
}

#[test]
fn four_classes() {
    let class = |node| (node * node + node / 3) % 4;
    let prior = prior(single(class));
    let tally = tally(&prior, |node, other| class(node) == other);
    assert_scores(tally.scores(), &[("accuracy", 0.54), ("macro_f1", 0.5360960144927537)]);
    assert!((tally.loss() - 1.247159130658399).abs() < 1e-6);
    let found =
        tally.per_class().into_iter().map(|class| (class.precision, class.recall, class.count));
    let expected = [
        (0.6666666666666666, 0.5454545454545454, 66),
        (0.39655172413793105, 0.6764705882352942, 34),
        (0.7931034482758621, 0.34328358208955223, 67),
        (0.4406779661016949, 0.7878787878787878, 33),
    ];
    assert_eq!(found.collect::<Vec<_>>(), expected);
}

#[test]
fn several_classes_a_node() {
    let has = |node: usize, class: usize| (node + class * node / 5).is_multiple_of(class + 2);
    let flags = (0..3 * NODES).map(|at| u8::from(has(at / 3, at % 3))).collect();
    let values = LabelValues::Multi { flags, known: vec![1; NODES].into() };
    let expected = [
        ("micro_f1", 0.5441441441441441),
        ("macro_f1", 0.5375104116475989),
        ("roc_auc", 0.7310374999999999),
        ("average_precision", 0.6814540027252111),
    ];
    assert_scores(tally(&prior(Labels::new(values, 3).unwrap()), has).scores(), &expected);
}

#[test]
fn the_positive_class_is_the_one_called_so_or_else_the_rarer() {
    for (names, positive) in [(["fraud", "ok"], "fraud"), (["No", "Yes"], "Yes"), (["0", "1"], "1")]
    {
        let labels = single(|node| usize::from(node > 10)).with_class_names(Names::texts(names));
        assert_eq!(prior(labels.unwrap()).positive_class().unwrap(), positive);
    }
}

#[test]
fn lists_of_destinations() {
    let mut tally = ListTally::new(&[1, 5, 20]);
    for source in 0..12u32 {
        let scores: Vec<_> =
            (0..40).map(|to| ((to * (source + 3) * 7 + source) % 53) as f32).collect();
        let wanted = (0..40).filter(|to| (to + source * source) % (source + 3) == 0).map(NodeId);
        tally.add(pick_best(&scores, 20).into_iter().map(|best| best.1), &Vec::from_iter(wanted));
    }
    let expected = [
        ("recall_at_1", 0.020833333333333332),
        ("ndcg_at_1", 0.08333333333333333),
        ("recall_at_5", 0.2026785714285714),
        ("ndcg_at_5", 0.21510306611748398),
        ("recall_at_20", 0.4867063492063492),
        ("ndcg_at_20", 0.3330830810949933),
    ];
    assert_scores(tally.scores(), &expected);
}

#[test]
fn the_trivial_answer_is_the_best_that_ignores_the_node() {
    assert_eq!(prior(single(|node| (node % 7).min(2))).logits(), [-1.0, -1.0, 1.0]);
    // Shares of 0.5, 0.05 and 0.4: the first and the last give a micro-F1 of 0.61, and no others more.
    let flags = (0..NODES).flat_map(|node| [10, 1, 8].map(|share| u8::from(node % 20 < share)));
    let values = LabelValues::Multi { flags: flags.collect(), known: vec![1; NODES].into() };
    assert_eq!(prior(Labels::new(values, 3).unwrap()).logits(), [1.0, -1.0, 1.0]);
}
