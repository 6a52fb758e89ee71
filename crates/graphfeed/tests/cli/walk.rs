use graphfeed::{
    datasets::{load, npy},
    sample::Queries,
    train::Config,
};

use crate::support::Desk;

fn array_file(shape: [usize; 2], values: &[i64]) -> Vec<u8> {
    let mut bytes = Vec::new();
    npy::write(&mut bytes, &shape, values).unwrap();
    bytes
}

#[test]
fn a_dead_end_pads_an_array_and_ends_a_line() {
    let desk = Desk::new();
    desk.write("edges.csv", "10,20\n20,30\n");
    let walk = "walk edges.csv --set dataset.undirected=false --set walk.length=3";
    let report = desk.json(&format!("{walk} --out walks.npy"));
    assert_eq!((&report["walks"], &report["steps"]), (&3.into(), &3.into()));
    let rows = [[10, 20, 30, -1], [20, 30, -1, -1], [30, -1, -1, -1]];
    assert_eq!(desk.read("walks.npy"), array_file([3, 4], rows.as_flattened()));
    desk.json(&format!("{walk} --set walk.per_node=2 --out walks.txt"));
    assert_eq!(desk.text("walks.txt"), "10 20 30\n20 30\n30\n".repeat(2));
    assert_eq!(desk.json(walk)["steps"], 3);
}

#[test]
fn names_stay_whole_and_stay_text() {
    let desk = Desk::new();
    desk.write("edges.csv", "source,target\n=A1,\"Li, Na\"\n");
    for (out, first) in [
        ("walks.txt", "=A1 \"Li, Na\""),
        ("walks.CSV", "'=A1,\"Li, Na\""),
        ("walks.tsv", "'=A1\t\"Li, Na\""),
    ] {
        desk.json(&format!("walk edges.csv --set dataset.undirected=false --out {out}"));
        assert_eq!(desk.text(out), format!("{first}\n\"Li, Na\"\n"));
    }
}

#[test]
fn the_stream_is_the_librarys_table_for_any_workers() {
    let desk = Desk::new();
    let settings = ["walk.per_node=7", "walk.p=0.5", "walk.q=2", "seed=3"];
    let config = Config::read(desk.path("job.toml"), &settings).unwrap();
    let graph = Queries::new(load(&config.dataset, 3).unwrap().dataset.graph());
    let starts = graph.nodes("node").unwrap().to_vec();
    let table = graph.walks(&starts, &config.walk, -1, 3).unwrap();
    let expected = array_file([4200, 81], table.as_slice().unwrap());
    let walk = format!("walk job.toml --overwrite --out a.npy --set {}", settings.join(" --set "));
    for workers in [0, 1, 5] {
        desk.json(&format!("{walk} --set loader.workers={workers}"));
        assert!(desk.read("a.npy") == expected, "{workers} workers");
    }
}

#[test]
fn bad_walks_are_refused_and_nothing_is_lost() {
    let desk = Desk::new();
    desk.write("edges.csv", "1,2\n");
    desk.fails("walk edges.csv", "`dataset.undirected`");
    desk.fails("walk job.toml --out edges.csv", "--overwrite");
    desk.fails("walk job.toml --out walks.txt.gz", "names an archive");
    for (setting, cause) in [
        ("walk.p=0", "`p` is 0"),
        ("walk.q=nan", "`q` is NaN"),
        ("walk.per_node=0", "`per_node` is 0"),
        ("walk.length=99999999999", "at most"),
        ("walk.weighted=true", "has no weights"),
        ("walk.metapath=[\"user\"]", "no node type named `user`"),
        ("walk.lenght=3", "length"),
    ] {
        desk.fails(&format!("walk job.toml --out edges.csv --overwrite --set {setting}"), cause);
    }
    assert_eq!(desk.text("edges.csv"), "1,2\n");
}

/// Each user has items of one class, so only neighbours reveal an item's class.
fn write_shop(desk: &Desk) {
    let rows = |row: fn(usize) -> String| String::from_iter((0..200).map(row));
    let buys = rows(|n| format!("u{},i{n}\nu{},i{n}\n", n % 20, n % 2 + n / 20 * 2));
    desk.write("buys.csv", format!("user,item\n{buys}"));
    desk.write("labels.csv", format!("id,label\n{}", rows(|n| format!("i{n},{}\n", n % 2))));
    let features = rows(|n| format!("i{n},{}\n", if n < 100 { [-1, 1][n % 2] } else { 0 }));
    desk.write("features.csv", format!("id,hint\n{features}"));
    desk.write(
        "shop.toml",
        r#"[dataset]
        undirected = true
        edges = [{ path = "buys.csv", source_type = "user", target_type = "item" }]
        features = { path = "features.csv", node_type = "item" }
        labels = { path = "labels.csv", node_type = "item" }

        [sampler]
        kind = "pinsage"
        fanouts = [10]
        batch_size = 16

        [train]
        epochs = 20
        learning_rate = 0.1
        "#,
    );
}

#[test]
fn a_metapath_names_types() {
    let desk = Desk::new();
    write_shop(&desk);
    let path = "--set walk.metapath=[\"item\",\"user\"] --set walk.length=4";
    assert_eq!(desk.json(&format!("walk shop.toml {path} --out walks.txt"))["walks"], 20);
    for walk in desk.text("walks.txt").lines() {
        let kinds: Vec<_> = walk.split(' ').map(|node| &node[..6]).collect();
        assert_eq!(kinds, ["user:u", "item:i", "user:u", "item:i", "user:u"]);
    }
}

#[test]
fn pinsage_learns_items_through_their_users() {
    let desk = Desk::new();
    write_shop(&desk);
    desk.fails("train shop.toml", "must lead from `item` back to `item`");
    desk.fails("train shop.toml --set model.kind=gat", "averages by visit counts");
    for inductive in [false, true] {
        let settings = format!("--set sampler.inductive={inductive} --set train.out={inductive}x");
        let report = desk.json(&format!("train shop.toml --set sampler.two_hops=true {settings}"));
        assert!(report["test"].as_f64().unwrap() > 0.95, "{report}");
    }
    desk.json("predict --run falsex --out classes.csv");
    assert!(desk.text("classes.csv").contains("\ni199,1"));
}
