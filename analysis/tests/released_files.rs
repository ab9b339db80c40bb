//! Files that released versions wrote in real runs. Beside each is the JSON summary that the
//! release itself made of it, and every figure in that must stay as it is.

use std::{fs, path::Path};

use mpiscope_analysis::{runs, summary::summarise};
use serde_json::Value;

const VERSION_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../core/tests/formats/version-1");

/// Later releases may add fields, and nothing else.
#[track_caller]
fn assert_holds(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            for (field, then) in then {
                let now = now.get(field).unwrap_or_else(|| panic!("{place}.{field} is gone"));
                assert_holds(now, then, &format!("{place}.{field}"));
            }
        }
        (Value::Array(now), Value::Array(then)) => {
            assert_eq!(now.len(), then.len(), "the length of {place}");
            for (index, (now, then)) in now.iter().zip(then).enumerate() {
                assert_holds(now, then, &format!("{place}[{index}]"));
            }
        }
        // Sentences may say more, but keep their figures.
        (Value::String(now), Value::String(then)) if place.ends_with(".text") => {
            let mut words = now.split(' ');
            let mut figures = then
                .split(' ')
                .filter(|word| word.starts_with(|first: char| first.is_ascii_digit()));
            assert!(
                figures
                    .all(|figure| words.any(|word| word.trim_end_matches([',', ';'])
                        == figure.trim_end_matches([',', ';']))),
                "{place}: {now} was {then}"
            );
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}

#[test]
fn version_1_files_give_the_figures_that_they_gave() {
    for run in ["sample.mpiscope", "finished.mpiscope", "checkpoints", "dead-rank", "baseline"] {
        let run = Path::new(VERSION_1).join(run);
        // Both go through text, so that floats are rounded alike.
        let now = serde_json::to_vec(&summarise(&runs::open(&run).unwrap())).unwrap();
        let [now, then] = [now, fs::read(run.with_extension("json")).unwrap()]
            .map(|json| serde_json::from_slice(&json).unwrap());
        assert_holds(&now, &then, &run.file_name().unwrap().to_string_lossy());
    }
}
