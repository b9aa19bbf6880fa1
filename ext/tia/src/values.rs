//! Conversions between Ruby values and the core's.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt, path::PathBuf};

use magnus::{
    Error, Float, Integer, IntoValue, RArray, RFile, RHash, Ruby, Symbol, Value, prelude::*, r_hash::ForEach,
};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::vm::{Object, Sort};

/// A string or a symbol as text. Bytes that are not UTF-8 are kept as in paths.
pub fn text(value: Value) -> Option<String> {
    match Symbol::from_value(value) {
        Some(symbol) => symbol.name().ok().map(Into::into),
        None => Object::of(value).bytes().map(|bytes| tia_core::path::encode(OsStr::from_bytes(bytes).as_ref())),
    }
}

/// What Ruby's file methods would take the value for. Only `to_path` is called, and not on an open file.
pub fn try_path(value: Value) -> Result<Option<PathBuf>, Error> {
    let converted = may_have_path(value).then(|| value.check_funcall("to_path", ())).flatten().transpose()?;
    Ok(Object::of(converted.unwrap_or(value)).bytes().map(|bytes| OsStr::from_bytes(bytes).into()))
}

/// For callers that hold back interrupts, or that pass strings.
pub fn path(value: Value) -> Option<PathBuf> {
    try_path(value).ok()?
}

pub fn may_have_path(value: Value) -> bool {
    let is_plain =
        RHash::from_value(value).is_some() || RArray::from_value(value).is_some() || RFile::from_value(value).is_some();
    Object::of(value).sort() == Sort::Instance && !is_plain && Object::of(value).bytes().is_none()
}

pub fn option(ruby: &Ruby, options: Value, name: &str) -> Option<Value> {
    RHash::from_value(options)?.get(ruby.to_symbol(name)).filter(|value| !value.is_nil())
}

pub fn from_ruby<T: DeserializeOwned>(ruby: &Ruby, value: Value) -> Result<T, Error> {
    serde_json::from_value(to_json(value)?).map_err(|error| Error::new(ruby.exception_arg_error(), error.to_string()))
}

fn to_json(value: Value) -> Result<Json, Error> {
    if let Some(array) = RArray::from_value(value) {
        return array.into_iter().map(to_json).collect();
    }
    if let Some(hash) = RHash::from_value(value) {
        let mut object = serde_json::Map::new();
        hash.foreach(|key: Value, value: Value| {
            object.insert(text(key).unwrap_or_default(), to_json(value)?);
            Ok(ForEach::Continue)
        })?;
        return Ok(object.into());
    }
    Ok(match (text(value), Integer::from_value(value), Float::from_value(value)) {
        (Some(text), ..) => text.into(),
        (_, Some(integer), _) => integer.to_i64()?.into(),
        (.., Some(float)) => float.to_f64().into(),
        _ if value.is_nil() => Json::Null,
        _ => value.to_bool().into(),
    })
}

/// Objects become hashes with symbols for keys.
pub fn to_ruby(ruby: &Ruby, json: &Json) -> Result<Value, Error> {
    Ok(match json {
        Json::Null => ruby.qnil().as_value(),
        Json::Bool(flag) => flag.into_value_with(ruby),
        Json::Number(number) => match number.as_i64() {
            Some(integer) => integer.into_value_with(ruby),
            None => number.as_f64().into_value_with(ruby),
        },
        Json::String(text) => {
            ruby.enc_str_new(tia_core::path::decode(text).as_os_str().as_bytes(), ruby.utf8_encoding()).as_value()
        }
        Json::Array(items) => ruby.ary_try_from_iter(items.iter().map(|item| to_ruby(ruby, item)))?.as_value(),
        Json::Object(fields) => {
            let hash = ruby.hash_new();
            fields.iter().try_for_each(|(key, value)| hash.aset(ruby.to_symbol(key), to_ruby(ruby, value)?))?;
            hash.as_value()
        }
    })
}
