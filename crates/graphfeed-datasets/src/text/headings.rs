//! The words that people put above their columns, reduced by [`plain`].

pub(crate) const SOURCE: &[&str] = &["source", "src", "from", "start", "head", "id1", "node1"];
pub(crate) const TARGET: &[&str] =
    &["target", "dst", "dest", "destination", "to", "end", "tail", "tgt", "id2", "node2"];
pub(crate) const ID: &[&str] = &["id", "node", "vertex"];
/// `pagetype` and `mltarget` are those of the published MUSAE files.
pub(crate) const LABEL: &[&str] =
    &["label", "labels", "class", "target", "y", "pagetype", "mltarget"];
/// Columns that are surely no end of an edge.
pub(crate) const NO_NODE: &[&str] =
    &["weight", "time", "timestamp", "date", "type", "relation", "index", "edge", "graph"];
const OTHER: &[&str] = &["name", "category", "group", "feature", "features", "user", "item"];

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

/// Whether `cell` is more likely a heading than an id. `node1` is often either.
pub(super) fn is_usual(cell: &str) -> bool {
    let word = plain(cell);
    !word.ends_with(|c: char| c.is_ascii_digit())
        && !cell.ends_with(':')
        && [SOURCE, TARGET, ID, LABEL, NO_NODE, OTHER].iter().any(|list| list.contains(&&*word))
}

/// Whether a usual heading shows a header if another stands beside it.
pub(super) fn is_sure(cell: &str) -> bool {
    names_an_id(cell) || ["source", "src", "from", "node", "vertex"].contains(&&*plain(cell))
}

/// Whether a row is just the headings of an edge's ends. `start,end` is as often an edge.
pub(super) fn names_ends(row: &[String]) -> bool {
    let words = Vec::from_iter(row.iter().filter(|cell| !cell.is_empty()).map(|cell| plain(cell)));
    let is_in = |list: &[&str], word: &str| list.contains(&word) && is_usual(word);
    match Vec::from_iter(words.iter().map(String::as_str))[..] {
        ["start", ..] => false,
        [source, target] | [source, "relation", target] => {
            is_in(SOURCE, source) && is_in(TARGET, target)
        }
        _ => false,
    }
}

/// Whether a row starts like `user,friend`.
pub(super) fn names_user_and_other(row: &[String]) -> bool {
    let others =
        ["friend", "follower", "followee", "follows", "movie", "product", "artist", "page"];
    matches!(row, [user, other, ..] if plain(user) == "user" && others.contains(&&*plain(other)))
}

/// Whether a heading is like `paper_id`.
pub(super) fn names_an_id(heading: &str) -> bool {
    heading.to_lowercase().ends_with("id")
}

/// Whether two headings differ at most in letter case and in what stands between words.
pub(crate) fn same(a: &str, b: &str) -> bool {
    let letters = |text: &str| text.to_lowercase().replace([' ', '_', '-'], "");
    letters(a) == letters(b)
}

/// Whether the headings of an edge's ends are like `user_id` and `movie_id`.
pub(crate) fn name_two_kinds(ends: [Option<&str>; 2]) -> bool {
    let [Some(source), Some(target)] = ends.map(|heading| heading.map(plain)) else { return false };
    let shares_word = |a: &str, b: &str| {
        a.chars().zip(b.chars()).take_while(|(a, b)| a == b).count() >= 3
            || a.chars().rev().zip(b.chars().rev()).take_while(|(a, b)| a == b).count() >= 3
    };
    source.len() > 2 && !SOURCE.contains(&&*source) && !shares_word(&source, &target)
}

/// The columns headed like the node `types` of an edge's ends, as `user_id` is like `Users`.
pub(crate) fn of_types(header: &[String], types: [&str; 2]) -> [Option<usize>; 2] {
    let singular = |text: &str| plain(plain(text).trim_end_matches('s'));
    let types = types.map(singular);
    let tell_apart = types[0] != types[1] && !types.contains(&String::new());
    types.map(|name| tell_apart.then(|| header.iter().position(|cell| singular(cell) == name))?)
}

/// Whether a column so headed would give a node's label or split away.
pub(crate) fn tells_answer(heading: &str) -> bool {
    let answers =
        ["label", "labels", "class", "target", "split", "trainmask", "valmask", "testmask"];
    answers.contains(&&*plain(heading))
}
