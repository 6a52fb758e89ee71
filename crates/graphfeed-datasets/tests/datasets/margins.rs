//! What stands around the data in a table: comments, a header and totals.

use serde_json::json;

use crate::support::*;

#[track_caller]
fn assert_edges(text: &str, expected: &[&str]) {
    let loaded = read(&[("e.csv", text)], json!({"path": "e.csv"}));
    assert_eq!(edges(&loaded.dataset), expected, "{text:?}");
}

#[track_caller]
fn assert_refused(text: &str, parts: &[&str]) {
    assert_says(&refusal(&[("e.csv", text)], json!({"path": "e.csv"})), parts);
}

#[test]
fn comments_are_skipped() {
    let tops = [
        "# Directed graph: a.txt\n# Nodes: 3 Edges: 2\n# FromNodeId\tToNodeId\n",
        "#made by Ann\t2020\n",
        "% sym unweighted\n% 2 3 3\n",
        "#FromNodeId\tToNodeId\n#Nodes:\t3\n\n#made by a script\n",
        "#\n## notes\n#-----\n// more\n#\tfrom\tto\n",
    ];
    for top in tops {
        assert_edges(&format!("{top}1\t2\n# 7\t8\n#added in May\n2\t3\n#\n"), &["1>2", "2>3"]);
    }
    let loaded = read(&[("e.csv", "#u v\n#rust\n1 2\n")], json!({"path": "e.csv"}));
    assert_notes(&loaded, &["skipped 2 comments"]);
}

#[test]
fn a_marked_word_among_numeric_ids_is_a_comment() {
    let comments = [
        "#nodes 20",
        "%vertices 20",
        "#seed,42",
        "//generated 2024-01-01",
        "#EOF",
        "#end of file",
        "#FromNodeId\tToNodeId",
        "#--- part 2",
        "##5 6",
    ];
    for (comment, separator) in comments.iter().flat_map(|c| [" ", "\t", ","].map(|s| (c, s))) {
        for place in 0..3 {
            let mut lines = vec![format!("1{separator}2"), format!("2{separator}3")];
            lines.insert(place, comment.to_string());
            assert_edges(&lines.join("\n"), &["1>2", "2>3"]);
        }
    }
    let text = "#nodes 3\n1 2\n#second part\n2 3\nTotal 5\n#EOF\n";
    let loaded = read(&[("e.csv", text)], json!({"path": "e.csv"}));
    assert_notes(&loaded, &["skipped 3 comments, 1 row below the table"]);
}

#[test]
fn among_text_ids_only_a_line_that_cannot_be_a_row_is_a_comment() {
    let loaded = read(&[("e.csv", "from,to\na,b\n#TODO\n#c,a\n")], json!({"path": "e.csv"}));
    assert_eq!(edges(&loaded.dataset), ["#c>a", "a>b"]);
    assert_notes(&loaded, &["skipped 1 comment"]);
    let noted = [("e.csv", "from to\na b\n# added by hand\n#c a\n")];
    let loaded = asked(&noted, json!({"path": "e.csv"}), "comments", 1);
    assert_eq!(edges(&loaded.dataset), ["#c>a", "a>b"]);
    let files = [
        ("edges.txt", "from to\na b\nb #c\n"),
        ("labels.txt", "a x\nb y\n#c x\n"),
        ("train.txt", "# the first\na\n#c\n"),
    ];
    assert_eq!(splits(&read(&files, json!({"path": "."})).dataset)[0], [1, 0]);
}

#[test]
fn a_marked_row_among_numeric_ids_is_not_dropped() {
    for row in ["#rust,2", "#7,2", "%20,2", "//cdn,2"] {
        for (text, line) in [(format!("{row}\n1,2\n2,3\n"), 1), (format!("1,2\n2,3\n{row}\n"), 3)] {
            if !row.contains(char::is_alphabetic) {
                assert_refused(&text, &[&format!("line {line}"), "text_ids"]);
            }
            let loaded = read(&[("e.csv", &text)], json!({"path": "e.csv", "text_ids": true}));
            assert_eq!(edges(&loaded.dataset), [&row.replace(',', ">"), "1>2", "2>3"]);
        }
    }
    assert_refused("#N/A,2\n1,2\n2,3\n", &["line 1", "a spreadsheet's error"]);
}

#[test]
fn a_marked_row_is_kept_however_many_cells_it_has() {
    assert_edges("#a,#b\n#b,#c\n\"##c\",#a\n", &["##c>#a", "#a>#b", "#b>#c"]);
    assert_edges("#a,b\nb,c,1\n#d,b,3\nc,b,2\n", &["#a>b", "#d>b", "b>c", "c>b"]);
    assert_edges("from,to\na,b\n#c,\"d,e\"\n#f,a,,\n", &["#c>d,e", "#f>a", "a>b"]);
    assert_refused(
        "from,to\na,b\n#rust,\n",
        &["line 3", "lacks an id", "if the line is a comment"],
    );
    assert_refused("1,2\n2,3\n#5,6,7\n", &["line 3", "3 cells", "if the line is a comment"]);
    let files =
        [("edges.txt", "#a b\nb c\nc #d\n"), ("labels.txt", "#a x y\nb x\nc y\n#d x y z\n")];
    let dataset = read(&files, json!({"path": "."})).dataset;
    assert_eq!(labels(&dataset), ["#a:x+y", "#d:x+y+z", "b:x", "c:y"]);
}

#[test]
fn a_column_headed_by_the_number_sign_holds_no_ends() {
    assert_edges("#,u,v\n1,10,20\n2,20,30\n", &["10>20", "20>30"]);
    assert_edges("#\tu\tv\n1\t10\t20\n2\t20\t30\n", &["10>20", "20>30"]);
}

#[test]
fn a_first_edge_with_a_heading_word_is_not_taken_for_a_header() {
    let texts = [
        "paris,start\nrome,oslo\n",
        "start,paris\nrome,oslo\n",
        "paris,bern\nrome,start\noslo,riga\n",
        "start,end\nrome,end\n",
        "start,paris,3\nrome,oslo,4\n",
        "paris,bern\nstart,end\nrome,oslo\n",
        "paris,start\nrome,oslo1\n",
        "start,end,3\nrome,oslo,4\n",
        "node,express\nrust,tokio\n",
    ];
    for text in texts {
        assert_refused(text, &["line 1", "header or data", "`--set dataset.edges.header=false`"]);
        let loaded = read(
            &[("e.csv", text)],
            json!({"edges": {"path": "e.csv", "header": false, "source": 0, "target": 1}}),
        );
        assert_eq!(loaded.dataset.graph().edges(), text.lines().count());
    }
    assert_edges("paris,start\nrome,paris\n", &["paris>start", "rome>paris"]);
    let files = [("a.csv", "from,to\nrome,oslo\n"), ("b.csv", "paris,start\nrome,oslo\n")];
    assert_says(&refusal(&files, json!({"edges": ["a.csv", "b.csv"]})), &["b.csv, line 1"]);
}

#[test]
fn a_header_above_text_ids_is_found_where_something_shows_it() {
    for header in ["from,to", "start,end", "user_id,movie_id", "Source,Target"] {
        assert_edges(&format!("{header}\nann,bob\nbob,cy\n"), &["ann>bob", "bob>cy"]);
    }
    assert_edges("source,target\nwalmart,target\n", &["walmart>target"]);
    assert_edges("Export,May\nfrom,to\nann,bob\n", &["ann>bob"]);
    let coded = read(&[("e.csv", "user,movie\nu1,m1\nu2,m1\n")], json!({"path": "e.csv"}));
    assert_eq!(edges(&coded.dataset), ["u1>m1", "u2>m1"]);
    assert_edges("user,movie,stars\nann,up,4\n", &["ann>up"]);
    let files = [("edges.csv", "from,to\nann,bob\n"), ("labels.csv", "user,plan\nann,x\ncy,y\n")];
    let loaded = read(&files, json!({"path": "."}));
    assert_eq!(labels(&loaded.dataset), ["ann:x", "bob:", "cy:y"]);
}

#[test]
fn a_usual_pair_of_headings_is_the_header_even_if_nodes_are_called_so() {
    assert_edges("from,to\nto,from\nann,bob\n", &["ann>bob", "to>from"]);
    assert_edges("My graph\nfrom,to\nto,from\nann,bob\n", &["ann>bob", "to>from"]);
    assert_edges("head,relation,tail\nann,has,head\ncat,has,tail\n", &["ann>head", "cat>tail"]);
    assert_edges("user,friend\nann,bob\nbob,cy\n", &["ann>bob", "bob>cy"]);
    assert_refused("My graph,2024\nstart,end\nann,bob\nbob,cy\n", &["line 1", "header or data"]);
    assert_edges("node1,node2\nnode2,node3\n", &["node1>node2", "node2>node3"]);
    assert_refused("arm,leg\nhead,tail\neye,ear\n", &["line 1", "header or data"]);
}

#[test]
fn a_last_row_is_data_if_its_id_is_known_or_its_first_word_stands_above() {
    let config = json!({
        "edges": "e.csv",
        "nodes": {"path": "n.csv", "id": "id"},
        "features": {"path": "n.csv", "id": "id"},
        "labels": {"path": "n.csv", "id": "id", "column": "grade"},
    });
    for (first, last_id) in [("Good", 2), ("Average", 9)] {
        let table = format!("grade,id,x\n{first},0,1\nBad,1,2\nAverage,{last_id},3\nTotal,,6\n");
        let loaded = read(&[("e.csv", "0,1\n1,2\n"), ("n.csv", &table)], config.clone());
        assert_eq!(labels(&loaded.dataset).pop(), Some(format!("{last_id}:Average")));
        assert_eq!(features(&loaded.dataset).pop(), Some(3.));
        assert_notes(&loaded, &["n.csv: skipped 1 row below the table"]);
    }
    assert_edges("from,to\nTotal,7\nShell,7\nTotal,9\n", &["Shell>7", "Total>7", "Total>9"]);
    assert_edges("from,to\nbig,large\nmean,average\n", &["big>large", "mean>average"]);
}

#[test]
fn totals_at_the_foot_are_left_out_and_noted() {
    let clean = [
        ("edges.csv", "from,to,km\nann,bob,1\nbob,cy,2\n"),
        ("features.csv", "id,age\nann,1\nbob,2\ncy,4\n"),
        ("labels.csv", "id,a,b\nann,1,0\nbob,0,1\ncy,0,1\n"),
    ];
    let expected = contents(&read(&clean, json!({"path": "."})).dataset);
    let feet = [
        (0, "Total,,3"),
        (0, "TOTAL,2,3\n"),
        (0, ",Sum:,3\n,,\n"),
        (1, "\n\"Grand Total\",\"7\"\n# end\n"),
        (1, "Total,7\nAverage,2.3\n"),
        (2, "Total,,\n"),
        (2, "Total,1,2\n"),
    ];
    for ((file, foot), end) in feet.into_iter().flat_map(|foot| [(foot, "\n"), (foot, "\r\n")]) {
        let (text, mut files) = (format!("{}{foot}", clean[file].1).replace('\n', end), clean);
        files[file].1 = &text;
        // With an id missing, the row cannot be data.
        let loaded = match foot.contains(",,3") || foot.starts_with(',') {
            true => read(&files, json!({"path": "."})),
            false => asked(&files, json!({"path": "."}), "skip_last", 0),
        };
        assert_eq!(contents(&loaded.dataset), expected, "{text:?}");
        assert_notes(&loaded, &[&format!("{}: skipped", clean[file].0), "below the table"]);
    }
}

#[test]
fn totals_are_found_wherever_a_block_of_the_file_ends() {
    // Blocks are read 2 MiB at a time, and each row has 16 bytes.
    for rows in [(1 << 17) - 1, 1 << 17, (1 << 17) + 1] {
        let text = format!("{}Total,12345678\r\n", "100000,2000000\r\n".repeat(rows));
        let loaded = read(&[("e.csv", &text)], json!({"path": "e.csv"}));
        assert_eq!(loaded.dataset.graph().edges(), rows);
        assert_eq!((loaded.files[0].rows, loaded.files[0].skipped.below), (rows as u64, 1));
    }
}

#[test]
fn a_node_may_be_called_total() {
    let files = [
        ("edges.csv", "from,to,share\nShell,BP,1\nTotal,Shell,2\n"),
        ("features.csv", "id,size\nBP,1\nShell,2\nTotal,3\n"),
    ];
    let dataset = asked(&files, json!({"path": "."}), "skip_last", 1).dataset;
    assert_eq!(edges(&dataset), ["Shell>BP", "Total>Shell"]);
    assert_eq!(features(&dataset), [1., 2., 3.]);
    assert_refused("from,to\nShell,7\nTotal,9\n", &["line 3", "totals or data", "skip_last=1"]);
    assert_refused("from,to,km\na,b,1\nTotal,Total,1\n", &["line 3", "totals or data"]);
    assert_edges("from,to\nTotal,9\nShell,7\n", &["Shell>7", "Total>9"]);
}
