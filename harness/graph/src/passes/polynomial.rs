//! Elementwise arithmetic, multiplied out, so that a formula is known in whatever order it was written.

use std::collections::BTreeMap;

use super::rule::{Candidate, Replacement};
use crate::{Activation, BinaryKind, Graph, Op, ValueId};

/// How many nodes deep [`operands`] looks.
const SEARCH_DEPTH: usize = 5;

/// How many nodes deep an expression may be.
const MAX_DEPTH: usize = 8;

const MAX_TERMS: usize = 8;

/// Exporters print constants such as the root of two with six digits or more.
const TOLERANCE: f32 = 1e-5;

/// Values, each to a power that is not zero.
type Monomial = BTreeMap<ValueId, i32>;

/// A sum of monomials, each with a coefficient that is not zero. Powers may be negative.
#[derive(Clone, Default)]
pub struct Polynomial(BTreeMap<Monomial, f32>);

/// Names the values that are not to be expanded. It may give an equal value to stand for one.
pub type Variables<'a> = &'a dyn Fn(ValueId) -> Option<ValueId>;

/// The kind of `op`, if it does nothing but add, subtract, multiply or divide.
pub fn arithmetic(op: &Op) -> Option<BinaryKind> {
    use BinaryKind::{Add, Div, Mul, Sub};
    match *op {
        Op::Binary { kind: kind @ (Add | Sub | Mul | Div), activation: Activation::Identity, .. } => Some(kind),
        _ => None,
    }
}

/// The results of other operators that arithmetic combines into `inputs`, as far as they are near.
pub fn operands(graph: &Graph, inputs: &[ValueId]) -> Vec<ValueId> {
    let mut found = Vec::new();
    let mut level = inputs.to_vec();
    for _ in 0..SEARCH_DEPTH {
        let producers = level.iter().filter_map(|&id| graph.producer(id));
        let (inner, others): (Vec<_>, Vec<_>) = producers.partition(|node| arithmetic(&node.op).is_some());
        found.extend(others.iter().map(|node| node.output));
        level = inner.iter().flat_map(|node| node.inputs.iter().copied()).collect();
    }
    found.sort_unstable();
    found.dedup();
    found
}

/// `id`, and the values that arithmetic made it from, along each node's first variable input.
pub fn ancestors(graph: &Graph, id: ValueId) -> impl Iterator<Item = ValueId> {
    let earlier = |&id: &ValueId| {
        let node = graph.producer(id).filter(|node| arithmetic(&node.op).is_some())?;
        node.inputs.iter().copied().find(|&input| graph.constant(input).is_none())
    };
    std::iter::successors(Some(id), earlier).take(MAX_DEPTH)
}

impl Polynomial {
    pub fn term(coefficient: f32, powers: &[(ValueId, i32)]) -> Self {
        Self::default().plus_term(powers.iter().copied().collect(), coefficient)
    }

    /// What the float value `id` is in terms of `variables`, of tensor constants and of other operators' results.
    pub fn of_value(graph: &Graph, id: ValueId, variables: Variables) -> Option<Self> {
        Self::expand_value(graph, id, variables, MAX_DEPTH)
    }

    /// As [`Polynomial::of_value`], for the result of an arithmetic node.
    pub fn of_node(graph: &Graph, node: &Candidate, variables: Variables) -> Option<Self> {
        Self::expand(graph, arithmetic(&node.op)?, &node.inputs, variables, MAX_DEPTH)
    }

    fn expand_value(graph: &Graph, id: ValueId, variables: Variables, depth: usize) -> Option<Self> {
        if let Some(&[number]) = graph.constant(id).and_then(|constant| constant.values::<f32>()) {
            return Some(Self::term(number, &[]));
        }
        let operation = graph.producer(id).and_then(|node| Some((arithmetic(&node.op)?, node)));
        match (variables(id), operation) {
            (None, Some((kind, node))) => Self::expand(graph, kind, &node.inputs, variables, depth.checked_sub(1)?),
            (variable, _) => Some(Self::term(1.0, &[(variable.unwrap_or(id), 1)])),
        }
    }

    fn expand(graph: &Graph, kind: BinaryKind, inputs: &[ValueId], variables: Variables, depth: usize) -> Option<Self> {
        let a = Self::expand_value(graph, inputs[0], variables, depth)?;
        let b = Self::expand_value(graph, inputs[1], variables, depth)?;
        let result = match kind {
            BinaryKind::Add => a.plus(&b),
            BinaryKind::Sub => a.minus(&b),
            BinaryKind::Mul => a.times(&b),
            _ => a.times(&b.reciprocal()?),
        };
        (result.len() <= MAX_TERMS && result.0.values().all(|coefficient| coefficient.is_finite())).then_some(result)
    }

    fn plus_term(mut self, monomial: Monomial, coefficient: f32) -> Self {
        let sum = self.0.remove(&monomial).unwrap_or(0.0) + coefficient;
        if sum != 0.0 {
            self.0.insert(monomial, sum);
        }
        self
    }

    pub fn plus(&self, other: &Self) -> Self {
        other.0.iter().fold(self.clone(), |sum, (monomial, &coefficient)| sum.plus_term(monomial.clone(), coefficient))
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.plus(&other.times(&Self::term(-1.0, &[])))
    }

    pub fn times(&self, other: &Self) -> Self {
        let mut product = Self::default();
        for (left, a) in &self.0 {
            for (right, b) in &other.0 {
                let mut monomial = left.clone();
                right.iter().for_each(|(&id, power)| *monomial.entry(id).or_default() += power);
                monomial.retain(|_, power| *power != 0);
                product = product.plus_term(monomial, a * b);
            }
        }
        product
    }

    fn reciprocal(&self) -> Option<Self> {
        let (monomial, coefficient) = self.0.first_key_value().filter(|_| self.len() == 1)?;
        let powers: Vec<_> = monomial.iter().map(|(&id, power)| (id, -power)).collect();
        Some(Self::term(coefficient.recip(), &powers))
    }

    /// The number of terms.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn coefficient(&self, powers: &[(ValueId, i32)]) -> f32 {
        self.0.get(&powers.iter().copied().collect()).copied().unwrap_or(0.0)
    }

    /// The values that occur, some of them more than once.
    pub fn values(&self) -> impl Iterator<Item = ValueId> {
        self.0.keys().flat_map(|monomial| monomial.keys().copied())
    }

    /// The same terms, with coefficients that differ only by rounding.
    pub fn is_near(&self, other: &Self) -> bool {
        let near = |(a, b): (&f32, &f32)| (a - b).abs() <= TOLERANCE * b.abs();
        self.0.keys().eq(other.0.keys()) && self.0.values().zip(other.0.values()).all(near)
    }

    /// What multiplies the first power of `x`.
    pub fn factor_of(&self, x: ValueId) -> Self {
        let linear = self.0.iter().filter(|(monomial, _)| monomial.get(&x) == Some(&1));
        Self(linear.map(|(monomial, &coefficient)| (monomial.clone(), coefficient)).collect())
            .times(&Self::term(1.0, &[(x, -1)]))
    }

    /// Nodes that compute this, named as `node` is. All the values have `rank` axes.
    pub fn to_nodes(&self, node: &Candidate, rank: usize) -> Replacement {
        let product = |(monomial, &coefficient): (&Monomial, &f32)| {
            let mut product = Replacement::number(coefficient, rank);
            for (&id, &power) in monomial {
                let kind = if power > 0 { BinaryKind::Mul } else { BinaryKind::Div };
                product = (0..power.abs()).fold(product, |product, _| node.binary(kind, product, id));
            }
            product
        };
        let sum = self.0.iter().map(product).reduce(|sum, term| node.binary(BinaryKind::Add, sum, term));
        sum.unwrap_or_else(|| Replacement::number(0.0, rank))
    }
}
