//! `--set` options whose values are tables and lists.

use graphfeed_job::Config;

fn refusal(setting: &str) -> String {
    Config::default().with(&[setting]).unwrap_err().to_string()
}

#[test]
fn an_unknown_key_inside_a_value_is_named() {
    let cases = [
        ("dataset.edges={wieght=2}", "dataset.edges."),
        (r#"dataset.edges=[{path="a.csv"}, {path="b.csv", wieght=2}]"#, "dataset.edges[1]."),
        (r#"links.val=["a.csv", {wieght=2}]"#, "links.val[1]."),
    ];
    for (setting, table) in cases {
        let parts = [format!("unknown key `{table}wieght`"), format!("mean `{table}weight`")];
        let message = refusal(setting);
        assert!(parts.iter().all(|part| message.contains(part)), "{message}");
    }
}

#[test]
fn a_faulty_table_is_not_taken_for_a_path() {
    assert!(refusal("dataset.edges={path=a.csv}").contains("no table as TOML writes one"));
    assert!(refusal("dataset.edges={weight=true}").contains("`dataset.edges.weight`"));
    let config = Config::default().with(&["dataset.edges=2024", "train.out={a}"]).unwrap();
    assert!(config.dataset.edges.0[0].path.as_ref().unwrap().ends_with("2024"));
}
