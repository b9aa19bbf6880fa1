//! Files that tests depend on piece by piece: a schema by table, translations by key.

pub mod schema;
pub mod sql;
pub mod translations;

use crate::{digest, parallel};

pub enum Parts {
    Schema(schema::Schema),
    Translations(translations::Entry),
    /// A file that cannot be taken apart. Every part is the whole of it.
    Whole(u64),
}

impl Parts {
    pub fn of(name: &str, bytes: &[u8]) -> Self {
        let parsed = match name.rsplit('.').next() {
            Some("rb") => parallel::run(|| schema::Schema::of_ruby(bytes)).map(Self::Schema),
            Some("sql") => Some(Self::Schema(schema::Schema::of_sql(bytes))),
            _ => translations::Entry::of_yaml(bytes).map(Self::Translations),
        };
        parsed.unwrap_or_else(|| Self::Whole(digest::short(bytes)))
    }

    /// 0 for a part that is absent.
    pub fn digest(&self, part: &str) -> u64 {
        match self {
            Self::Schema(schema) => schema.digest(part),
            Self::Translations(root) => root.digest(part),
            Self::Whole(digest) => *digest,
        }
    }
}
