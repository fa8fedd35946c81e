//! Work that can be done by kernels of many shapes, and the shapes that the tuner tries.

use std::fmt;

use crate::context::Context;
use crate::kernel::Kernel;

/// One shader and its knobs, each with the values that it may take in ascending order.
#[derive(Debug, PartialEq, Eq)]
pub struct Family {
    pub name: &'static str,
    pub knobs: &'static [&'static [usize]],
    /// Whether it multiplies cooperative matrices.
    pub on_matrices: bool,
}

/// A family with a value for each knob. Its text is what tuning files and profiles hold.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tiling {
    pub family: &'static Family,
    knobs: Vec<usize>,
}

impl Tiling {
    pub fn new(family: &'static Family, knobs: &[usize]) -> Self {
        debug_assert!(family.knobs.len() == knobs.len());
        debug_assert!(family.knobs.iter().zip(knobs).all(|(range, knob)| range.contains(knob)), "{knobs:?}");
        Self { family, knobs: knobs.to_vec() }
    }

    pub fn knobs<const N: usize>(&self) -> [usize; N] {
        std::array::from_fn(|index| self.knobs[index])
    }

    /// Reads the text of a tiling of the same family, and refuses knobs that are out of range.
    pub fn parse_sibling(&self, text: &str) -> Option<Self> {
        let knobs = text.strip_prefix(self.family.name)?.trim().split(',').map(|knob| knob.parse().ok());
        let knobs: Vec<usize> = knobs.collect::<Option<_>>()?;
        let ranges = self.family.knobs;
        let valid = knobs.len() == ranges.len() && ranges.iter().zip(&knobs).all(|(range, knob)| range.contains(knob));
        valid.then_some(Self { family: self.family, knobs })
    }

    /// The tilings with one knob one step up or down, and then those with one up and another down.
    pub fn neighbours(&self) -> [Vec<Self>; 2] {
        let knobs = || 0..self.knobs.len();
        let singles = knobs().flat_map(|knob| [self.stepped(knob, 1), self.stepped(knob, -1)]);
        let pairs = knobs().flat_map(|up| knobs().filter(move |&down| down != up).map(move |down| (up, down)));
        [singles.flatten().collect(), pairs.filter_map(|(up, down)| self.stepped(up, 1)?.stepped(down, -1)).collect()]
    }

    fn stepped(&self, knob: usize, steps: isize) -> Option<Self> {
        let range = self.family.knobs[knob];
        let position = range.iter().position(|&value| value == self.knobs[knob])?.checked_add_signed(steps)?;
        let mut stepped = self.clone();
        stepped.knobs[knob] = *range.get(position)?;
        Some(stepped)
    }
}

impl fmt::Display for Tiling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let knobs: Vec<_> = self.knobs.iter().map(usize::to_string).collect();
        write!(f, "{} {}", self.family.name, knobs.join(","))
    }
}

/// One or more nodes that one tunable kernel computes.
pub trait Task {
    /// What it computes, in a word or two.
    fn kind(&self) -> &'static str;

    /// Everything else that an estimate depends on, since tasks with the same key share a tiling.
    fn shapes(&self) -> String;

    /// Where a search starts.
    fn presets(&self) -> Vec<Tiling>;

    /// A rough time in clock cycles, good for ordering tilings; `None` if this one cannot be used.
    fn estimate(&self, tiling: &Tiling) -> Option<f64>;

    /// The tiling must have an estimate.
    fn kernel(&self, tiling: &Tiling) -> Kernel;
}

impl dyn Task + '_ {
    /// Its name in the tuning file.
    pub fn key(&self) -> String {
        format!("{} {}", self.kind(), self.shapes())
    }

    /// The usable ones of `tilings`, each once, the most promising first.
    pub fn ranked(&self, tilings: Vec<Tiling>) -> Vec<Tiling> {
        let mut usable: Vec<(f64, Tiling)> = Vec::new();
        for tiling in tilings {
            if usable.iter().all(|(_, known)| *known != tiling) {
                usable.extend(self.estimate(&tiling).map(|estimate| (estimate, tiling)));
            }
        }
        usable.sort_by(|a, b| a.0.total_cmp(&b.0));
        usable.into_iter().map(|(_, tiling)| tiling).collect()
    }
}

/// What a workgroup costs, from which a dispatch's time on a large GPU is estimated.
pub struct WorkgroupCost {
    pub groups: usize,
    pub threads: usize,
    pub registers: usize,
    pub shared_bytes: usize,
    /// Cycles of a compute unit that one workgroup keeps busy.
    pub busy: f64,
    /// Cycles that one workgroup waits for memory, which others on its unit can use.
    pub waiting: f64,
    /// The loads and stores in the unrolled code.
    pub accesses: usize,
}

impl WorkgroupCost {
    /// `None` if the workgroup does not fit the device.
    pub fn cycles(&self, ctx: &Context) -> Option<f64> {
        let cycles = if ctx.caps.software { self.in_software() } else { self.in_hardware() };
        ctx.allows(self.threads, self.shared_bytes).then_some(cycles)
    }

    /// On a software adapter compile time dominates, and it grows with the number of memory accesses in the code.
    fn in_software(&self) -> f64 {
        1e5 * (self.accesses as f64).powf(1.5) + 100.0 * self.groups as f64 * self.busy
    }

    fn in_hardware(&self) -> f64 {
        // Those of an H100, since no interface tells.
        const UNITS: usize = 132;
        let by_registers = 65_536 / (self.threads * self.registers);
        let resident = by_registers.min(2048 / self.threads).min(200_000 / self.shared_bytes.max(8192)).max(1);
        let per_unit = self.groups.div_ceil(UNITS);
        // A unit needs four subgroups to issue all the instructions that it could.
        let underuse = (128.0 / (resident.min(per_unit) * self.threads) as f64).max(1.0).powf(0.75);
        per_unit as f64 * self.busy * underuse + per_unit.div_ceil(resident) as f64 * self.waiting
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    static FAMILY: Family = Family { name: "tiles", knobs: &[&[1, 2, 4], &[32, 64]], on_matrices: false };

    #[test]
    fn only_text_with_knobs_in_range_is_read() {
        let tiling = Tiling::new(&FAMILY, &[2, 64]);
        assert_eq!(tiling.parse_sibling(&tiling.to_string()), Some(tiling.clone()));
        for text in ["tiles 3,64", "tiles 2", "tiles 2,64,1", "tiles", "other 2,64", "tiles 2,x"] {
            assert_eq!(tiling.parse_sibling(text), None, "{text}");
        }
    }

    #[test]
    fn neighbours_stay_in_range() {
        let texts = Tiling::new(&FAMILY, &[1, 64])
            .neighbours()
            .map(|list| list.iter().map(Tiling::to_string).collect::<Vec<_>>());
        assert_eq!(texts, [vec!["tiles 2,64", "tiles 1,32"], vec!["tiles 2,32"]]);
    }
}
