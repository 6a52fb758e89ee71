//! From the texts that a file gives its rows to classes, with the questions that they can raise.

use std::collections::{BTreeSet, HashSet};

use graphfeed_graph::{Labels, Name};

use crate::{
    Error, LabelTable, Result,
    config::TableFile,
    labels::{self, Assigned},
    text::cells::{self, Problem},
};

/// With fewer nodes or classes, their numbers say nothing.
const MANY: usize = 50;

pub(super) struct Classes<'a> {
    part: &'a LabelTable,
    file: TableFile<'a>,
    pub assigned: Assigned,
    /// What stands between several labels in one cell.
    pub delimiter: Option<char>,
    /// The words that said "no label", and how many cells did.
    missing: (BTreeSet<String>, usize),
}

/// The mark with which some of the `labels` may join several.
pub(super) fn joining_mark(labels: &HashSet<&str>) -> Option<char> {
    let is_label = |part: &str| labels.contains(part) || cells::integer(part.as_bytes()).is_some();
    [';', '|', ',', ' '].into_iter().find(|&mark| {
        let joined = labels.iter().filter(|label| label.contains(mark));
        let mut joined = joined.filter(|label| cells::list_items(label.as_bytes()).is_none());
        // Names hold commas and blanks too.
        joined.any(|label| ";|".contains(mark) || label.split(mark).map(str::trim).all(is_label))
    })
}

impl<'a> Classes<'a> {
    pub fn new(part: &'a LabelTable, file: TableFile<'a>) -> Self {
        Self {
            part,
            file,
            assigned: Assigned::default(),
            delimiter: part.delimiter,
            missing: Default::default(),
        }
    }

    /// A run has its classes already, so whatever new labels leave open changes none of its answers.
    pub fn is_settled(&self) -> bool {
        self.file.is_version_1 || self.file.kept.is_some()
    }

    pub fn add(&mut self, row: usize, cell: &[u8]) -> Result<(), Problem> {
        let text = cells::text(cell)?.trim();
        let is_missing = match &self.part.missing {
            Some(words) => {
                let number = cells::whole(text);
                words
                    .iter()
                    .any(|word| word == text || (number.is_some() && cells::whole(word) == number))
            }
            None if self.file.is_version_1 => cells::is_missing(text),
            None => cells::is_placeholder(text),
        };
        if !is_missing && !text.is_empty() {
            return self.assigned.add(row, text.as_bytes(), self.file.path);
        }
        if !text.is_empty() {
            self.missing.0.insert(text.into());
            self.missing.1 += 1;
        }
        Ok(())
    }

    pub fn add_cell(&mut self, row: usize, cell: &[u8]) -> Result<(), Problem> {
        let is_old_text = self.file.is_version_1 && cell.starts_with(b"{");
        if let Some(mut items) = cells::list_items(cell).filter(|_| !is_old_text) {
            self.assigned.empty_rows.push(row as u32);
            return items.try_for_each(|item| self.add(row, item));
        }
        let delimiter = self.delimiter;
        cells::text(cell)?
            .split(|c| Some(c) == delimiter)
            .try_for_each(|item| self.add(row, item.as_bytes()))
    }

    /// Fails if the one column that the labels came from may not hold one class in each cell.
    /// `other` is the option that would choose another column, unless the config chose this one.
    pub fn check_column(&self, other: Option<String>) -> Result<()> {
        let (part, file, sizes) = (self.part, &self.file, self.assigned.sizes());
        if self.is_settled() {
            return Ok(());
        }
        let texts = sizes
            .iter()
            .filter_map(|(name, _)| if let Name::Text(text) = name { Some(*text) } else { None });
        let is_open = part.delimiter.is_none()
            && part.multi != Some(false)
            && self.assigned.empty_rows.is_empty();
        let alone = sizes.iter().filter(|(_, size)| *size == 1).count();
        let labelled: usize = sizes.iter().map(|(_, size)| size).sum();
        let keep = file.set(&[("categorical", "true")]);
        let is_own = part.categorical.is_none() && labelled >= MANY && 10 * alone >= 9 * labelled;
        if let Some(other) = other.filter(|_| is_own) {
            return Err(file.error(format!(
                "nearly each of its {labelled} nodes has a label of its own, as if they were names; \
                 name the column of classes, as in {other}, or add {keep} if they are classes"
            )));
        }
        if let Some(mark) = joining_mark(&texts.clone().collect()).filter(|_| is_open) {
            let example = texts.clone().find(|text| text.contains(mark)).unwrap_or_default();
            return Err(file.error(format!(
                "{} may be one label or several; add {} for several, or {} for one",
                cells::shown(example.as_bytes()),
                file.set(&[("delimiter", &format!("\"{mark}\""))]),
                file.set(&[("multi", "false")])
            )));
        }
        if let Some(word) = self.missing.0.iter().find(|word| !cells::is_missing(word))
            && sizes.len() == 1
            && part.missing.is_none()
        {
            let [class, none] =
                ["[]".into(), format!("[{word:?}]")].map(|words| file.set(&[("missing", &words)]));
            return Err(file.error(format!(
                "`{word}` may be the second class, or no label; add {class} or {none}"
            )));
        }
        let numbers = || self.assigned.numbers().into_iter().flatten();
        if let Some((least, most)) = numbers().min().zip(numbers().max())
            && part.categorical.is_none()
            && sizes.len() >= MANY
            && most.abs_diff(least) > 2 * sizes.len() as u64
            && 3 * alone >= sizes.len()
        {
            return Err(file.error(format!(
                "its labels are {} numbers from {least} to {most}, which looks like a target for \
                 regression; {}, or add {keep} if each is a class",
                sizes.len(),
                crate::numbers::ADVICE
            )));
        }
        Ok(())
    }

    /// `name` says what a row describes.
    pub fn finish(
        mut self,
        rows: usize,
        name: &dyn Fn(usize) -> String,
        notes: &mut Vec<String>,
    ) -> Result<Labels> {
        let (file, path) = (self.file, self.file.path.display());
        if self.part.missing.is_none() {
            let numbers = self.assigned.numbers().unwrap_or_default();
            let markers = match labels::numbers_for_no_label(&numbers) {
                _ if file.is_version_1 => {
                    Vec::from_iter((numbers.len() > 2 && numbers[0] == -1).then_some(-1))
                }
                Err(_) if self.is_settled() => Vec::new(),
                // The answer replaces the list of placeholders, so it must repeat those that the file has.
                Err(question) => {
                    let words =
                        String::from_iter(self.missing.0.iter().map(|word| format!("{word:?},")));
                    let question =
                        question.to_string().replace("missing=[", &format!("missing=[{words}"));
                    return Err(file.error(question.replace(",]", "]")));
                }
                Ok(markers) => markers,
            };
            // Among names, a negative number is no class either.
            let is_marker = |name: Name| match name {
                Name::Integer(number) if numbers.is_empty() && !file.is_version_1 => {
                    number == -1 || labels::is_placeholder(&number.to_string())
                }
                Name::Integer(number) => markers.contains(&number),
                Name::Text(_) => false,
            };
            let count = self.missing.1 + self.assigned.remove(is_marker, file.path)?;
            let example = self
                .missing
                .0
                .first()
                .cloned()
                .unwrap_or_else(|| markers.first().unwrap_or(&-1).to_string());
            if count > 0 {
                let keep = file.set(&[("missing", "[]")]);
                notes.push(format!(
                    "{path}: {count} labels such as `{example}` count as missing; {keep} keeps them"
                ));
            }
        }
        match (self.assigned.row_with_several().map(name), self.part.multi) {
            (Some(node), Some(false)) => {
                return Err(file.error(format!(
                    "{node} has several labels, but `dataset.labels.multi` is false"
                )));
            }
            (Some(node), None) => {
                notes.push(format!("{path}: {node} has several labels, so any node may"))
            }
            _ => {}
        }
        self.assigned.finish(rows, self.part.multi, notes).map_err(Error::in_file(file.path))
    }
}
