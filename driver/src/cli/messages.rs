//! Errors and notes on stderr, for people or for editors.

use std::{
    env,
    ffi::OsString,
    io::{self, IsTerminal, Write},
};

use serde_json::json;

use crate::{Error, Explanation, explain::NoteKind};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Messages {
    Human,
    /// One JSON object on each line
    Json,
}

impl Messages {
    /// This comes before the command line is parsed, since a fault in that is a message too.
    pub fn asked_for(arguments: &[OsString]) -> Messages {
        let is_json = arguments.iter().any(|word| word == "--message-format=json")
            || arguments.windows(2).any(|pair| pair == ["--message-format", "json"]);
        if is_json { Messages::Json } else { Messages::Human }
    }

    pub fn error(self, error: &Error) {
        let has_colour = io::stderr().is_terminal() && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let report = error.diagnostic();
        let notes = report.notes.iter().map(|(message, span)| json!({"message": message, "span": span}));
        tell(&match self {
            Messages::Human if has_colour => error.coloured(),
            Messages::Human => error.to_string(),
            Messages::Json => json!({
                "level": "error",
                "kind": format!("{:?}", error.kind()).to_lowercase(),
                "message": report.message,
                "span": report.span.as_ref().filter(|span| span.line > 0),
                "label": report.label,
                "notes": notes.collect::<Vec<_>>(),
                "help": report.help,
                "rendered": error.to_string(),
            })
            .to_string(),
        });
    }

    /// People read these in the report.
    pub fn remarks(self, explanation: &Explanation) {
        for note in explanation.notes().iter().filter(|_| self == Messages::Json) {
            let (kind, pass) = match &note.kind {
                NoteKind::Applied(pass) => ("applied", Some(pass)),
                NoteKind::Declined(pass) => ("declined", Some(pass)),
                NoteKind::Cost => ("cost", None),
            };
            let place = note.span.as_ref().map(|span| format!("{span}: ")).unwrap_or_default();
            let help = note.help.as_ref().map(|help| format!("\nhelp: {help}")).unwrap_or_default();
            let remark = json!({
                "level": "remark",
                "kind": kind,
                "pass": pass,
                "kernel": explanation.name(),
                "message": note.message,
                "span": note.span,
                "label": null,
                "notes": [],
                "help": note.help,
                "rendered": format!("{place}{}: {}{help}", note.label(), note.message),
            });
            tell(&remark.to_string());
        }
    }

    pub fn note(self, message: &str) {
        self.say("note", message, &format!("note: {message}"));
    }

    /// Any other text, such as IR or a table.
    pub fn say(self, level: &str, message: &str, rendered: &str) {
        match self {
            Messages::Human => tell(rendered),
            Messages::Json => tell(&json!({"level": level, "message": message, "rendered": rendered}).to_string()),
        }
    }
}

/// If stderr is closed, there is nobody left to tell.
fn tell(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}
