//! Which two columns hold the ends of a table's edges.

use crate::{
    Result,
    report::Role,
    text::{Columns, cells, headings},
};

/// The columns of sources and targets: those `given`, else those whose headings say so or were
/// the ends in a file that was read earlier, else the only two that could hold ids. The columns'
/// other roles must be assigned already.
pub(super) fn find(
    columns: &Columns,
    given: [Option<usize>; 2],
    types: [&str; 2],
) -> Result<[usize; 2]> {
    let mut free = columns.free();
    free.retain(|&at| !given.contains(&Some(at)));
    let found = match given {
        [Some(source), Some(target)] => Some([source, target]),
        _ if columns.file.is_version_1 => as_in_version_1(columns, given, types, &free),
        _ => proven(columns, given, types, &free).or_else(|| as_earlier(columns, given)),
    };
    let could_be = Vec::from_iter(free.iter().copied().filter(|&at| could_be_ids(columns, at)));
    let mut choices = if could_be.len() < 2 { &free } else { &could_be }.iter().copied();
    match (found, given.map(|end| end.or_else(|| choices.next()))) {
        (Some([source, target]), _) if source != target => Ok([source, target]),
        (Some([both, _]), _) => {
            Err(columns.error(format!("column {} cannot hold both ends", columns.list([both]))))
        }
        (None, [Some(source), Some(target)]) => {
            let [source, target] = [source, target].map(|at| columns.spelt(at));
            let option = columns.file.set(&[("source", &source), ("target", &target)]);
            let lists = match columns.header {
                Some(_) => String::new(),
                None => format!(
                    ", or add {} if each row lists a node and its neighbours",
                    columns.file.set(&[("adjacency", "true")])
                ),
            };
            Err(columns.error(format!(
                "the ends of its edges may be any two of the columns {}; name them, as in {option}{lists}",
                columns.list(free)
            )))
        }
        _ => Err(columns.error(format!(
            "edges need a column of sources and one of targets, but the columns are: {}; \
             if the separator is unusual, name it, as in {}",
            columns.list(0..columns.width),
            columns.file.set(&[("separator", "\":\"")])
        ))),
    }
}

fn as_earlier(columns: &Columns, given: [Option<usize>; 2]) -> Option<[usize; 2]> {
    let [source, target] = [Role::Source, Role::Target].map(|role| columns.kept_as(role));
    Some([given[0].or(source)?, given[1].or(target)?])
}

/// Where the dictionary starts with which NetworkX ends each edge.
pub(super) fn dictionary(columns: &Columns) -> Option<usize> {
    let opens = |cell: &str| cell.starts_with("{'") || cell == "{}";
    (2..columns.width).find(|&at| columns.cells(at).any(opens))
}

fn proven(
    columns: &Columns,
    given: [Option<usize>; 2],
    types: [&str; 2],
    free: &[usize],
) -> Option<[usize; 2]> {
    let open = given.iter().filter(|end| end.is_none()).count();
    let mut left = Vec::from(free);
    if left.len() > open {
        let end = dictionary(columns).unwrap_or(columns.width);
        left.retain(|&at| at < end && could_be_ids(columns, at));
    }
    let mut header = vec![String::new(); columns.width];
    left.iter().for_each(|&at| header[at] = columns.heading(at).unwrap_or_default().into());
    let mut headed = headings::named_ends(&header, types);
    headed.push(headings::worded_ends(&header));
    let with_given = |found: &[Option<usize>; 2]| [0, 1].map(|end| given[end].or(found[end]));
    let headed = Vec::from_iter(headed.iter().map(with_given));
    if let Some(both) = headed.iter().find_map(|&[source, target]| Some([source?, target?])) {
        // Beside two other columns, `from` and `to` may as well be years.
        let is_year = |cell| cells::whole(cell).is_some_and(|year| (1900..2100).contains(&year));
        let are_years = both.iter().all(|&at| columns.cells(at).all(is_year));
        return (!are_years || left.len() < 4 || columns.sample.is_empty()).then_some(both);
    }
    if open == 2
        && columns.header.is_some()
        && columns.file.kept.is_some_and(|kept| kept.header)
        && let Some(both) = as_earlier(columns, given)
    {
        return Some(both);
    }
    // Beside ids that are plainly whole, `1.000000` is a weight; and no row stops short of an end.
    let is_marked = |&at: &usize| {
        columns.cells(at).any(cells::is_fraction)
            || columns.cells(at).all(cells::is_missing)
            || columns.sample.iter().any(|row| row.len() <= at)
    };
    if left.len() > open
        && !left[..open].iter().any(is_marked)
        && left[open..].iter().all(is_marked)
    {
        left.truncate(open);
    }
    // KONECT's first line names the format, whose first two columns are the ends.
    if left.len() > open && konect(columns).is_none() {
        return None;
    }
    let known = headed.into_iter().find(|ends| *ends != given).unwrap_or(given);
    let mut rest = left.into_iter().filter(|&at| !known.contains(&Some(at)));
    let [source, target] = known.map(|end| end.or_else(|| rest.next()));
    Some([source?, target?])
}

/// Fractions alone, dates, truth values, and what is headed like a weight or a time cannot.
fn could_be_ids(columns: &Columns, at: usize) -> bool {
    let cells = || columns.cells(at);
    let are_fractions =
        cells().all(cells::is_fraction) && cells().any(|cell| cells::whole(cell).is_none());
    let is_other = |cell: &str| {
        ["true", "false"].contains(&&*cell.to_lowercase())
            || (cells::whole(cell).is_none() && cells::date(cell.as_bytes(), None, "").is_ok())
    };
    let is_measure =
        |heading: &str| headings::names_a_measure(heading) && !headings::names_an_id(heading);
    let is_edge_id =
        |heading: &str| ["edge", "graph", "type", "relation"].contains(&&*headings::plain(heading));
    !(are_fractions
        || (cells().next().is_some() && cells().all(is_other))
        || columns.heading(at).is_some_and(|heading| is_measure(heading) || is_edge_id(heading)))
}

/// The kind of graph that a file from KONECT says it holds: `sym`, `asym` or `bip`.
pub(super) fn konect<'a>(columns: &'a Columns) -> Option<&'a str> {
    let mut words = columns.first_lines.first()?.strip_prefix('%')?.split_whitespace();
    words.next().filter(|kind| ["sym", "asym", "bip"].contains(kind) && !columns.file.is_version_1)
}

/// Version 1 knew a few whole headings, and otherwise took the first two columns.
fn as_in_version_1(
    columns: &Columns,
    given: [Option<usize>; 2],
    types: [&str; 2],
    free: &[usize],
) -> Option<[usize; 2]> {
    let words = [
        "source src from start head id1 node1",
        "target dst dest destination to end tail tgt id2 node2",
    ];
    let headed = words.map(|words| columns.headed(&Vec::from_iter(words.split(' '))));
    let typed = headings::named_ends(columns.header.as_deref().unwrap_or_default(), types)[1];
    let both = |found: [Option<usize>; 2]| {
        let [source, target] =
            [0, 1].map(|end| given[end].or(found[end].filter(|at| free.contains(at))));
        Some([source?, target?])
    };
    let is_not = |at: usize, words: &str| {
        columns
            .heading(at)
            .is_none_or(|text| !words.split(' ').any(|word| word == headings::plain(text)))
    };
    let mut left = Vec::from(free);
    left.retain(|&at| is_not(at, "weight time timestamp date type relation index edge graph"));
    if left.len() > 2 {
        left.retain(|&at| is_not(at, "id"));
    }
    both(headed).or(both(typed)).or_else(|| {
        let mut left = left.into_iter();
        let [u, v] = given.map(|end| end.or_else(|| left.next()));
        let is_turned = given == [None; 2] && (typed[0] == v || typed[1] == u);
        Some(if is_turned { [v?, u?] } else { [u?, v?] })
    })
}
