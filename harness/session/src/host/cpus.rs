//! Sets of logical CPUs, written as Linux writes them.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

const MOST_CPUS: usize = 8192;

/// Logical CPUs by number, such as `0-3,6`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CpuList(BTreeSet<usize>);

impl CpuList {
    /// In ascending order.
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.iter().copied()
    }

    pub(crate) fn count(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn contains(&self, cpu: usize) -> bool {
        self.0.contains(&cpu)
    }
}

impl FromIterator<usize> for CpuList {
    fn from_iter<I: IntoIterator<Item = usize>>(cpus: I) -> Self {
        Self(cpus.into_iter().collect())
    }
}

impl FromStr for CpuList {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let unfit = || format!("`{text}` is not a list of CPUs, such as 0-3,6");
        let number =
            |text: &str| text.trim().parse::<usize>().ok().filter(|&number| number < MOST_CPUS).ok_or_else(unfit);
        let mut cpus = BTreeSet::new();
        for part in text.split(',') {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            let range = number(first)?..=number(last)?;
            cpus.extend(Some(range).filter(|range| !range.is_empty()).ok_or_else(unfit)?);
        }
        Ok(Self(cpus))
    }
}

impl fmt::Display for CpuList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cpus = Vec::from_iter(self.iter());
        let range = |run: &[usize]| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        };
        f.write_str(&cpus.chunk_by(|a, b| a + 1 == *b).map(range).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_has_one_spelling_however_it_is_typed() {
        for typed in ["0-3,6", "6,3,2,1,0", " 0 - 2, 2-3, 6\n"] {
            assert_eq!(typed.parse::<CpuList>().unwrap().to_string(), "0-3,6");
        }
    }

    #[test]
    fn anything_else_is_refused_with_an_example() {
        for typed in ["", "3-1", "1,,2", "-1", "0xf0", "big", "0-99999999999"] {
            assert!(typed.parse::<CpuList>().unwrap_err().contains("such as 0-3,6"), "{typed}");
        }
    }
}
