//! A user's tables: scaled for training, checked for their labels, and read alike for prediction.

use serde_json::json;

use crate::support::Desk;

/// 300 users in a directed ring. Their plan follows from their age, and their income is noise.
fn users(desk: &Desk, folder: &str, extra: fn(bool) -> u8) {
    let mut users = String::from("user,age,income,extra,plan\n");
    let mut follows = String::from("followed,follower\n");
    for user in 0..300 {
        let (age, income) = (20 + user * 7 % 50, 100_000 + user * 7919 % 30_011);
        let plan = if age < 45 { "free" } else { "paid" };
        users += &format!("{user},{age},{income},{},{plan}\n", extra(age < 45));
        follows += &format!("{user},{}\n", (user * 11 + 1) % 300);
    }
    desk.write(&format!("{folder}/users.csv"), users);
    desk.write(&format!("{folder}/follows.csv"), follows);
    desk.write(
        &format!("{folder}/job.toml"),
        r#"[dataset]
        edges = { path = "follows.csv", source = "follower", target = "followed" }
        features = { path = "users.csv", id = "user" }
        labels = { path = "users.csv", id = "user", column = "plan" }
        undirected = false"#,
    );
}

const MODEL: &str =
    "--set sampler.fanouts=[2] --set sampler.batch_size=32 --set train.learning_rate=0.05";

fn train(desk: &Desk, data: &str, out: &str, epochs: usize) -> serde_json::Value {
    desk.json(&format!("train {data} {MODEL} --set train.epochs={epochs} --set train.out={out}"))
}

fn shares(desk: &Desk, data: &str, run: &str) -> String {
    desk.json(&format!("predict {data} --run {run} --probabilities --overwrite --out shares.csv"));
    desk.text("shares.csv")
}

#[test]
fn ages_beside_incomes_are_learnt_from_tables_and_from_their_store() {
    let desk = Desk::new();
    users(&desk, "data", |_| 1);
    train(&desk, "data/job.toml", "tables", 10);
    train(&desk, "data/job.toml --set dataset.normalize=none", "raw", 10);
    let right = |run: &str| {
        desk.json(&format!("predict --run {run} --out {run}.csv"));
        let (found, known) = (desk.text(&format!("{run}.csv")), desk.text("data/users.csv"));
        let rows = found.lines().zip(known.lines());
        rows.filter(|(found, known)| found.rsplit(',').next() == known.rsplit(',').next()).count()
    };
    assert!(right("tables") >= 285 && right("raw") < 225, "{} {}", right("tables"), right("raw"));

    desk.json("import data/job.toml --out store");
    train(&desk, "store", "stored", 10);
    assert_eq!(shares(&desk, "", "stored"), shares(&desk, "", "tables"));
    desk.json("import data/job.toml --out unscaled --set dataset.normalize=none");
    train(&desk, "unscaled", "stored-raw", 10);
    assert_eq!(shares(&desk, "", "stored-raw"), shares(&desk, "", "raw"));
}

#[test]
fn new_data_is_read_and_scaled_as_the_runs_was() {
    let desk = Desk::new();
    users(&desk, "data", |_| 1);
    desk.json("import data/job.toml --out store");
    train(&desk, "data/job.toml", "tables", 2);
    train(&desk, "store", "stored", 2);
    let expected = shares(&desk, "", "tables");
    // Without labels, and so with other nodes to take statistics from.
    let unlabelled = |line: &str| format!("{}\n", line.rsplit_once(',').unwrap().0);
    desk.write(
        "new/users.csv",
        String::from_iter(desk.text("data/users.csv").lines().map(unlabelled)),
    );
    desk.write("new/follows.csv", desk.read("data/follows.csv"));
    desk.write("new.toml", "[dataset]\nedges = 'new/follows.csv'\nfeatures = 'new/users.csv'");
    for data in
        ["new", "new.toml", "store", "new/follows.csv --set dataset.features.path=new/users.csv"]
    {
        for run in ["tables", "stored"] {
            assert!(shares(&desk, data, run) == expected, "{data} for {run}");
        }
    }
    let turned = "new --set dataset.edges.source=followed --set dataset.edges.target=follower";
    assert!(shares(&desk, turned, "tables") != expected);
}

#[test]
fn a_column_that_repeats_the_label_stops_only_a_new_run_on_the_labels() {
    let desk = Desk::new();
    users(&desk, "data", u8::from);
    for command in
        ["train data/job.toml", "info data/job.toml", "sample data/job.toml --out batches"]
    {
        desk.fails(command, "[\"extra\"] repeat the labels");
    }
    assert!(!desk.path("runs").exists());
    desk.json("walk data/job.toml");
    desk.json("info data/job.toml --set train.task=link");
    train(&desk, "data/job.toml --set train.task=link", "links", 1);
    train(&desk, "data/job.toml --set dataset.features.skip=['extra']", "skipped", 1);
    train(&desk, "data/job.toml --set dataset.features.allow=['extra']", "run", 1);
    assert_eq!(train(&desk, "data/job.toml --resume", "run", 2)["epochs"], 2);
    shares(&desk, "data/job.toml --set dataset.features.allow=[]", "run");
}

#[test]
fn new_typed_data_without_labels_is_answered_for_the_labelled_type() {
    let desk = Desk::new();
    for folder in ["data", "new"] {
        desk.write(&format!("{folder}/buys.csv"), "1,7\n2,8\n2,9\n");
        desk.write(&format!("{folder}/users.csv"), "1,0.5\n2,1.5\n");
    }
    desk.write("data/kinds.csv", "7,a\n8,b\n9,a\n");
    let job = "[dataset]\nsplit = [1, 0, 0]\n\
        edges = { path = 'buys.csv', source_type = 'user', target_type = 'item' }\n\
        features = { path = 'users.csv', node_type = 'user' }\n\
        labels = { path = 'kinds.csv', node_type = 'item' }";
    desk.write("data/job.toml", job);
    train(&desk, "data/job.toml", "run", 1);
    assert_eq!(shares(&desk, "new", "run"), shares(&desk, "", "run"));
}

#[test]
fn info_shows_how_each_file_was_read() {
    let desk = Desk::new();
    desk.write("data/edges.csv", "Export\nto;from;note\n1;0;x\n\n2;1;y\nTotal;;\n");
    desk.write("data/features.csv", "id,age\n0,3\n1,\n2,5\n");
    desk.write("data/labels.csv", "0,cat\n1,dog\n2,cat\n");
    desk.write("data/trace.json", "[]");
    let info = desk.json("info data");
    assert_eq!(info["class_counts"], json!({"cat": 2, "dog": 1}));
    let [edges, labels, features] = [0, 1, 2].map(|at| &info["files"][at]);
    assert_eq!(
        [&edges["separator"], &edges["header"], &labels["header"]],
        [&json!(";"), &json!(true), &json!(false)]
    );
    assert_eq!([0, 1, 2].map(|at| &edges["columns"][at]["role"]), ["target", "source", "unread"]);
    assert_eq!(
        edges["skipped"],
        json!({"empty": 1, "comments": 0, "above": 1, "headers": 0, "below": 1, "endless": 0})
    );
    assert_eq!(features["columns"][1]["filled"], 1);
    assert!(info["unread"][0].as_str().unwrap().ends_with("trace.json"));
}

#[test]
fn a_question_names_an_option_that_answers_it() {
    let desk = Desk::new();
    desk.write("a.csv", "1,2\n");
    desk.write("b.csv", "V1,V2\nann,bob\n");
    desk.write("two.toml", "[dataset]\nedges = ['a.csv', 'b.csv']\ntext_ids = true");
    desk.fails("info two.toml", "`--set dataset.edges.1.header=true`");
    assert_eq!(desk.json("info two.toml --set dataset.edges.1.header=true")["edges"], 2);
}

#[test]
fn a_run_keeps_its_categories_its_fills_and_its_relations_name() {
    let desk = Desk::new();
    let user = |id: usize| format!("{id},{},{}\n", ["a", "b", "c"][id % 3], id * 10);
    desk.write("monday.csv", String::from_iter((0..30).map(|id| format!("{},{id}\n", id % 4))));
    desk.write("users.csv", format!("id,job,age\n{}", String::from_iter((0..30).map(user))));
    let side = |id: usize| format!("{id},{},{}\n", id % 2, ["train", "val", "test"][id / 10]);
    desk.write("y.csv", format!("id,label,split\n{}", String::from_iter((0..30).map(side))));
    let job = "[dataset]\nedges = { path = 'monday.csv', source_type = 'shop', target_type = 'user' }\n\
        features = { path = 'users.csv', node_type = 'user', categorical = ['job'] }\n\
        labels = { path = 'y.csv', node_type = 'user' }\n[model]\nembedding = 0";
    desk.write("job.toml", job);
    train(&desk, "job.toml", "run", 1);
    desk.write("tuesday.csv", "0,1\n1,2\n");
    let new = |users: &str| {
        desk.write("new.csv", users);
        shares(&desk, "tuesday.csv --set dataset.features.path=new.csv", "run")
    };
    // The ten training users are 45 on average, and an unseen job has no flag, like a missing one.
    assert_eq!(new("id,job,age\n1,b,\n2,z,7\n"), new("id,job,age\n1,b,45\n2,,7\n"));
    assert_ne!(new("id,job,age\n1,b,45\n2,c,7\n"), new("id,job,age\n1,b,45\n2,,7\n"));
}
