//! A `Predictor` against `predict`, and knowledge graphs against a plain ranking.

use std::{collections::BTreeSet, fs, path::PathBuf, thread};

use graphfeed::{
    graph::{files::Existing, random},
    train::{
        Config, Error, LinkOutput, NewEdge, NewNode, Output, Prediction, Predictor, Report,
        SavedRun, Trainer, predict, predict_links, train,
    },
};
use rand::RngExt;
use tempfile::TempDir;

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn append(&self, name: &str, rows: impl IntoIterator<Item = impl AsRef<str>>) {
        let old = fs::read_to_string(self.path(name)).unwrap_or_default();
        fs::write(
            self.path(name),
            rows.into_iter().fold(old, |text, row| text + row.as_ref() + "\n"),
        )
        .unwrap();
    }

    fn train(&self, job: &str, settings: &[&str]) -> Report {
        self.append("job.toml", [job]);
        let mut config = Config::read(self.path("job.toml"), settings).unwrap();
        config.train.out = Some(self.path("run"));
        let trainer = Trainer::new(&config).unwrap();
        train(&trainer.job(config).unwrap(), trainer).unwrap()
    }

    fn predictor(&self) -> Predictor {
        Predictor::open(self.path("run")).unwrap()
    }

    /// The rows that `predict` writes for the files as they now are.
    fn predicted(&self, what: Result<Output, LinkOutput>) -> Vec<Vec<String>> {
        let (run, out) = (SavedRun::open(self.path("run")).unwrap(), self.path("out.csv"));
        let job = run.job_with_any_nodes(run.config().clone(), None).unwrap();
        match what {
            Ok(output) => predict(&run, &job, output, &out, Existing::Replace),
            Err(output) => predict_links(&run, &job, (output, None), &out, Existing::Replace),
        }
        .unwrap();
        let text = fs::read_to_string(out).unwrap();
        text.lines().skip(1).map(|line| line.split(',').map(String::from).collect()).collect()
    }

    fn row_of(&self, id: &str, what: Result<Output, LinkOutput>) -> Vec<String> {
        self.predicted(what).into_iter().find(|row| row[0] == id).unwrap().split_off(1)
    }
}

#[track_caller]
fn assert_near(found: &[f32], written: &[String]) {
    let is_near = |(x, text): (&f32, &String)| {
        (x - text.parse::<f32>().unwrap()).abs() < 1e-4 * x.abs().max(1.0)
    };
    assert!(
        found.len() == written.len() && found.iter().zip(written).all(is_near),
        "{found:?}, not {written:?}"
    );
}

/// Sixty people with a kind, two numbers, and weighted ties.
fn people() -> Folder {
    let (folder, mut rng) = (Folder::new(), random::stream(0, "people", &[]));
    folder.append("ties.csv", ["source,target,weight"]);
    folder.append(
        "ties.csv",
        (0..90).map(|at| {
            format!("p{},p{},{}", at % 60, (at + rng.random_range(1..20)) % 60, 1 + at % 4)
        }),
    );
    folder.append("people.csv", ["id,age,income"]);
    folder.append(
        "people.csv",
        (0..60).map(|at| {
            format!("p{at},{},{}", rng.random_range(18..80), rng.random_range(0..90_000))
        }),
    );
    folder.append("kinds.csv", ["id,kind"]);
    folder.append("kinds.csv", (0..60).map(|at| format!("p{at},k{}", at % 3)));
    folder
}

#[test]
fn a_predictor_answers_as_predict_does_for_known_and_for_new_nodes() {
    let job = "dataset = {edges = {path = 'ties.csv', weight = 'weight'}, labels = 'kinds.csv', undirected = true}\n\
        train.epochs = 5\nmodel.hidden = 8";
    for (has_features, settings) in [
        (true, &["model.kind=gcn", "model.layers=2"][..]),
        (true, &["model.kind=gat", "model.learned_types=['node']"]),
        (true, &["dataset.undirected=false", "sampler.reverse=true"]),
        (false, &[]),
        (false, &["model.kind=gin"]),
    ] {
        let folder = people();
        let features = format!("dataset.features={}", folder.path("people.csv").display());
        folder.train(job, &[settings, &[&*features][..usize::from(has_features)]].concat());
        let predictor = folder.predictor();
        let [classes, shares, hidden] =
            [Output::Classes, Output::Probabilities, Output::Embeddings]
                .map(|output| folder.predicted(Ok(output)));
        let check = |at: usize| {
            let Prediction::Class { name, probabilities } =
                predictor.predict(&classes[at][0]).unwrap()
            else {
                panic!("a class is predicted")
            };
            assert_eq!(name, classes[at][1]);
            assert_near(&probabilities, &shares[at][1..]);
            assert_near(&predictor.embedding(&classes[at][0]).unwrap(), &hidden[at][1..]);
        };
        thread::scope(|scope| [0..30, 30..60].map(|some| _ = scope.spawn(|| some.for_each(check))));
        assert_eq!(predictor.class_names(), ["k0", "k1", "k2"]);
        assert!(matches!(predictor.predict("p60"), Err(Error::UnknownId { .. })));

        let edges =
            vec![NewEdge::to("p3").with_weight(5.0), NewEdge::from_node("p41").with_weight(1.0)];
        let new =
            NewNode { features: [33.0, 70_000.0][..2 * usize::from(has_features)].into(), edges };
        let Prediction::Class { probabilities, .. } = predictor.predict(&new).unwrap() else {
            panic!("a class is predicted")
        };
        // Its id sorts first, so every other node's row moves.
        folder.append("ties.csv", ["a,p3,5", "p41,a,1"]);
        folder.append("people.csv", ["a,33,70000"]);
        assert_near(&probabilities, &folder.row_of("a", Ok(Output::Probabilities)));
        assert_near(
            &predictor.embedding(&new).unwrap(),
            &folder.row_of("a", Ok(Output::Embeddings)),
        );
        let wrong = NewNode { features: vec![1.0; 3], ..new };
        assert!(predictor.predict(&wrong).unwrap_err().to_string().contains("has 3 features"));
    }
}

#[test]
fn a_recommender_serves_a_new_user_from_the_items_that_they_chose() {
    let (folder, mut rng) = (Folder::new(), random::stream(0, "buys", &[]));
    // A user buys within one of five groups of twelve items.
    let buys =
        (0..700).map(|at| format!("u{},i{}", at % 100, at % 5 * 12 + rng.random_range(0..12)));
    folder.append("buys.csv", ["user,item".into()].into_iter().chain(BTreeSet::from_iter(buys)));
    let job = "dataset.edges = {path = 'buys.csv', source_type = 'user', target_type = 'item'}\ntrain.task = 'link'";
    let report = folder.train(job, &["train.epochs=15"]);
    assert!(report.metric == "recall_at_10" && report.test.unwrap() > 0.9, "{:?}", report.test);

    let (predictor, lists) = (folder.predictor(), folder.predicted(Err(LinkOutput::Top(3))));
    for list in lists.chunks(3) {
        let (ids, scores): (Vec<_>, Vec<_>) =
            predictor.top(&list[0][0], 3).unwrap().into_iter().unzip();
        assert!(ids.iter().eq(list.iter().map(|row| &row[1])));
        assert_near(&scores, &Vec::from_iter(list.iter().map(|row| row[3].clone())));
        assert_near(&[predictor.score(&list[0][0], &list[0][1]).unwrap()], &list[0][3..4]);
    }
    let new = NewNode { edges: ["i24", "i30"].map(NewEdge::to).into(), ..NewNode::default() };
    let best =
        predictor.top(&new, 10).unwrap().into_iter().map(|(id, _)| id[1..].parse::<u32>().unwrap());
    assert!(BTreeSet::from_iter(best).into_iter().eq((25..36).filter(|&item| item != 30)));

    folder.append("buys.csv", ["a,i24", "a,i30"]);
    assert_near(
        &predictor.embedding(&new).unwrap(),
        &folder.row_of("a", Err(LinkOutput::Embeddings(None))),
    );
    let run = SavedRun::open(folder.path("run")).unwrap();
    assert!(
        run.job(run.config().clone()).is_err_and(|error| error.to_string().contains("model_for"))
    );
    let ids = fs::read(folder.path("run/row_ids.npy")).unwrap();
    fs::write(folder.path("run/row_ids.npy"), [&ids[..ids.len() - 1], b"?"].concat()).unwrap();
    assert!(
        Predictor::open(folder.path("run"))
            .is_err_and(|error| error.to_string().contains("damaged"))
    );
}

/// Every pair of 24 nodes is joined, by the relation that the difference of their four groups names.
fn kinships(is_random: bool) -> (Folder, Vec<[String; 3]>) {
    let (folder, mut rng) = (Folder::new(), random::stream(0, "kin", &[]));
    let mut all = Vec::new();
    for (u, v) in (0..24 * 24).map(|at| (at / 24, at % 24)).filter(|(u, v)| u != v) {
        let relation = if is_random { rng.random_range(0..4) } else { (v + 24 - u) % 4 };
        all.push([format!("n{u}"), format!("r{relation}"), format!("n{v}")]);
        let file = ["test.txt", "val.txt"].get(rng.random_range(0..7)).unwrap_or(&"train.txt");
        folder.append(file, [all[all.len() - 1].join("\t")]);
    }
    (folder, all)
}

const KINSHIPS: &str = "dataset.edges = {path = 'train.txt', source = 0, type = 1, target = 2, header = false}\n\
    links = {val = 'val.txt', test = 'test.txt'}\ntrain = {task = 'link', epochs = 12}";

#[test]
fn several_relations_are_ranked_as_a_plain_filtered_ranking_has_it() {
    for (is_random, settings, range) in [
        (false, &[][..], 0.95..=1.0),
        (true, &[], 0.0..=0.3),
        (true, &["links.score=distmult"], 0.0..=0.3),
        (true, &["model.kind=rgcn", "model.hidden=16", "sampler.reverse=true"], 0.0..=0.3),
    ] {
        let (folder, all) = kinships(is_random);
        let (report, predictor) = (folder.train(KINSHIPS, settings), folder.predictor());
        let score = |[u, r, v]: &[String; 3]| predictor.score_in(r, u, v).unwrap();
        let (mut ranks, test) = (Vec::new(), folder.path("test.txt"));
        for row in folder.predicted(Err(LinkOutput::Pairs(&test))) {
            let link = [0, 2, 1].map(|at| row[at].clone());
            assert_near(&[score(&link)], &row[4..5]);
            for end in [0, 2] {
                let others = (0..24).map(|node| {
                    let mut other = link.clone();
                    other[end] = format!("n{node}");
                    other
                });
                ranks.push(
                    1 + others
                        .filter(|other| !all.contains(other) && score(other) > score(&link))
                        .count(),
                );
            }
        }
        let mrr = ranks.iter().map(|&rank| 1.0 / rank as f64).sum::<f64>() / ranks.len() as f64;
        assert!(
            (report.test.unwrap() - mrr).abs() < 1e-3 && range.contains(&mrr),
            "{mrr}, {:?}",
            report.test
        );
        let first = ranks.iter().filter(|&&rank| rank == 1).count() as f64 / ranks.len() as f64;
        assert!((report.details["hits_at_1"] - first).abs() < 1e-9);
        assert_eq!(
            predictor.top_in("r1", "n5", 1).unwrap()[0].0,
            folder.row_of("n5", Err(LinkOutput::TopIn("r1", 1)))[0]
        );
        assert!(predictor.top("n5", 1).unwrap_err().to_string().contains("r0"));
    }
}
