//! Links, types and time through the commands.

use std::collections::BTreeMap;

use crate::support::Desk;

/// Twelve users who each bought two of six items, one after the other.
fn shop() -> Desk {
    let rows = (0..24).map(|at| format!("u{},i{},{at}\n", at % 12, (at + at / 12) % 6));
    let desk = Desk::new();
    desk.write("buys.csv", format!("user,item,when\n{}", rows.collect::<String>()));
    desk.write("kinds.csv", "item,kind\ni0,k0\ni1,k0\ni2,k1\ni3,k1\ni4,k0\ni5,k1\n");
    desk.write("shop.toml", job("{path = 'buys.csv', source_type = 'user', target_type = 'item'}"));
    desk
}

fn job(edges: &str) -> String {
    format!(
        "dataset = {{edges = {edges}, split = [0.5, 0.25, 0.25]}}\nsampler.reverse = true\n\
         model.hidden = 8\ntrain = {{task = 'link', epochs = 2}}"
    )
}

/// Each row's source, target and third cell, with its score.
fn scored(desk: &Desk, file: &str) -> Vec<([String; 3], f32)> {
    let row = |line: &str| {
        let cells: Vec<_> = line.split(',').collect();
        ([0, 1, 2].map(|at| cells[at].into()), cells[3].parse().unwrap())
    };
    desk.text(file).lines().skip(1).map(row).collect()
}

#[test]
fn the_top_links_are_the_best_scoring_new_pairs() {
    let desk = shop();
    let all = (0..72).map(|at| format!("u{},i{}\n", at / 6, at % 6));
    desk.write("all.csv", format!("user,item\n{}", all.collect::<String>()));
    let timed = "--set dataset.edges.time=when --set sampler.recent=true";
    for (run, settings, at, bought) in [
        ("a", "", "", 24),
        ("b", timed, "", 24),
        ("c", timed, "--at 9", 9),
        ("d", timed, "--at 1970-01-01T00:00:09Z", 9),
    ] {
        let report = desk.json(&format!("train shop.toml --set train.out={run} {settings}"));
        assert!(
            report["metric"] == if settings.is_empty() { "recall_at_10" } else { "roc_auc" }
                && report["mrr"].is_f64()
                && report["hits_at_10"].is_f64()
        );
        assert_eq!(report["recent_partner_mrr"].is_f64(), !settings.is_empty());
        let predict =
            |what: &str| desk.json(&format!("predict --run {run} {at} --overwrite {what}"));
        assert_eq!(predict("--pairs all.csv --out pairs.csv")["pairs"], 72);
        assert_eq!(predict("--top 3 --out top.csv")["nodes"], 12);
        assert_eq!(predict("--embeddings --node-type item --out items.npy")["nodes"], 6);

        let (known, mut new): (Vec<_>, Vec<_>) =
            scored(&desk, "pairs.csv").into_iter().partition(|(cells, _)| cells[2] == "1");
        assert_eq!(known.len(), bought);
        new.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut ranked: BTreeMap<_, Vec<_>> = BTreeMap::new();
        new.iter().for_each(|([user, item, _], score)| {
            ranked.entry(user).or_default().push((item, score))
        });
        let top = scored(&desk, "top.csv");
        assert_eq!(top.len(), 36);
        for ([user, item, rank], score) in top {
            let is_close = |other: &f32| (other - score).abs() < 1e-4;
            assert!(is_close(ranked[&user][rank.parse::<usize>().unwrap() - 1].1));
            assert!(ranked[&user].iter().any(|(other, own)| **other == item && is_close(own)));
        }
    }
    desk.fails("predict --run a --out x.csv", "pass `--pairs FILE`, `--top K`");
    desk.fails("predict --run b --out x.csv --top 2 --at 1969-01-01", "would see none of it");
    desk.fails("predict --run a --out x.csv --top 2 --at 5", "has no times");
    desk.fails("predict --run a --out x.npy --top 2", "write a .csv file");
    desk.write("strange.csv", "user,item\nu1,i1\nu1,u2\n");
    desk.fails("predict --run a --out x.csv --pairs strange.csv", "line 3");
    desk.write("buys.csv", desk.text("buys.csv").replace("u3,", "v3,"));
    assert_eq!(desk.json("predict --run a --out x.csv --top 2")["nodes"], 12);
    assert!(desk.text("x.csv").contains("\nv3,"));
}

#[test]
fn a_default_batch_leaves_a_small_graph_its_edges() {
    let desk = shop();
    let profile = desk.json("profile shop.toml --seconds 0.05");
    assert!(profile["mean_edges"].as_f64().unwrap() > 0.0);
}

#[test]
fn predict_keeps_the_runs_choice_of_mirrors() {
    let desk = shop();
    let table = "path = 'buys.csv', source_type = 'user', target_type = 'item'";
    let edges = format!("[{{{table}, time = 'when'}}, {{{table}, relation = 'wants'}}]");
    let settings = "\nsampler.timeless = ['wants']\nlinks = {relation = 'buys', mirrors = []}";
    desk.write("shop.toml", job(&edges) + settings);
    desk.write("asked.csv", "user,item\nu1,i1\nu2,i5\n");
    desk.json("train shop.toml --set train.out=run");
    assert_eq!(desk.json("predict --run run --pairs asked.csv --out pairs.csv")["pairs"], 2);
}

#[test]
fn a_link_run_resumes_exactly_with_other_workers() {
    let desk = shop();
    let train = |out: &str, more: &str| {
        desk.json(&format!(
            "train shop.toml --set sampler.batch_size=5 --set train.out={out} {more}"
        ));
    };
    train("whole", "--set train.epochs=4");
    train("halves", "--set loader.workers=0");
    train("halves", "--set train.epochs=4 --resume");
    let losses = |run: &str| {
        let metrics = desk.text(&format!("{run}/metrics.csv"));
        Vec::from_iter(metrics.lines().map(|line| line.rsplit_once(',').unwrap().0.to_string()))
    };
    assert_eq!(losses("whole"), losses("halves"));
    assert_eq!(desk.read("whole/best.bpk"), desk.read("halves/best.bpk"));
}

#[test]
fn a_node_is_predicted_from_its_past_alone() {
    let desk = Desk::new();
    let data = |name: &str, last: f32| {
        desk.ring(name, [0.1, 0.9, 0.2, 0.8, 0.3, last]);
        let times = (0..6).map(|node| format!("{node},2024-01-0{}\n", node + 1));
        desk.write("times.csv", format!("id,day\n{}", times.collect::<String>()));
        let dataset =
            format!("dataset = {{path = '{name}', times = 'times.csv', undirected = true}}");
        desk.write(
            &format!("{name}.toml"),
            dataset + "\nsampler.fanouts = [2, 2]\ntrain.epochs = 2",
        );
    };
    data("ring", 0.7);
    data("changed", -50.0);
    desk.json("train ring.toml --set train.out=run");
    desk.json("import changed.toml --out store");
    let rows = ["ring.toml", "store"].map(|source| {
        desk.json(&format!("predict {source} --run run --probabilities --overwrite --out p.csv"));
        Vec::from_iter(desk.text("p.csv").lines().map(String::from))
    });
    assert!(rows[0][..6] == rows[1][..6] && rows[0][6] != rows[1][6]);
    desk.fails("predict ring --run run --out q.csv", "times");
    desk.fails("train ring.toml --set sampler.kind=cluster", "the nodes have times");
    desk.write("times.csv", "id,day\n0,1\n1,2\n2,3\n4,5\n5,6\n");
    desk.fails("info ring.toml", "node 3 has no finite time");
}

#[test]
fn mistakes_name_their_cause() {
    let desk = shop();
    let fails =
        |settings: &str, cause| desk.fails(&format!("train shop.toml --set {settings}"), cause);
    fails(
        "links.relation=buy",
        "`links.relation`: there is no relation named `buy`; known: [buys, rev_buys]",
    );
    fails("sampler.relation_fanouts.likes=[1,1]", "no relation named `likes`");
    fails("sampler.relation_fanouts={buys=[1],rev_buys=[1,1]}", "has 2 fan-outs, but needs 1");
    fails("dataset.features={path='kinds.csv',node_type='itme'}", "must be one of: user, item");
    fails("sampler.recent=true", "needs times");
    fails("sampler.kind=cluster", "needs `sampler.kind = \"neighbor\"`");
    fails("model.precompute=true", "would show the links");
    fails("links.negatives=0", "`links.negatives`");

    let buys = "{path = 'buys.csv', source_type = 'user', target_type = 'item', time = 'when'}";
    let kinds = "{path = 'kinds.csv', source_type = 'item', target_type = 'kind'}";
    desk.write("shop.toml", job(&format!("[{buys}, {kinds}]")));
    fails("seed=0", "set `links.relation` to the relation to predict: one of [buys, kinds]");
    fails("links.relation=buys", "relation `kinds` has no times");
    desk.json("train shop.toml --set links.relation=buys --set sampler.timeless=['kinds']");
    desk.write("buys.csv", desk.text("buys.csv") + "u1,i1,\n");
    fails("links.relation=buys", "line 26");

    desk.write("clique.csv", "0,1\n0,2\n0,3\n1,2\n1,3\n2,3\n");
    for command in ["train", "sample --out batches"] {
        let line =
            format!("{command} clique.csv --set train.task=link --set dataset.undirected=true");
        desk.fails(&line, "has no possible negative");
    }
    assert!(!desk.path("runs/sage-2").exists());
}
