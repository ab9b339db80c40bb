use std::fs;

use mpiscope_core::format;

use crate::{
    profiles,
    support::{Sandbox, assert_has},
};

#[test]
fn a_bad_file_is_named_with_its_fault() {
    let good = format::encode(&profiles::solver()).unwrap();
    let changed = |at: usize, bytes: &[u8]| {
        let mut file = good.clone();
        file[at..at + bytes.len()].copy_from_slice(bytes);
        file
    };
    let mut garbled = changed(format::HEADER_BYTES + 8, &[0xff; 20]);
    format::seal(&mut garbled);
    let cases = [
        (Vec::new(), "the file is empty"),
        (b"{\"version\": 1}".to_vec(), "not an mpiscope profile"),
        (good[..20].to_vec(), "cut short"),
        (good[..good.len() - 1].to_vec(), "cut short"),
        ([&good[..], b"\n"].concat(), "bytes follow its end"),
        (changed(8, &[9]), "format version 9 by a newer mpiscope"),
        (changed(100, &[!good[100]]), "checksum"),
        (changed(24, &[0xff; 8]), "the limit is 2 GiB"),
        (garbled, "malformed"),
    ];
    let sandbox = Sandbox::with(&profiles::solver());
    for (bytes, cause) in cases {
        fs::write(sandbox.path("bäd.mpiscope"), bytes).unwrap();
        for command in ["report", "query", "export -f svg", "merge -o out", "scale run.mpiscope"] {
            let message = sandbox.error(&format!("{command} bäd.mpiscope"));
            assert_has(&message, "bäd.mpiscope: ");
            assert_has(&message, cause);
        }
    }
}

#[test]
fn a_path_without_a_profile_is_named() {
    let sandbox = Sandbox::new();
    assert_has(&sandbox.error("report absent"), "absent: No such file");
    fs::create_dir(sandbox.path("empty")).unwrap();
    assert_has(&sandbox.error("report empty"), "empty: no saved profile in this folder");
}

#[test]
fn an_output_never_replaces_its_input() {
    let sandbox = Sandbox::with(&profiles::solver());
    assert_has(&sandbox.error("report . -o run.mpiscope"), "this is a saved profile");
    assert_has(&sandbox.error("merge . -o run.mpiscope"), "the output is also an input");
    assert_has(&sandbox.error("report . -o absent/a.txt"), "can't write absent/a.txt");
    assert_eq!(sandbox.json("report .")["ranks"], 4);
}
