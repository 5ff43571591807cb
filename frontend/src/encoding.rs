//! A file's bytes as text, as Python reads them.

use encoding_rs::{Encoding, UTF_8};
use kdrv_dialects::Diagnostic;

/// UTF-8, unless a `coding:` line names another encoding. Messages call the file `name`.
pub fn decode(name: &str, bytes: &[u8]) -> Result<String, Diagnostic> {
    let (bytes, declared) =
        bytes.strip_prefix(b"\xEF\xBB\xBF").map_or_else(|| (bytes, coding_line(bytes)), |rest| (rest, None));
    let encoding = match &declared {
        None => UTF_8,
        Some(label) => named(label).ok_or_else(|| {
            Diagnostic::new(format!("`{name}` says that its encoding is `{label}`, which kdrv does not know"))
                .with_help("save it as UTF-8, and remove its `coding` line")
        })?,
    };
    let decode = |bytes| encoding.decode_without_bom_handling_and_without_replacement(bytes);
    decode(bytes).map(String::from).ok_or_else(|| {
        let line = 1 + bytes.split(|&byte| byte == b'\n').position(|line| decode(line).is_none()).unwrap_or(0);
        Diagnostic::new(format!("line {line} of `{name}` is not {} text", encoding.name()))
            .with_help("save the file as UTF-8, or name its encoding in a `# coding:` line")
    })
}

/// The name in a comment such as `# -*- coding: latin-1 -*-`, on the first line or after a first that has no code.
fn coding_line(bytes: &[u8]) -> Option<String> {
    let lines = bytes.split(|&byte| byte == b'\n').take(2).map(|line| String::from_utf8_lossy(line.trim_ascii()));
    lines.take_while(|line| line.is_empty() || line.starts_with('#')).find_map(|line| {
        let rest = line.split("coding").skip(1).find_map(|rest| rest.strip_prefix([':', '=']))?.trim_start();
        let label = rest.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).next()?;
        (!label.is_empty()).then(|| label.to_ascii_lowercase())
    })
}

/// Python's names differ from the web's in their punctuation, and in a few code pages.
fn named(label: &str) -> Option<&'static Encoding> {
    let dashed = label.replace('_', "-");
    let usual = match &*dashed {
        "cp932" => "shift_jis",
        "cp936" => "gbk",
        "cp949" => "euc-kr",
        "cp950" => "big5",
        other if other.starts_with("utf-8-") => "utf-8",
        other => other,
    };
    let labels = [usual.to_owned(), usual.replace('-', "")];
    labels
        .iter()
        .find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()))
        .filter(|found| found.output_encoding() == *found)
}
