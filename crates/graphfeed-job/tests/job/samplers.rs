use std::assert_matches;

use graphfeed_job::{
    Config, Error, Job,
    config::{SamplerConfig, SamplerKind},
};

fn config(settings: &[&str]) -> Config {
    Config::default().with(settings).unwrap()
}

#[test]
fn a_key_may_be_set_before_or_after_its_kind() {
    let settings = ["sampler.Roots=7", "sampler.draw=Node", "sampler.kind=saint"];
    let [first, last] = [settings, [settings[2], settings[1], settings[0]]].map(|all| config(&all));
    assert_eq!(first, last);
    assert_matches!(first.sampler.config(), SamplerConfig::Saint(keys) if keys.roots == 7);
}

#[test]
fn defaults_that_are_written_out_change_nothing() {
    let written = config(&["sampler={recent=false,relation_fanouts={},roots=3000,restart=0.5}"]);
    assert_eq!(written, Config::default());
    assert_eq!(written.sampler.kind(), SamplerKind::Cluster);
    let resolved = config(&["sampler.fanouts=[4,2]"]).resolved().to_table().unwrap();
    let keys = resolved["sampler"].as_table().unwrap();
    assert!(keys.contains_key("replace") && !keys.contains_key("roots"), "{keys}");
}

#[test]
fn a_program_can_set_a_kinds_own_keys() {
    let mut config = config(&["dataset.generate.nodes=500", "sampler.fanouts=[3]"]);
    let SamplerConfig::Neighbor(mut keys) = config.sampler.config() else { panic!() };
    keys.hops.batch_size = Some(100);
    config.sampler.set_config(&SamplerConfig::Neighbor(keys)).unwrap();
    let loader = Job::new(config).unwrap().loader().unwrap().build().unwrap();
    assert_eq!(loader.steps_per_epoch(), 3);
}

#[test]
fn a_bad_key_is_named() {
    for (setting, cause) in [
        ("sampler.num_neighbors=[3]", "did you mean `sampler.fanouts`?"),
        ("model.roots=3", "did you mean `sampler.roots`?"),
        ("sampler.roots=many", "`sampler.roots`: invalid type: string \"many\", expected a whole"),
        ("sampler.draw=nodes", "`sampler.draw` is \"nodes\", but must be one of: walk, node, edge"),
        ("sampler.weighted=true", "needs `sampler.kind = \"neighbor\"` or `\"pinsage\"`"),
        ("sampler={kind='labor',recent=true}", "`sampler.recent` needs"),
    ] {
        let message = Config::default().with(&[setting]).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    let outcome = Config::default().with(&["sampler.visits=0"]);
    assert_matches!(outcome, Err(Error::OutOfRange { key, .. }) if key == "sampler.visits");
}
