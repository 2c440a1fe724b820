//! Reads the JSON files in this directory, which release 0.1.0 wrote. Each is an array of values of one stored type.
//!
//! The files must not change. Some stored types are private, so several crates include this module with `#[path]`.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub fn read_golden_values<T: DeserializeOwned>(file_name: &str) -> Vec<T> {
    let path = format!("{}/../tests/golden/{file_name}", env!("CARGO_MANIFEST_DIR"));
    let json = std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("cannot read {path}: {error}"));
    serde_json::from_str(&json)
        .unwrap_or_else(|error| panic!("cannot deserialize {file_name} as {}: {error}", std::any::type_name::<T>()))
}

/// Asserts that deserializing the file as `T` and serializing it again preserves every key and value. `T` may add keys.
#[track_caller]
pub fn assert_round_trip<T: DeserializeOwned + Serialize>(file_name: &str) {
    let expected = Value::Array(read_golden_values(file_name));
    let actual = serde_json::to_value(read_golden_values::<T>(file_name)).unwrap();
    let mismatches = find_mismatches(file_name, &expected, Some(&actual));
    assert!(mismatches.is_empty(), "the round trip lost stored values:\n{}", mismatches.join("\n"));
}

/// Lists each part of `expected` that `actual` lacks or changes, with its JSON path.
fn find_mismatches(path: &str, expected: &Value, actual: Option<&Value>) -> Vec<String> {
    match (expected, actual) {
        (Value::Object(expected), Some(Value::Object(actual))) => expected
            .iter()
            .flat_map(|(key, value)| find_mismatches(&format!("{path}.{key}"), value, actual.get(key)))
            .collect(),
        (Value::Array(expected), Some(Value::Array(actual))) if expected.len() == actual.len() => expected
            .iter()
            .enumerate()
            .flat_map(|(index, value)| find_mismatches(&format!("{path}[{index}]"), value, actual.get(index)))
            .collect(),
        (_, Some(actual)) if actual == expected => Vec::new(),
        (_, Some(actual)) => vec![format!("{path}: expected {expected}, got {actual}")],
        (_, None) => vec![format!("{path}: expected {expected}, but the key is missing")],
    }
}
