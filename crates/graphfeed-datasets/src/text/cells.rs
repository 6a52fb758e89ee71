//! What one cell says: an id, a number or a time.

use graphfeed_graph::{MAX_NODES, Name};
use jiff::{
    Timestamp,
    civil::DateTime,
    fmt::{strtime, temporal::Pieces},
    tz::Offset,
};

/// What is wrong with a cell. Its reader adds the file and line.
pub(crate) type Problem = String;

/// How programs write "no value", in lower case.
const MISSING: [&str; 9] = ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?"];
/// How people, databases and statistics packages do.
const UNKNOWN: [&str; 6] = ["unknown", "unk", "unlabeled", "unlabelled", "\\N", "."];
/// A spreadsheet takes a cell that starts with one of these for a formula.
pub(crate) const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];
/// Spellings of dates besides ISO 8601 that can be read only one way.
const DATE_FORMATS: [&str; 8] =
    ["%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y", "%F"];
const CLOCK_FORMATS: [&str; 5] = ["", " %H:%M", " %H:%M:%S%.f", " %I:%M %p", " %I:%M:%S %p"];

pub(crate) fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|word| word.eq_ignore_ascii_case(cell))
}

/// Whether a label or a feature stands in for one that is not known.
pub(crate) fn is_placeholder(cell: &str) -> bool {
    MISSING.iter().chain(&UNKNOWN).any(|word| word.eq_ignore_ascii_case(cell))
}

/// The start of a cell, for a message.
pub(crate) fn shown(cell: &[u8]) -> String {
    let text = String::from_utf8_lossy(&cell[..cell.len().min(60)]);
    format!("`{}{}`", text.escape_debug(), if cell.len() > 60 { "..." } else { "" })
}

#[inline]
pub(crate) fn text(cell: &[u8]) -> Result<&str, Problem> {
    str::from_utf8(cell).map_err(|_| format!("{} is not UTF-8; save the file so", shown(cell)))
}

/// A whole number in the one spelling that prints back the same, so `007` is none.
#[inline(always)]
pub(crate) fn integer(cell: &[u8]) -> Option<i64> {
    match cell {
        // Most ids are this long. Two overlapping loads spare a loop whose end cannot be predicted.
        &[a @ b'1'..=b'9', b, c, d, ..] if cell.len() <= 8 => {
            let [first, last] = [[a, b, c, d], *cell.last_chunk()?].map(u32::from_le_bytes);
            let padding = 8 * (8 - cell.len());
            let zeros = u64::from_le_bytes([b'0'; 8]) & !(u64::MAX << padding);
            let word = zeros | u64::from(first) << padding | u64::from(last) << 32;
            Some(eight_digits(word.to_le_bytes())? as i64)
        }
        [b'1'..=b'9', ..] | [b'0'] if cell.len() <= 19 => {
            // Nineteen digits cannot overflow.
            let (eights, rest) = cell.as_chunks();
            let mut sum = eights.iter().try_fold(0u64, |sum, eight| {
                Some(sum.wrapping_mul(100_000_000).wrapping_add(eight_digits(*eight)?))
            })?;
            for digit in rest.iter().map(|byte| byte.wrapping_sub(b'0')) {
                sum = (digit < 10).then(|| sum.wrapping_mul(10).wrapping_add(digit.into()))?;
            }
            sum.try_into().ok()
        }
        [b'-', b'1'..=b'9', ..] => str::from_utf8(cell).ok()?.parse().ok(),
        _ => None,
    }
}

/// Joins neighbouring digits into pairs, fours and one number, all lanes of a word at once.
#[inline(always)]
fn eight_digits(bytes: [u8; 8]) -> Option<u64> {
    const EACH: u64 = 0x0101_0101_0101_0101;
    let digits = u64::from_le_bytes(bytes) ^ (0x30 * EACH);
    let join =
        |lanes: u64, base: u64, bits: u32| lanes.wrapping_mul(base).wrapping_add(lanes >> bits);
    let pairs = join(digits, 10, 8) & 0x00ff_00ff_00ff_00ff;
    let fours = join(pairs, 100, 16) & 0x0000_ffff_0000_ffff;
    let are_digits = (digits | digits.wrapping_add(6 * EACH)) & (0xf0 * EACH) == 0;
    are_digits.then(|| join(fours, 10_000, 32) & 0xffff_ffff)
}

/// The id of a node, or the name of a class. A whole number that was saved as a float counts as one.
#[inline(always)]
pub(crate) fn name(cell: &[u8]) -> Result<Name<'_>, Problem> {
    integer(cell).map_or_else(|| other_name(cell), |number| Ok(Name::Integer(number)))
}

fn other_name(cell: &[u8]) -> Result<Name<'_>, Problem> {
    let name = spelt(cell)?;
    let may_be_float = || memchr::memchr3(b'.', b',', b'+', cell).is_some();
    match (cell, name) {
        ([b'0'..=b'9' | b'-', ..], Name::Text(text)) if may_be_float() => {
            Ok(whole_float(text)?.map_or(name, Name::Integer))
        }
        _ => Ok(name),
    }
}

/// A name that is text, whatever number it looks like.
#[inline]
fn spelt(cell: &[u8]) -> Result<Name<'_>, Problem> {
    let text = text(cell)?;
    if memchr::memchr2(b'\n', 0, cell).is_some() {
        return Err(format!("{} holds a line break or a NUL; is a quote unclosed?", shown(cell)));
    }
    match cell {
        [b'1'..=b'9', b'.' | b',', .., b'E', b'+', _, _] => {
            whole_float(text).map(|_| Name::Text(text))
        }
        // The apostrophe that keeps a spreadsheet from running a cell is no part of the id.
        [b'\'', ..] if text[1..].starts_with(FORMULA_STARTS) => Ok(Name::Text(&text[1..])),
        _ if starts_with_error(cell) => Err(format!("{} is a spreadsheet's error", shown(cell))),
        _ => Ok(Name::Text(text)),
    }
}

/// The whole number in a cell, however it is written.
pub(crate) fn whole(cell: &str) -> Option<i64> {
    integer(cell.as_bytes()).or_else(|| whole_float(cell).ok()?)
}

/// Whether a cell is a number or a date, in any of their spellings without words.
pub(crate) fn is_numeric(cell: &str) -> bool {
    let is_date =
        || cell.len() >= 8 && cell.bytes().all(|b| b.is_ascii_digit() || b"-/.,:TZ+ ".contains(&b));
    cell.contains(|c: char| c.is_ascii_digit())
        && (number(cell.as_bytes(), cell.contains(',')).is_ok() || is_date())
}

/// Whether a cell is a number with a decimal mark.
pub(crate) fn is_fraction(cell: &str) -> bool {
    cell.contains(['.', ',']) && number(cell.as_bytes(), cell.contains(',')).is_ok()
}

/// The whole number in `7.0`, `7,00` or `1e+05`.
fn whole_float(text: &str) -> Result<Option<i64>, Problem> {
    let split = text.split_once("e+").or_else(|| text.split_once("E+"));
    let mantissa = split.map_or(text, |(mantissa, _)| mantissa);
    let (whole, digits) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
    let Some(number) = integer(whole.as_bytes()) else { return Ok(None) };
    let Some((_, exponent)) = split else {
        let is_whole = !digits.is_empty() && digits.bytes().all(|byte| byte == b'0');
        return Ok((is_whole && !is_grouped(text)).then_some(number));
    };
    let (Ok(value), Ok(places)) =
        (text.replace(',', ".").parse::<f64>(), exponent.parse::<usize>())
    else {
        return Ok(None);
    };
    // R writes 100000 as `1e+05`. Spreadsheets round with a capital E, and C at six digits.
    let is_exact = places <= digits.len() || (text.contains('e') && digits.len() < 5);
    if !is_exact || value.abs() > 9e15 {
        return Err(format!(
            "{} has lost digits, as when a spreadsheet rounds a long id; export it as text",
            shown(text.as_bytes())
        ));
    }
    Ok((value.fract() == 0.0).then_some(value as i64))
}

/// Whether `text` starts as `#N/A`, `#REF!` or `#DIV/0!` do, in any language.
fn starts_with_error(text: &[u8]) -> bool {
    let Some(rest) = text.strip_prefix(b"#") else { return false };
    let len = rest.iter().take_while(|byte| matches!(byte, b'A'..=b'Z' | b'/' | b'0')).count();
    matches!(rest.split_at(len), (b"N/A" | b"N/D" | b"NV", _) | ([_, _, ..], [b'!' | b'?', ..]))
}

/// What follows the `#`, `%` or `//` with which `text` starts like a comment.
#[inline]
pub(crate) fn after_mark(text: &[u8]) -> Option<&[u8]> {
    let text = text.trim_ascii_start();
    let has_mark = matches!(text, [b'#' | b'%', ..] | [b'/', b'/', ..]) && !starts_with_error(text);
    has_mark.then(|| &text[text.iter().take_while(|byte| b"#%/".contains(byte)).count()..])
}

/// Whether what follows a mark makes one word with it, as in `#rust`.
pub(crate) fn is_word_after_mark(rest: &[u8]) -> bool {
    rest.first()
        .is_some_and(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii() || *byte == b'_')
}

/// Whether `text` is a whole number like `1,000` or `12.345.678`.
pub(crate) fn is_grouped(text: &str) -> bool {
    let mut groups = text.split(|c: char| ",.'".contains(c) || c.is_whitespace());
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let first = groups.next().and_then(|group| integer(group.as_bytes()));
    let mut rest = groups.peekable();
    first.is_some_and(|first| (1..1000).contains(&first.unsigned_abs()))
        && rest.peek().is_some()
        && rest.all(|group| group.len() == 3 && is_digits(group))
}

/// The id of a node, which no row may lack.
#[inline(always)]
pub(crate) fn id(cell: &[u8]) -> Result<Name<'_>, Problem> {
    if cell.is_empty() { Err("the row lacks an id".into()) } else { name(cell) }
}

/// The same in a column of text, where `7.0` is not 7.
#[inline(always)]
pub(crate) fn text_id(cell: &[u8]) -> Result<Name<'_>, Problem> {
    if cell.is_empty() {
        id(cell)
    } else {
        integer(cell).map_or_else(|| spelt(cell), |n| Ok(Name::Integer(n)))
    }
}

/// The decimal mark of a number, unless it has none or it may stand between thousands.
pub(crate) fn proven_mark(cell: &str) -> Option<char> {
    let (whole, _) = cell.rsplit_once(['.', ','])?;
    let mark = cell[whole.len()..].chars().next()?;
    let is_number = is_fraction(cell) || (is_grouped(whole) && !whole.contains(mark));
    (is_number && !is_grouped(cell)).then_some(mark)
}

fn may_be_grouped(number: &str, mark: char) -> bool {
    let Some((before, after)) = number.trim_start_matches('-').split_once(mark) else {
        return false;
    };
    (1..=3).contains(&before.len()) && !before.starts_with('0') && after.len() == 3
}

/// A finite number. `decimal_comma` says whether the table has shown that it writes `0,5`.
#[inline]
pub(crate) fn number(cell: &[u8], decimal_comma: bool) -> Result<f64, Problem> {
    if let Some(number) = integer(cell) {
        return Ok(number as f64);
    }
    let text = text(cell)?;
    let doubtful_mark = if decimal_comma { '.' } else { ',' };
    if text.contains(doubtful_mark) && may_be_grouped(text, doubtful_mark) {
        return Err(format!(
            "the `{doubtful_mark}` in {} may mark thousands or decimals; \
             save numbers with a decimal point and no grouping",
            shown(cell)
        ));
    }
    let value = text.parse::<f64>().ok().or_else(|| match text.to_lowercase().as_str() {
        "true" => Some(1.0),
        "false" => Some(0.0),
        other => other.replace(',', ".").replace('\u{2212}', "-").parse().ok(),
    });
    value.filter(|value| value.is_finite()).ok_or_else(|| match text {
        "" => "a cell is empty, but must hold a number".into(),
        _ if text.rsplit_once(['.', ',']).is_some_and(|(whole, _)| is_grouped(whole)) => {
            format!("{} has a mark between its thousands; save numbers without one", shown(cell))
        }
        _ => format!("{} is not a finite number", shown(cell)),
    })
}

/// A number that is finite in single precision.
#[inline]
pub(crate) fn single(cell: &[u8], decimal_comma: bool) -> Result<f32, Problem> {
    in_single_precision(number(cell, decimal_comma)?, cell)
}

#[inline]
pub(super) fn in_single_precision(number: f64, cell: &[u8]) -> Result<f32, Problem> {
    let value = Some(number as f32).filter(|value| value.is_finite());
    value.ok_or_else(|| format!("{} is too large for single precision", shown(cell)))
}

/// A date, with or without a time of day, in seconds since 1970. Without an offset it is in UTC.
/// `option` is the one that would give it a format.
pub(crate) fn date(cell: &[u8], format: Option<&str>, option: &str) -> Result<f64, Problem> {
    let text = text(cell)?;
    if text.is_empty() {
        return Err("the row lacks a time".into());
    }
    let seconds = |time: DateTime, offset: Option<Offset>| {
        let instant = offset.unwrap_or(Offset::UTC).to_timestamp(time).ok()?;
        Some(instant.duration_since(Timestamp::UNIX_EPOCH).as_secs_f64())
    };
    let spelt = |format: &str| {
        let parts = strtime::parse(format, text).ok()?;
        seconds(parts.to_datetime().ok()?, parts.offset())
    };
    if let Some(format) = format {
        return spelt(format).ok_or_else(|| format!("{} is no date like `{format}`", shown(cell)));
    }
    // Git and Ruby put a blank before the offset.
    let joined = text.rsplit_once(' ').filter(|(_, offset)| offset.starts_with(['+', '-']));
    let joined = joined.map(|(time, offset)| format!("{time}{offset}"));
    let iso_text = joined.as_deref().or(text.strip_suffix(" UTC")).unwrap_or(text);
    let iso = match Pieces::parse(iso_text) {
        Ok(parts) => {
            let time = parts.date().to_datetime(parts.time().unwrap_or_default());
            let zoned = || {
                let Some(zone) = parts.to_time_zone()? else { return Ok(None) };
                zone.to_ambiguous_timestamp(time).unambiguous().map(|at| Some(zone.to_offset(at)))
            };
            let offset = parts.to_numeric_offset().map_or_else(zoned, |offset| Ok(Some(offset)));
            seconds(time, offset.map_err(|cause| format!("{}: {cause}", shown(cell)))?)
        }
        Err(_) => None,
    };
    // Without a year of four digits, the order of the parts would be a guess.
    let has_year = || text.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() == 4);
    let mut formats = DATE_FORMATS.iter().flat_map(|day| CLOCK_FORMATS.map(|clock| [*day, clock]));
    iso.or_else(|| has_year().then(|| formats.find_map(|parts| spelt(&parts.concat())))?)
        .ok_or_else(|| {
            format!(
                "{} is neither a number nor a date that can be read only one way; \
                 give its format, as in {option}",
                shown(cell)
            )
        })
}

/// The items of a cell such as `[1, 2]`, `['a' 'b']`, `{a,b}` or `[1. 2.]`, if it is a list.
#[inline]
pub(crate) fn list_items(cell: &[u8]) -> Option<impl Iterator<Item = &[u8]>> {
    match cell {
        [b'[', inside @ .., b']'] | [b'{', inside @ .., b'}'] => Some(items(inside)),
        _ => None,
    }
}

/// What stands between commas or, if there are none, between blanks. Quotes keep an item whole.
pub(crate) fn items(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    let has_commas = rest.contains(&b',');
    let ends_item = move |byte: &u8| if has_commas { *byte == b',' } else { *byte <= b' ' };
    std::iter::from_fn(move || {
        rest = &rest[rest.iter().position(|byte| *byte != b',' && *byte > b' ')?..];
        let quoted = matches!(rest[0], b'\'' | b'"').then(|| memchr::memchr(rest[0], &rest[1..]));
        let (item, len) = match quoted.flatten() {
            Some(len) => (&rest[1..=len], len + 2),
            None => {
                let len = rest.iter().position(ends_item).unwrap_or(rest.len());
                (rest[..len].trim_ascii(), len)
            }
        };
        rest = &rest[len..];
        Some(item)
    })
}

/// A whole number that is not negative.
#[inline]
pub(crate) fn count(cell: &[u8]) -> Result<u64, Problem> {
    let number = integer(cell).or_else(|| str::from_utf8(cell).ok()?.parse().ok());
    number.and_then(|number| number.try_into().ok()).ok_or_else(|| match cell {
        [] => "a number is missing".into(),
        _ => format!("{} is no whole number from 0 to {}", shown(cell), i64::MAX),
    })
}

/// The row of a node whose id counts from 1 to `last`.
#[inline]
pub(crate) fn from_one(cell: &[u8], last: u64) -> Result<u32, Problem> {
    let last = last.min(MAX_NODES as u64);
    match count(cell)? {
        id if (1..=last).contains(&id) => Ok(id as u32 - 1),
        id => Err(format!("the id {id} is not from 1 to {last}")),
    }
}
