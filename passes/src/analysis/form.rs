//! Integers as sums of multiples of simpler ones.

use kdrv_dialects::{IndexKind, Value};

/// An integer that is not broken down further.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atom<'m> {
    Index(IndexKind, usize),
    Value(Value<'m>),
    /// How far this loop counter is from its start.
    Progress(Value<'m>),
}

/// `constant + Σ factor * atom`, modulo 2^64. No factor is 0, and no atom appears twice.
#[derive(Clone, Debug, Default)]
pub struct Form<'m> {
    pub terms: Vec<(Atom<'m>, i64)>,
    pub constant: i64,
}

impl<'m> Form<'m> {
    pub fn constant(constant: i64) -> Form<'m> {
        Form { terms: Vec::new(), constant }
    }

    pub fn atom(atom: Atom<'m>) -> Form<'m> {
        Form { terms: vec![(atom, 1)], constant: 0 }
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn factor(&self, atom: Atom<'m>) -> i64 {
        self.terms.iter().find(|term| term.0 == atom).map_or(0, |term| term.1)
    }

    /// `self + scale * other`.
    pub fn plus(mut self, scale: i64, other: &Form<'m>) -> Form<'m> {
        self.constant = self.constant.wrapping_add(other.constant.wrapping_mul(scale));
        for &(atom, factor) in &other.terms {
            match self.terms.iter_mut().find(|term| term.0 == atom) {
                Some(term) => term.1 = term.1.wrapping_add(factor.wrapping_mul(scale)),
                None => self.terms.push((atom, factor.wrapping_mul(scale))),
            }
        }
        self.terms.retain(|term| term.1 != 0);
        self
    }

    pub fn scaled(&self, scale: i64) -> Form<'m> {
        Form::default().plus(scale, self)
    }

    /// `self - other`, if that is a constant.
    pub fn offset_from(&self, other: &Form<'m>) -> Option<i64> {
        let same = self.terms.len() == other.terms.len() && self.terms.iter().all(|term| other.terms.contains(term));
        same.then(|| self.constant.wrapping_sub(other.constant))
    }
}
