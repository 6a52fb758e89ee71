use graphfeed_graph::{GraphBuilder, Names};

use crate::assert_fails;

#[test]
fn no_two_nodes_of_a_type_share_a_name() {
    let named =
        |names: Names| GraphBuilder::new().nodes("user", names.len())?.node_names("user", names);
    assert_fails(named(Names::texts(["bob", "ann", "cat", "bob"])), "already a node named `bob`");
    assert_fails(named(Names::integers([1, 7, 7, 9])), "already a node named `7`");
    for names in [Names::texts(["b", "B", "a"]), Names::integers([3, -1, 2]), Names::integers([])] {
        named(names).unwrap();
    }
}
