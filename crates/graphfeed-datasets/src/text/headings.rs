//! The words that people put above their columns.

const SOURCE: &[&str] = &["source", "src", "from"];
const TARGET: &[&str] = &["target", "dst", "dest", "destination", "to", "tgt"];
/// Headings that name an edge's ends only together.
const PAIRS: &[[&str; 2]] = &[
    ["head", "tail"],
    ["subject", "object"],
    ["sender", "receiver"],
    ["sender", "recipient"],
    ["payer", "payee"],
    ["caller", "callee"],
    ["parent", "child"],
    ["follower", "followee"],
    ["follower", "followed"],
    ["citing", "cited"],
    ["origin", "destination"],
    ["origin", "dest"],
    ["user", "friend"],
    ["id1", "id2"],
    ["node1", "node2"],
];
pub(crate) const ID: &[&str] = &["id", "node", "vertex"];
pub(crate) const GRAPH: &[&str] = &["graph"];
/// `pagetype` and `mltarget` are those of the published MUSAE files.
pub(crate) const LABEL: &[&str] =
    &["label", "labels", "class", "target", "y", "pagetype", "mltarget"];
const MASKS: [&str; 4] = ["trainmask", "valmask", "validmask", "testmask"];
/// Words for what is said of an edge, and so is none of its ends.
const MEASURES: &str = "weight time timestamp ts date datetime year valid type relation predicate \
    index edge graph rating stars score amount value count distance cost label sign";
const OTHER: &str = "name category group feature features split user item movie product start end";

/// In lower case, without punctuation, and without an ending such as `_id` or `Node`.
pub(crate) fn plain(heading: &str) -> String {
    let mut word = heading.to_lowercase();
    word.retain(char::is_alphanumeric);
    for ending in ["id", "node"] {
        let stem = word.strip_suffix(ending).filter(|stem| !stem.is_empty());
        word.truncate(stem.map_or(word.len(), str::len));
    }
    word
}

/// The words of `from_account`, `FromNodeId` or `:START_ID(Person)`, in lower case.
pub(crate) fn words(heading: &str) -> Vec<String> {
    let (mut spaced, mut last) = (String::new(), ' ');
    for c in heading.chars() {
        spaced.extend((c.is_uppercase() && last.is_lowercase()).then_some(' '));
        spaced.extend(if c.is_alphanumeric() { c } else { ' ' }.to_lowercase());
        last = c;
    }
    spaced.split_whitespace().map(String::from).collect()
}

pub(crate) fn has_word(heading: &str, list: &[&str]) -> bool {
    words(heading).iter().any(|word| list.contains(&word.as_str()))
}

/// What is left of a heading when letter case and what stands between words do not count.
pub(crate) fn letters(heading: &str) -> String {
    heading.to_lowercase().replace([' ', '_', '-'], "")
}

pub(crate) fn same(a: &str, b: &str) -> bool {
    letters(a) == letters(b)
}

/// Whether a heading is like `id` or `paper_id`.
pub(crate) fn names_an_id(heading: &str) -> bool {
    ID.contains(&&*plain(heading)) || words(heading).last().is_some_and(|word| word == "id")
}

pub(crate) fn names_a_measure(heading: &str) -> bool {
    words(heading).iter().any(|word| MEASURES.split_whitespace().any(|own| own == word))
}

/// Whether a cell is one of the standard names.
pub(super) fn is_standard(cell: &str) -> bool {
    let word = plain(cell);
    let lists = [SOURCE, TARGET, LABEL, PAIRS.as_flattened(), &MASKS].concat();
    let others = MEASURES.split_whitespace().chain(OTHER.split_whitespace());
    names_an_id(cell)
        || lists.into_iter().chain(others).any(|own| own == word)
        || (0..2).any(|end| names_end(cell, end) && !cell.contains(|c: char| c.is_ascii_digit()))
}

/// Whether a word of `heading` names the source (0) or the target (1).
fn names_end(heading: &str, end: usize) -> bool {
    let with_id = words(heading).windows(2).any(|two| two == [["start", "end"][end], "id"]);
    (with_id || has_word(heading, [SOURCE, TARGET][end])) && !names_a_measure(heading)
}

/// The one column that `fits`.
fn only(header: &[String], fits: impl Fn(&str) -> bool) -> Option<usize> {
    let mut found = (0..header.len()).filter(|&at| fits(&header[at]));
    found.next().filter(|_| found.next().is_none())
}

/// The columns whose whole headings name the ends: by role, by their node `types`, or as a usual pair.
pub(crate) fn named_ends(header: &[String], types: [&str; 2]) -> Vec<[Option<usize>; 2]> {
    let singular = |text: &str| plain(plain(text).trim_end_matches('s'));
    let types = types.map(singular);
    let by_role = [SOURCE, TARGET].map(|list| only(header, |text| list.contains(&&*plain(text))));
    let by_type = [0, 1].map(|end| {
        let tells = types[0] != types[1] && !types[end].is_empty();
        only(header, |text| tells && singular(text) == types[end])
    });
    // Beside other columns, `start` and `end` are as often times.
    let is_alone = header.iter().filter(|text| !text.is_empty()).count() == 2;
    let pairs = PAIRS
        .iter()
        .chain(is_alone.then_some(&["start", "end"]))
        .map(|pair| pair.map(|word| only(header, |text| plain(text) == word)));
    [by_role, by_type].into_iter().chain(pairs.filter(|ends| !ends.contains(&None))).collect()
}

/// The columns of which a word names the source and the target, as in `to_address`.
pub(crate) fn worded_ends(header: &[String]) -> [Option<usize>; 2] {
    [0, 1].map(|end| {
        let fits = |text: &str| names_end(text, end) && !names_end(text, 1 - end);
        // A harbour is a node, but the port beside an address is not.
        only(header, fits).or_else(|| only(header, |text| fits(text) && !has_word(text, &["port"])))
    })
}

/// Whether the headings of an edge's ends are like `user_id` and `movie_id`.
pub(crate) fn name_two_kinds(ends: [Option<&str>; 2]) -> bool {
    let [Some(source), Some(target)] = ends else { return false };
    let is_role = names_end(source, 0) || PAIRS.iter().any(|pair| pair[0] == plain(source));
    let [source, target] = [source, target].map(plain);
    let shares_stem = source.get(..3) == target.get(..3);
    source.len() > 2 && !shares_stem && (!is_role || source == "user")
}

/// Whether a column so headed would give a node's label or split away.
pub(crate) fn tells_answer(heading: &str) -> bool {
    let word = plain(heading);
    ["label", "labels", "class", "target", "split"].contains(&&*word) || MASKS.contains(&&*word)
}

/// The side of a split that a word names: 0 for training, 1 for validation, 2 for testing.
pub(crate) fn side(word: &str) -> Option<usize> {
    match &*word.to_lowercase() {
        "train" | "training" => Some(0),
        "val" | "valid" | "validation" | "dev" => Some(1),
        "test" | "testing" => Some(2),
        _ => None,
    }
}

/// The side that a column such as `train_mask`, `is_test` or `val` would mark.
pub(crate) fn masked_side(heading: &str) -> Option<usize> {
    let word = letters(heading);
    let word = ["is", "in"].iter().find_map(|start| word.strip_prefix(start)).unwrap_or(&word);
    side(word.strip_suffix("mask").unwrap_or(word))
}
