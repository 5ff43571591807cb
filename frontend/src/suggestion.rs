//! Guesses a kernel's signature from its body, for the message that asks for one.

use std::collections::BTreeMap;

use kdrv_runtime::{ArgType, ArrayType, Layout, Scalar, Signature};

use crate::Function;
use crate::syntax::{Expr, ExprKind, Name, ParameterKind, Stmt, StmtKind, walk};

impl Function {
    /// A signature for the user to copy and correct, guessed from how the body uses each parameter.
    pub fn suggested_signature(&self) -> Signature {
        let clues = Clues::of(&self.def.body);
        let named = self.def.parameters.iter().filter(|parameter| parameter.kind != ParameterKind::Keywords);
        Signature { args: named.map(|parameter| clues.guess(&parameter.name)).collect() }
    }

    /// The same for a function of arrays, whose parameters are taken to be matrices unless they have defaults.
    pub fn suggested_array_signature(&self) -> Signature {
        let needed = self.def.parameters.iter().filter(|parameter| {
            parameter.kind != ParameterKind::Keywords && !self.defaults.contains_key(&parameter.name)
        });
        let matrix = ArgType::Array(ArrayType { element: Scalar::F32, rank: 2, layout: Layout::C });
        Signature { args: needed.map(|_| matrix.clone()).collect() }
    }
}

/// The names that a body uses as arrays, with their ranks, and those that it uses as integers.
#[derive(Default)]
struct Clues {
    ranks: BTreeMap<Name, usize>,
    integers: walk::Names,
}

impl Clues {
    fn of(body: &[Stmt]) -> Self {
        let mut clues = Self::default();
        for stmt in walk::statements(body) {
            if let StmtKind::For { iter: Expr { kind: ExprKind::Name(name), .. }, .. } = &stmt.kind {
                clues.array(name, 1);
            }
            for expr in stmt.operands().into_iter().chain(stmt.targets()).flat_map(Expr::descendants) {
                clues.note(expr);
            }
        }
        clues
    }

    fn note(&mut self, expr: &Expr) {
        match &expr.kind {
            ExprKind::Subscript(array, index) => {
                if let ExprKind::Name(name) = &array.kind {
                    self.array(name, if let ExprKind::Tuple(all) = &index.kind { all.len() } else { 1 });
                }
                index.reads(&mut self.integers);
            }
            ExprKind::Attribute(array, attribute) if ["size", "shape", "strides", "ndim"].contains(&&**attribute) => {
                if let ExprKind::Name(name) = &array.kind {
                    self.array(name, 1);
                }
            }
            ExprKind::Call { callee, arguments, .. } => match (&callee.kind, &arguments[..]) {
                (ExprKind::Name(callee), [Expr { kind: ExprKind::Name(name), .. }]) if **callee == *"len" => {
                    self.array(name, 1);
                }
                (ExprKind::Name(callee), _) if **callee == *"range" => {
                    arguments.iter().for_each(|argument| argument.reads(&mut self.integers));
                }
                _ => {}
            },
            _ => {}
        }
    }

    fn array(&mut self, name: &Name, rank: usize) {
        let known = self.ranks.entry(name.clone()).or_default();
        *known = rank.max(*known);
    }

    fn guess(&self, name: &Name) -> ArgType {
        let element = if self.integers.contains(name) { Scalar::I32 } else { Scalar::F32 };
        match self.ranks.get(name) {
            Some(&rank) => ArgType::Array(ArrayType { element, rank, layout: Layout::C }),
            None => ArgType::Scalar(element),
        }
    }
}
