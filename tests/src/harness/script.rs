//! Runs the statements of a fixture's script.

use kdrv::Variant;
use kdrv_runtime::{LaunchRule, LaunchShape};
use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_text_size::Ranged;

use super::{
    Outcome,
    expression::Scope,
    launcher::Launcher,
    memory::{self, Moment, View},
    number::Number,
    value::Value,
};

/// What a launch left in one of its arrays.
pub struct Trace {
    pub line: usize,
    pub values: Vec<Number>,
}

pub struct Script<'l> {
    /// The fixture with all but its script blanked, so that lines keep their numbers.
    text: String,
    line: usize,
    scope: Scope,
    launcher: &'l mut Launcher,
    traces: Vec<Trace>,
    checks: usize,
    /// The last launch ran the general variant on a device that tunes, and no `ran` has said that it should.
    unexpectedly_general: Option<usize>,
}

impl<'l> Script<'l> {
    /// Runs the script in `fixture`. An error starts with its line.
    pub fn run(fixture: &str, launcher: &'l mut Launcher) -> Outcome<Vec<Trace>> {
        let code = |line: &str| line.strip_prefix("#: ").unwrap_or_default().to_owned() + "\n";
        let text = fixture.lines().map(code).collect();
        let (scope, traces) = (Scope::new(), Vec::new());
        let mut script = Self { text, line: 1, scope, launcher, traces, checks: 0, unexpectedly_general: None };
        match script.run_all() {
            Ok(()) => Ok(script.traces),
            Err(why) => Err(format!("{}: {why}", script.line)),
        }
    }

    fn run_all(&mut self) -> Outcome {
        let parsed = ruff_python_parser::parse_module(&self.text).map_err(|error| {
            self.move_to(&error.location);
            error.error.to_string()
        })?;
        self.block(&parsed.syntax().body)?;
        self.require_tuned()?;
        if self.checks == 0 { Err("the script has no `expect` and no `raises`".into()) } else { Ok(()) }
    }

    fn move_to(&mut self, node: &impl Ranged) {
        self.line = 1 + self.text[..node.start().into()].matches('\n').count();
    }

    fn block(&mut self, statements: &[Stmt]) -> Outcome {
        statements.iter().try_for_each(|statement| self.statement(statement))
    }

    fn statement(&mut self, statement: &Stmt) -> Outcome {
        self.move_to(statement);
        match statement {
            Stmt::Assign(assignment) => {
                let value = self.scope.evaluate(&assignment.value)?;
                assignment.targets.iter().try_for_each(|target| self.scope.assign(target, value.clone()))
            }
            Stmt::For(each) if each.orelse.is_empty() => {
                let sequence = self.scope.evaluate(&each.iter)?;
                self.scope.items(&sequence)?.iter().enumerate().try_for_each(|(pass, item)| {
                    self.scope.assign(&each.target, item.clone())?;
                    self.block(&each.body).map_err(|why| format!("{why}\n  in pass {} of a loop", pass + 1))
                })
            }
            Stmt::If(choice) => {
                let later = choice.elif_else_clauses.iter().map(|clause| (clause.test.as_ref(), &clause.body[..]));
                for (test, body) in [(Some(&*choice.test), &choice.body[..])].into_iter().chain(later) {
                    if test.map_or(Ok(true), |test| self.scope.evaluate(test)?.is_true())? {
                        return self.block(body);
                    }
                }
                Ok(())
            }
            Stmt::Expr(ast::StmtExpr { value, .. }) => match &**value {
                Expr::Call(call) => self.command(call),
                _ => Err("this expression does nothing".into()),
            },
            _ => Err("scripts have no such statement".into()),
        }
    }

    fn command(&mut self, call: &ast::ExprCall) -> Outcome {
        let Expr::Name(name) = &*call.func else { return self.traced_launch(call) };
        let mut keywords = Vec::new();
        for keyword in &call.arguments.keywords {
            keywords
                .push((keyword.arg.as_ref().map_or("**", |name| name.as_str()), self.scope.evaluate(&keyword.value)?));
        }
        match (name.id.as_str(), &call.arguments.args[..], &keywords[..]) {
            ("expect", [view, values], []) => self.expect(view, values, None),
            ("expect", [view, values], [("tol", tol)]) => self.expect(view, values, Some(tol.number()?.float())),
            ("raises", [text, Expr::Call(launch)], []) => self.raises(text, launch, false),
            ("raises", [text, Expr::Call(launch)], [("everywhere", flag)]) => {
                self.raises(text, launch, flag.is_true()?)
            }
            ("weigh_profit", [], []) => {
                self.launcher.weigh_profit();
                Ok(())
            }
            (name @ ("ran" | "applied" | "declined" | "ptx_has" | "ptx_lacks"), arguments, _) => {
                let arguments = self.scope.evaluate_all(arguments)?;
                let texts = arguments.iter().map(Value::text).collect::<Outcome<Vec<_>>>()?;
                let variant = self.launcher.last_variant().ok_or("nothing has been launched")?;
                if self.launcher.kind().runs_as_written() {
                    return if variant.is_general() { Ok(()) } else { Err("`sim` ran a tuned variant".into()) };
                }
                if name == "ran" {
                    self.unexpectedly_general = None;
                }
                check_variant(variant, name, &texts, &keywords)
            }
            (name, ..) => Err(format!("`{name}` is not a statement, or does not take these arguments")),
        }
    }

    fn traced_launch(&mut self, call: &ast::ExprCall) -> Outcome {
        self.require_tuned()?;
        for argument in self.launch(call)? {
            if let Value::Array(view) = argument {
                self.traces.push(Trace { line: self.line, values: view.values(Moment::Now) });
            }
        }
        let general = self.launcher.last_variant().is_some_and(Variant::is_general);
        self.unexpectedly_general = (general && !self.launcher.kind().runs_as_written()).then_some(self.line);
        Ok(())
    }

    fn require_tuned(&mut self) -> Outcome {
        let Some(line) = self.unexpectedly_general else { return Ok(()) };
        self.line = line;
        Err("the general variant ran; if it should, add `ran(\"general\")`".into())
    }

    /// Gives the arguments.
    fn launch(&mut self, call: &ast::ExprCall) -> Outcome<Vec<Value>> {
        const FORM: &str =
            "a launch is `kernel[grid, block](arguments)` or `kernel[grid, block, 0, shared](arguments)`";
        let configured = call.func.as_subscript_expr().filter(|_| call.arguments.keywords.is_empty()).ok_or(FORM)?;
        let name = configured.value.as_name_expr().ok_or(FORM)?;
        let Value::List(configuration) = self.scope.evaluate(&configured.slice)? else { return Err(FORM.into()) };
        let (grid, block, shared_bytes) = match &configuration[..] {
            [grid, block] => (grid, block, 0),
            [grid, block, stream, shared] if stream.integer::<u32>()? == 0 => (grid, block, shared.integer()?),
            _ => return Err(FORM.into()),
        };
        let shape = LaunchShape::new(&grid.integers()?, &block.integers()?).map_err(|error| error.to_string())?;
        let arguments = self.scope.evaluate_all(&call.arguments.args)?;
        self.launcher.launch(&name.id, shape.with_shared_bytes(shared_bytes), &arguments)?;
        Ok(arguments)
    }

    fn raises(&mut self, text: &Expr, launch: &ast::ExprCall, everywhere: bool) -> Outcome {
        self.checks += 1;
        if !everywhere && !self.launcher.kind().runs_as_written() {
            return Ok(());
        }
        let text = self.scope.evaluate(text)?;
        match (text.text()?, self.launch(launch)) {
            (text, Err(message)) if message.contains(text) => Ok(()),
            (text, Err(message)) => Err(format!("the failure does not say {text:?}:\n{message}")),
            (_, Ok(_)) => Err("the launch did not fail".into()),
        }
    }

    fn expect(&mut self, subject: &Expr, values: &Expr, tolerance: Option<f64>) -> Outcome {
        self.checks += 1;
        let view = match self.scope.evaluate(subject)? {
            Value::Array(view) => view,
            Value::Typed(element, scalar) => View::new(scalar, Vec::new(), &[element])?,
            other => return Err(other.is_not("an array")),
        };
        self.scope.moment = Moment::BeforeLaunch;
        let expected = self.scope.elements(values, &view.shape);
        self.scope.moment = Moment::Now;

        let mut wrong = Vec::new();
        for ((index, found), expected) in memory::indices(&view.shape).zip(view.values(Moment::Now)).zip(expected?) {
            let expected = expected.convert(view.element)?;
            let error = (found.float() - expected.float()).abs() / expected.float().abs().max(1.0);
            if !found.is(expected) && !tolerance.is_some_and(|tolerance| error <= tolerance) {
                wrong.push(format!("\n  {index:?} is {found}, not {expected}"));
            }
        }
        if wrong.is_empty() {
            return Ok(());
        }
        let subject = &self.text[subject.range()];
        Err(format!("{} wrong in `{subject}`:{}", wrong.len(), wrong[..wrong.len().min(8)].concat()))
    }
}

fn check_variant(variant: &Variant, check: &str, texts: &[&str], keywords: &[(&str, Value)]) -> Outcome {
    let remarked = |pass: &str, text: &str| {
        let mut remarks = variant.remarks().iter();
        remarks.any(|remark| {
            remark.pass() == pass && remark.applied() == (check == "applied") && remark.message().contains(text)
        })
    };
    let holds = match (check, texts, keywords) {
        ("ran", ["general"], []) => variant.is_general(),
        ("ran", ["as written"], []) => !variant.is_general() && variant.rule() == LaunchRule::AsWritten,
        ("ran", ["regrouped"], []) => matches!(variant.rule(), LaunchRule::Regrouped { .. }),
        ("ran", ["folded"], []) => matches!(variant.rule(), LaunchRule::Folded { .. }),
        ("ran", [], [_, ..]) => follows(variant.rule(), keywords)?,
        ("applied" | "declined", [pass], []) => remarked(pass, ""),
        ("applied" | "declined", [pass, text], []) => remarked(pass, text),
        ("ptx_has" | "ptx_lacks", [_, ..], []) => {
            let ptx = variant.ptx().map_err(|error| error.to_string())?;
            return match texts.iter().find(|text| ptx.contains(**text) != (check == "ptx_has")) {
                Some(text) => Err(format!("`{check}({text:?})` does not hold for:\n{ptx}")),
                None => Ok(()),
            };
        }
        _ => return Err(format!("`{check}` does not take these arguments")),
    };
    if holds {
        return Ok(());
    }
    let remarks: String = variant.remarks().iter().map(|remark| format!("\n  {remark}")).collect();
    Err(format!("this `{check}` does not hold\n  facts: {}\n  rule: {:?}{remarks}", variant.facts(), variant.rule()))
}

fn follows(rule: LaunchRule, wanted: &[(&str, Value)]) -> Outcome<bool> {
    wanted.iter().try_fold(true, |holds, (name, value)| {
        let found = match (*name, rule) {
            ("axes", LaunchRule::Regrouped { axes, .. }) => return Ok(holds && value.integers::<u8>()? == axes),
            ("lanes", LaunchRule::Regrouped { lanes, .. }) => lanes,
            ("spacing", LaunchRule::Regrouped { spacing, .. }) => spacing,
            ("threads", LaunchRule::Folded { threads, .. }) => threads,
            ("blocks", LaunchRule::Folded { blocks, .. }) => blocks,
            ("most_blocks", LaunchRule::Regrouped { most_blocks, .. } | LaunchRule::Folded { most_blocks, .. }) => {
                most_blocks
            }
            ("axes" | "lanes" | "spacing" | "threads" | "blocks" | "most_blocks", _) => return Ok(false),
            _ => return Err(format!("`ran` has no `{name}`")),
        };
        Ok(holds && value.integer::<u32>()? == found)
    })
}
