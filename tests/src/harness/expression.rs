//! Evaluates a script's expressions.

use std::{cmp::Ordering, f64::consts, rc::Rc};

use kdrv_runtime::Scalar;
use ruff_python_ast::{self as ast, BoolOp, CmpOp, Expr, Operator, UnaryOp};

use super::{
    Outcome, functions,
    memory::{self, Moment, View},
    number::Number,
    value::Value,
};

/// A script's variables. The last binding of a name is the one in force.
pub struct Scope {
    bindings: Vec<(ast::name::Name, Value)>,
    pub moment: Moment,
}

impl Scope {
    pub fn new() -> Self {
        Self { bindings: Vec::new(), moment: Moment::Now }
    }

    pub fn assign(&mut self, target: &Expr, value: Value) -> Outcome {
        match target {
            Expr::Name(name) => self.bindings.push((name.id.clone(), value)),
            Expr::Tuple(targets) => {
                let items = self.items(&value)?;
                if items.len() != targets.len() {
                    return Err(format!("cannot unpack {} values into {} names", items.len(), targets.len()));
                }
                targets.iter().zip(items.iter()).try_for_each(|(target, item)| self.assign(target, item.clone()))?;
            }
            _ => return Err("only names and tuples of them can be assigned".into()),
        }
        Ok(())
    }

    /// The value of each element of an array of this shape, in C order.
    pub fn elements(&mut self, values: &Expr, shape: &[usize]) -> Outcome<Vec<Number>> {
        let mut elements = Vec::new();
        for index in memory::indices(shape) {
            let value = self.nested(|scope| {
                let names = ["i", "j", "k"].map(ast::name::Name::new_static);
                scope.bindings.extend(names.into_iter().zip(index.iter().map(|&at| (at as i128).into())));
                scope.evaluate(values)
            })?;
            if elements.is_empty() && matches!(value, Value::List(_) | Value::Array(_)) {
                self.flatten(&value, &mut elements)?;
                break;
            }
            elements.push(value.number()?);
        }
        if elements.len() != shape.iter().product::<usize>() {
            return Err(format!("{} values do not fill the shape {shape:?}", elements.len()));
        }
        Ok(elements)
    }

    /// What a `for` over the value gives.
    pub fn items(&self, value: &Value) -> Outcome<Rc<[Value]>> {
        match value {
            Value::List(items) => Ok(items.clone()),
            Value::Array(view) if !view.shape.is_empty() => (0..view.shape[0] as i128)
                .map(|at| {
                    let mut row = view.clone();
                    row.index(0, at).map(|()| self.element_or_view(row))
                })
                .collect(),
            _ => Err(value.is_not("a sequence")),
        }
    }

    pub fn evaluate_all<'e>(&mut self, expressions: impl IntoIterator<Item = &'e Expr>) -> Outcome<Vec<Value>> {
        expressions.into_iter().map(|expression| self.evaluate(expression)).collect()
    }

    pub fn evaluate(&mut self, expression: &Expr) -> Outcome<Value> {
        match expression {
            Expr::NumberLiteral(literal) => literal_value(&literal.value),
            Expr::BooleanLiteral(literal) => Ok(literal.value.into()),
            Expr::StringLiteral(literal) => Ok(Value::Text(literal.value.to_str().into())),
            Expr::Name(name) => self.look_up(&name.id),
            Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }) => {
                elts.iter().map(|item| self.evaluate(item)).collect()
            }
            Expr::ListComp(ast::ExprListComp { elt, generators, .. })
            | Expr::Generator(ast::ExprGenerator { elt, generators, .. }) => {
                let mut items = Vec::new();
                self.comprehend(elt, generators, &mut items)?;
                Ok(Value::List(items.into()))
            }
            Expr::UnaryOp(unary) => unary_value(unary.op, self.evaluate(&unary.operand)?.number()?),
            Expr::BinOp(binary) => binary_value(self.evaluate(&binary.left)?, binary.op, self.evaluate(&binary.right)?),
            Expr::BoolOp(chain) => {
                let mut value = self.evaluate(&chain.values[0])?;
                for next in &chain.values[1..] {
                    if value.is_true()? == (chain.op == BoolOp::And) {
                        value = self.evaluate(next)?;
                    }
                }
                Ok(value)
            }
            Expr::Compare(chain) => self.compare(chain).map(Value::from),
            Expr::If(choice) => {
                let holds = self.evaluate(&choice.test)?.is_true()?;
                self.evaluate(if holds { &choice.body } else { &choice.orelse })
            }
            Expr::Attribute(attribute) => self.attribute(attribute),
            Expr::Subscript(subscript) => self.subscript(subscript),
            Expr::Call(call) => self.call(call),
            _ => Err("scripts have no such expression".into()),
        }
    }

    /// Runs `body`, and then forgets what it bound.
    fn nested<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.bindings.len();
        let result = body(self);
        self.bindings.truncate(outer);
        result
    }

    fn flatten(&self, value: &Value, into: &mut Vec<Number>) -> Outcome {
        match value {
            Value::List(items) => items.iter().try_for_each(|item| self.flatten(item, into))?,
            Value::Array(view) => into.extend(view.values(self.moment)),
            _ => into.push(value.number()?),
        }
        Ok(())
    }

    fn look_up(&self, name: &str) -> Outcome<Value> {
        let bound = self.bindings.iter().rfind(|binding| binding.0 == name).map(|binding| binding.1.clone());
        (bound.or_else(|| constant(name)).or_else(|| Scalar::from_name(name).map(Value::Type)))
            .ok_or_else(|| format!("the script has not defined `{name}`"))
    }

    fn comprehend(&mut self, item: &Expr, loops: &[ast::Comprehension], into: &mut Vec<Value>) -> Outcome {
        let Some((outer, inner)) = loops.split_first() else {
            return self.evaluate(item).map(|value| into.push(value));
        };
        let sequence = self.evaluate(&outer.iter)?;
        self.items(&sequence)?.iter().try_for_each(|value| {
            self.nested(|scope| {
                scope.assign(&outer.target, value.clone())?;
                for test in &outer.ifs {
                    if !scope.evaluate(test)?.is_true()? {
                        return Ok(());
                    }
                }
                scope.comprehend(item, inner, into)
            })
        })
    }

    fn compare(&mut self, chain: &ast::ExprCompare) -> Outcome<bool> {
        let mut left = self.evaluate(&chain.left)?;
        for (op, right) in chain.ops.iter().zip(&chain.comparators) {
            let right = self.evaluate(right)?;
            let contains = || -> Outcome<bool> {
                let orders = self.items(&right)?.iter().map(|item| left.compare(item)).collect::<Outcome<Vec<_>>>()?;
                Ok(orders.contains(&Some(Ordering::Equal)))
            };
            let is = |test: fn(Ordering) -> bool| left.compare(&right).map(|order| order.is_some_and(test));
            let holds = match op {
                CmpOp::Eq | CmpOp::Is => is(Ordering::is_eq)?,
                CmpOp::NotEq | CmpOp::IsNot => !is(Ordering::is_eq)?,
                CmpOp::Lt => is(Ordering::is_lt)?,
                CmpOp::LtE => is(Ordering::is_le)?,
                CmpOp::Gt => is(Ordering::is_gt)?,
                CmpOp::GtE => is(Ordering::is_ge)?,
                CmpOp::In => contains()?,
                CmpOp::NotIn => !contains()?,
            };
            if !holds {
                return Ok(false);
            }
            left = right;
        }
        Ok(true)
    }

    fn attribute(&mut self, attribute: &ast::ExprAttribute) -> Outcome<Value> {
        if let Some(name) = in_math(attribute) {
            return constant(name).ok_or_else(|| format!("there is no constant `math.{name}`"));
        }
        match (self.evaluate(&attribute.value)?, attribute.attr.as_str()) {
            (Value::Array(view), "T") => Ok(Value::Array(view.transposed())),
            (Value::Array(view), "shape") => Ok(view.shape.iter().map(|&extent| (extent as i128).into()).collect()),
            (Value::Array(view), "size") => Ok((view.shape.iter().product::<usize>() as i128).into()),
            (value, name) => Err(value.is_not(&format!("something with a `.{name}`"))),
        }
    }

    fn subscript(&mut self, subscript: &ast::ExprSubscript) -> Outcome<Value> {
        match (self.evaluate(&subscript.value)?, &*subscript.slice) {
            (Value::List(items), Expr::Slice(bounds)) => {
                let (start, length, step) = memory::slice(self.bounds(bounds)?, items.len())?;
                Ok((0..length as isize).map(|n| items[(start as isize + n * step) as usize].clone()).collect())
            }
            (Value::List(items), index) => {
                Ok(items[memory::position(self.evaluate(index)?.integer()?, items.len())?].clone())
            }
            (Value::Array(mut view), indices) => {
                let mut axis = 0;
                for index in indices.as_tuple_expr().map_or(std::slice::from_ref(indices), |tuple| &tuple.elts) {
                    if let Expr::Slice(bounds) = index {
                        view.slice(axis, self.bounds(bounds)?)?;
                        axis += 1;
                    } else {
                        view.index(axis, self.evaluate(index)?.integer()?)?;
                    }
                }
                Ok(self.element_or_view(view))
            }
            (value, _) => Err(value.is_not("a sequence")),
        }
    }

    fn element_or_view(&self, view: View) -> Value {
        if view.shape.is_empty() { Value::Typed(view.values(self.moment)[0], view.element) } else { Value::Array(view) }
    }

    fn bounds(&mut self, slice: &ast::ExprSlice) -> Outcome<[Option<i128>; 3]> {
        let mut bound = |part: &Option<Box<Expr>>| part.as_ref().map(|part| self.evaluate(part)?.integer()).transpose();
        Ok([bound(&slice.lower)?, bound(&slice.upper)?, bound(&slice.step)?])
    }

    fn call(&mut self, call: &ast::ExprCall) -> Outcome<Value> {
        if !call.arguments.keywords.is_empty() {
            return Err("this function takes no keywords".into());
        }
        let name = call.func.as_name_expr().map(|name| name.id.as_str());
        if name == Some("array") {
            return self.array(&call.arguments.args);
        }
        let arguments = self.evaluate_all(&call.arguments.args)?;
        if let Some(name) = call.func.as_attribute_expr().and_then(in_math) {
            return functions::math(name, &arguments);
        }
        if let Some(method) = call.func.as_attribute_expr().filter(|method| method.attr.as_str() == "view")
            && let (Value::Array(view), [Value::Type(element)]) = (self.evaluate(&method.value)?, &arguments[..])
        {
            return view.reinterpreted(*element).map(Value::Array);
        }
        match (self.evaluate(&call.func), &arguments[..], name) {
            (Ok(Value::Type(to)), [value], _) => Ok(Value::Typed(value.number()?.convert(to)?, to)),
            (.., Some(name)) => functions::builtin(self, name, &arguments),
            _ => Err("this cannot be called".into()),
        }
    }

    fn array(&mut self, arguments: &[Expr]) -> Outcome<Value> {
        let ([element, shape] | [element, shape, _]) = arguments else {
            return Err("write `array(type, shape)` or `array(type, shape, values)`".into());
        };
        let element = match self.evaluate(element)? {
            Value::Type(element) => element,
            other => return Err(other.is_not("a type")),
        };
        let shape: Vec<usize> = self.evaluate(shape)?.integers()?;
        let values = match arguments.get(2) {
            Some(values) => self.elements(values, &shape)?,
            None => vec![Number::Int(99); shape.iter().product()],
        };
        View::new(element, shape, &values).map(Value::Array)
    }
}

fn in_math(attribute: &ast::ExprAttribute) -> Option<&str> {
    attribute.value.as_name_expr().filter(|module| module.id == "math").map(|_| attribute.attr.as_str())
}

fn constant(name: &str) -> Option<Value> {
    let constants = [("inf", f64::INFINITY), ("nan", f64::NAN), ("pi", consts::PI), ("e", consts::E)];
    constants.into_iter().find(|row| row.0 == name).map(|row| row.1.into())
}

fn literal_value(literal: &ast::Number) -> Outcome<Value> {
    match literal {
        ast::Number::Float(value) => Ok((*value).into()),
        ast::Number::Int(value) => {
            let value = value.to_string().replace('_', "").parse::<i128>();
            value.map(Value::from).map_err(|_| "write an integer this large in decimal, within 128 bits".into())
        }
        ast::Number::Complex { .. } => Err("scripts have no complex numbers".into()),
    }
}

fn unary_value(op: UnaryOp, operand: Number) -> Outcome<Value> {
    match (op, operand.whole()) {
        (UnaryOp::Not, _) => Ok((!operand.is_true()).into()),
        (UnaryOp::UAdd, _) => Ok(Value::Number(operand)),
        (UnaryOp::USub, Some(whole)) => Ok((-whole).into()),
        (UnaryOp::USub, None) => Ok((-operand.float()).into()),
        (UnaryOp::Invert, Some(whole)) => Ok((!whole).into()),
        (UnaryOp::Invert, None) => Err("`~` needs an integer".into()),
    }
}

fn binary_value(left: Value, op: Operator, right: Value) -> Outcome<Value> {
    match (&left, op, &right) {
        (Value::List(a), Operator::Add, Value::List(b)) => Ok(a.iter().chain(b.iter()).cloned().collect()),
        (Value::List(items), Operator::Mult, count) => {
            Ok((0..count.integer::<usize>()?).flat_map(|_| items.iter().cloned()).collect())
        }
        _ => left.number()?.binary(op, right.number()?).map(Value::Number),
    }
}
