//! A device function becomes one `simt.func` for each set of argument types.
//!
//! One that cannot be compiled from types alone, as when an argument is a shared array's shape, is compiled again with
//! the constant integers of its call.
//!
//! A function that reaches itself is compiled again until its result is stable. At first that is unknown, and the
//! paths that need it are passed over, as a loop passes over a variable that has no type yet.

use std::collections::BTreeSet;
use std::sync::Arc;

use kdrv_dialects::{Attr, Builder, Diagnostic, Op};

use super::value::{Shape, Value};
use super::{Emitter, Failure, Parameter, Result, Unit, remove_unused_values};
use crate::Function;
use crate::object::Captured;

const MAX_CALL_DEPTH: usize = 64;

/// A result of numbers is stable long before this, so only a growing tuple reaches it.
const MAX_ATTEMPTS: usize = 12;

/// A device function that has been compiled, or is being compiled.
#[derive(Clone)]
pub struct Instance {
    pub function: Arc<Function>,
    parameters: Vec<Parameter>,
    pub symbol: String,
    /// `None` until a path has returned.
    pub result: Option<Shape>,
    /// The device arrays that it receives after its parameters.
    pub arrays: Vec<Arc<Captured>>,
    /// Whether it was called while it was being compiled.
    is_recursive: bool,
}

impl<'m> Unit<'m> {
    /// Whether a call was met whose result is not known yet, so that what is being built will be discarded.
    pub(super) fn is_guessing(&self) -> bool {
        self.frames.iter().any(|frame| frame.is_recursive && frame.result.is_none())
    }

    /// Removes the functions that only discarded attempts at a loop, or a kernel that failed, would have called.
    pub(super) fn remove_uncalled_functions(&self, kernel: Option<Op<'m>>) {
        let (mut called, mut pending) = (BTreeSet::new(), Vec::from_iter(kernel));
        while let Some(caller) = pending.pop().filter(|_| !self.instances.is_empty()) {
            for call in caller.walk().into_iter().filter(|op| op.name() == "simt.call") {
                if let Some(Attr::Symbol(callee)) = call.attr("callee")
                    && called.insert(callee.clone())
                {
                    pending.extend(self.module.symbol(&callee));
                }
            }
        }
        for instance in self.instances.iter().filter(|instance| !called.contains(&instance.symbol)) {
            self.module.remove_symbol(&instance.symbol);
        }
    }

    /// Removes all but the first `kept`, since the others may call a function that was given up.
    fn forget_instances(&mut self, kept: usize) {
        self.instances.drain(kept..).for_each(|stale| self.module.remove_symbol(&stale.symbol));
    }

    fn new_symbol(&self, function: &Function) -> String {
        let stem = format!("{}.{}", self.symbol, function.name().trim_matches(['<', '>']));
        let mut symbols = [stem.clone()].into_iter().chain((1..).map(|count| format!("{stem}.{count}")));
        let is_free = |symbol: &String| self.instances.iter().chain(&self.frames).all(|other| other.symbol != *symbol);
        symbols.find(is_free).expect("the symbols are endless")
    }
}

impl<'m> Emitter<'_, 'm> {
    /// The instance that takes `values`, of which `None` is a default. The constants that it has built in are frozen.
    pub(super) fn instance_for(
        &mut self,
        function: &Arc<Function>,
        values: &mut Vec<Option<Value<'m>>>,
    ) -> Result<Instance> {
        let parameter =
            |value: &Option<Value>| value.as_ref().map_or(Parameter::Default, |v| Parameter::Passed(v.shape()));
        let frozen: Vec<_> = values.iter().map(|value| value.as_ref().map(Value::frozen)).collect();
        let [general, special] = [&*values, &frozen].map(|values| values.iter().map(parameter).collect::<Vec<_>>());
        // A recursion on `n - 1` would need an instance for every `n`.
        if general == special || self.unit.frames.iter().any(|frame| frame.function.is(function)) {
            return self.instance(function, general);
        }
        // Trying both ways at every level of a nest of calls would take exponential time.
        if !self.unit.passes_constants {
            let known = self.unit.instances.len();
            match self.instance(function, general) {
                Err(Failure::Error(_)) => self.unit.forget_instances(known),
                other => return other,
            }
        }
        let outer = std::mem::replace(&mut self.unit.passes_constants, true);
        let instance = self.instance(function, special);
        self.unit.passes_constants = outer;
        *values = frozen;
        instance
    }

    /// The instance to call, whose result is known.
    fn instance(&mut self, function: &Arc<Function>, parameters: Vec<Parameter>) -> Result<Instance> {
        let is_wanted = |known: &Instance| known.function.is(function) && known.parameters == parameters;
        let instance = if let Some(known) = self.unit.instances.iter().find(|known| is_wanted(known)) {
            known.clone()
        } else if let Some(frame) = self.unit.frames.iter_mut().find(|frame| is_wanted(frame)) {
            frame.is_recursive = true;
            frame.clone()
        } else if self.unit.frames.len() >= MAX_CALL_DEPTH {
            return Err(self.error(format!("calls nest over {MAX_CALL_DEPTH} deep here")).into());
        } else {
            let (function, symbol) = (function.clone(), self.unit.new_symbol(function));
            self.unit.frames.push(Instance {
                function,
                parameters,
                symbol,
                result: None,
                arrays: Vec::new(),
                is_recursive: false,
            });
            let compiled = self.compile_last_frame();
            let instance = self.unit.frames.pop().expect("the frame was pushed");
            let is_built = compiled.map_err(|error| self.in_call_of(&instance.function, error))?;
            self.unit.instances.extend(is_built.then(|| instance.clone()));
            instance
        };
        match instance.result {
            Some(_) => Ok(instance),
            None => Err(Failure::Unset(self.error(format!("`{}` never returns", function.name())))),
        }
    }

    fn in_call_of(&self, callee: &Function, error: Diagnostic) -> Diagnostic {
        let note = format!("`{}` is called here, in `{}`", callee.name(), self.function.name());
        let span = Some(self.function.source.span(self.here));
        // A recursion would say the same many times.
        if error.notes.last() == Some(&(note.clone(), span.clone())) { error } else { error.with_note(note, span) }
    }

    /// Gives whether the function is now in the module. It is not if it rests on a guess.
    fn compile_last_frame(&mut self) -> Result<bool, Diagnostic> {
        let (depth, known) = (self.unit.frames.len() - 1, self.unit.instances.len());
        let Instance { function, parameters, symbol, .. } = self.unit.frames[depth].clone();
        let globals = function.globals.clone().unwrap_or_else(|| self.globals.clone());
        let refusal = |problem: &str| Diagnostic::new(format!("`{}` {problem}", function.name())).at(function.span());
        for _ in 0..MAX_ATTEMPTS {
            let assumed = self.unit.frames[depth].clone();
            let mut callee = Emitter::new(self.unit, &function, globals.clone(), &parameters)?;
            assumed.arrays.iter().for_each(|array| drop(callee.captured_array(array)));
            let value = callee.body()?;
            let result = match (&assumed.result, value.as_ref().map(|value| value.shape())) {
                (Some(old), Some(new)) => Some(old.unify(&new).ok_or_else(|| {
                    refusal(&format!("returns {old}, and from that {new}: its result has no one type"))
                })?),
                (old, new) => new.or(old.clone()),
            };
            let results = value
                .zip(result.as_ref())
                .map(|(value, shape)| callee.emit_all(callee.convert(&value, shape).leaves()));
            let (body, arrays) = (callee.block, callee.device_arrays());
            let frame = &mut self.unit.frames[depth];
            let is_stable = !frame.is_recursive || (result == assumed.result && arrays.len() == assumed.arrays.len());
            (frame.result, frame.arrays) = (result, arrays);
            match results {
                _ if self.unit.frames[..depth].iter().any(|outer| outer.is_recursive && outer.result.is_none())
                    && is_stable =>
                {
                    return Ok(false);
                }
                None if is_stable => {
                    let error = refusal("calls itself on every path").with_label("cannot type infer runaway recursion");
                    return Err(error.with_help("add a case that returns without the call"));
                }
                Some(results) if is_stable => {
                    let module = self.unit.module;
                    Builder::at_end(module.body(), module.location(&function.span())).function(
                        &symbol,
                        (body, &results),
                        function.fastmath,
                    );
                    remove_unused_values(body);
                    return Ok(true);
                }
                _ => self.unit.forget_instances(known),
            }
        }
        let error = refusal("returns a larger value with each call of itself");
        Err(error.with_label("Return type of recursive function does not converge"))
    }
}
