//! A locale file, by key. A part is a path of keys, which starts with the locale.

use std::{collections::HashMap, sync::Arc};

use yaml_rust2::{
    parser::{Event, Parser},
    scanner::TScalarStyle,
};

use crate::digest;

/// The part that says which locales the file has.
pub const LOCALES: &str = "";
/// Joins the keys of a path, since a key may hold a dot.
pub const STEP: &str = "\u{1f}";
const MAX_DEPTH: usize = 200;
/// Ruby's YAML reads these as booleans or nil, so as keys they are not what they look like.
const NOT_TEXT: &[&str] = &["yes", "no", "on", "off", "true", "false", "null", "~"];

#[derive(Clone, Debug, Default)]
pub struct Entry {
    digest: u64,
    /// `None` for anything but a plain mapping. Such a value stands for all the keys below it.
    keys: Option<Arc<HashMap<String, Entry>>>,
}

struct Reader<'a> {
    parser: Parser<std::str::Chars<'a>>,
    anchors: HashMap<usize, Entry>,
}

impl Entry {
    pub fn of_yaml(source: &[u8]) -> Option<Self> {
        let text = str::from_utf8(source).ok()?.trim_start_matches('\u{feff}');
        let mut reader = Reader { parser: Parser::new_from_str(text), anchors: HashMap::new() };
        let mut events = std::iter::from_fn(|| reader.next());
        events.find(|event| matches!(event, Event::DocumentStart | Event::StreamEnd))?;
        let first = reader.next()?;
        reader.entry(first, 0).filter(|root| root.keys.is_some())
    }

    /// The shortest start of `path` that decides what it finds.
    pub fn deciding_part(&self, path: &[String]) -> String {
        let mut entry = Some(self);
        let inside = path.iter().take_while(|key| {
            let keys = entry.and_then(|entry| entry.keys.as_ref());
            entry = keys.and_then(|keys| keys.get(*key));
            keys.is_some()
        });
        inside.cloned().collect::<Vec<_>>().join(STEP)
    }

    pub fn digest(&self, part: &str) -> u64 {
        if part == LOCALES {
            let mut locales: Vec<_> = self.keys.iter().flat_map(|keys| keys.keys()).map(String::as_str).collect();
            locales.sort_unstable();
            return digest::short(locales.join(STEP).as_bytes());
        }
        let mut entry = self;
        for key in part.split(STEP) {
            match entry.keys.as_ref().map(|keys| keys.get(key)) {
                Some(Some(inner)) => entry = inner,
                Some(None) => return 0,
                None => return !entry.digest,
            }
        }
        entry.digest
    }
}

impl Reader<'_> {
    fn next(&mut self) -> Option<Event> {
        self.parser.next_token().ok().map(|(event, _)| event)
    }

    fn entry(&mut self, event: Event, depth: usize) -> Option<Entry> {
        let mut bytes = Vec::new();
        let (anchor, keys) = match event {
            _ if depth > MAX_DEPTH => return None,
            Event::Alias(anchor) => return self.anchors.get(&anchor).cloned(),
            Event::Scalar(text, style, anchor, tag) => {
                // Quotes matter only to text that could be read as something else.
                let wordy = text.starts_with(char::is_alphabetic) && !NOT_TEXT.contains(&text.to_lowercase().as_str());
                bytes = format!("{} {tag:?} {text}", style == TScalarStyle::Plain && !wordy).into_bytes();
                (anchor, None)
            }
            Event::SequenceStart(anchor, _) => {
                while let Some(event) = Some(self.next()?).filter(|event| *event != Event::SequenceEnd) {
                    bytes.extend(self.entry(event, depth + 1)?.digest.to_le_bytes());
                }
                bytes.push(b']');
                (anchor, None)
            }
            Event::MappingStart(anchor, tag) => (anchor, self.mapping(&mut bytes, depth)?.filter(|_| tag.is_none())),
            _ => return None,
        };
        let entry = Entry { digest: digest::short(&bytes), keys };
        if anchor != 0 {
            self.anchors.insert(anchor, entry.clone());
        }
        Some(entry)
    }

    fn mapping(&mut self, bytes: &mut Vec<u8>, depth: usize) -> Option<Option<Arc<HashMap<String, Entry>>>> {
        let (mut keys, mut plain) = (HashMap::new(), true);
        while let Some(event) = Some(self.next()?).filter(|event| *event != Event::MappingEnd) {
            let name = match &event {
                Event::Scalar(text, TScalarStyle::Plain, ..) => plain_key(text),
                Event::Scalar(text, ..) => Some(text.clone()),
                _ => None,
            };
            let key = self.entry(event, depth + 1)?;
            let event = self.next()?;
            let value = self.entry(event, depth + 1)?;
            bytes.extend([key.digest, value.digest].iter().flat_map(|digest| digest.to_le_bytes()));
            match (name, &value.keys) {
                (Some(name), Some(merged)) if name == "<<" => {
                    keys.extend(merged.iter().map(|(key, entry)| (key.clone(), entry.clone())))
                }
                (Some(name), _) if name != "<<" => drop(keys.insert(name, value)),
                _ => plain = false,
            }
        }
        Some(plain.then(|| Arc::new(keys)))
    }
}

/// The key as I18n would spell it.
fn plain_key(text: &str) -> Option<String> {
    Some(match text.to_lowercase().as_str() {
        "yes" | "on" | "true" => "true".into(),
        "no" | "off" | "false" => "false".into(),
        "null" | "~" => return None,
        _ if text.starts_with(":\"") || text.starts_with(":'") => return None,
        _ => text.strip_prefix(':').unwrap_or(text).into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn digest(yaml: &str, path: &[&str]) -> u64 {
        Entry::of_yaml(yaml.as_bytes()).unwrap().digest(&path.join(STEP))
    }

    #[test]
    fn a_key_follows_its_own_value_only() {
        let (old, new) = ("en:\n  a: One\n  b: Two\n", "\u{feff}# note\r\nen:\r\n  a: 'One'\r\n  b: Three\r\n");
        assert_eq!(digest(old, &["en", "a"]), digest(new, &["en", "a"]));
        assert_ne!(digest(old, &["en", "b"]), digest(new, &["en", "b"]));
        assert_ne!(digest(old, &["en"]), digest(new, &["en"]));
    }

    #[test]
    fn follows_merges_and_tells_a_link_from_text() {
        let yaml = |value| format!("en:\n  base: &base\n    a: {value}\n  page:\n    <<: *base\n");
        assert_ne!(digest(&yaml(":b"), &["en", "page", "a"]), digest(&yaml("':b'"), &["en", "page", "a"]));
    }

    #[test]
    fn a_missing_key_is_decided_where_it_goes_missing() {
        let root = Entry::of_yaml(b"en:\n  a: One\n").unwrap();
        assert_eq!(root.deciding_part(&["en", "b", "c"].map(String::from)), ["en", "b"].join(STEP));
    }
}
