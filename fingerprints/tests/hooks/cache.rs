use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use whoasked_fingerprints::{HookCache, Recipes};

use crate::Binary;

#[test]
fn the_least_recently_used_file_makes_room() {
    let [shell, cat, ls] = ["/bin/sh", "/bin/cat", "/bin/ls"].map(|path| File::open(path).unwrap());
    let mut cache = HookCache::with_capacity(Recipes::builtin(), 2);
    let (first_shell, first_cat) = (cache.hooks(&shell).unwrap(), cache.hooks(&cat).unwrap());
    cache.hooks(&shell).unwrap();
    cache.hooks(&ls).unwrap();
    assert!(Arc::ptr_eq(&first_shell, &cache.hooks(&shell).unwrap()));
    assert!(!Arc::ptr_eq(&first_cat, &cache.hooks(&cat).unwrap()));
}

#[test]
fn a_file_changed_in_place_is_derived_again_though_its_size_and_mtime_are_kept() {
    let binary = Binary::compile("openssl", "-O2");
    let file = File::options().read(true).write(true).open(&binary.stripped).unwrap();
    let mut cache = HookCache::new(Recipes::builtin());
    // A file is not remembered in the first moments after a change.
    std::thread::sleep(std::time::Duration::from_millis(30));
    assert_eq!(cache.hooks(&file).unwrap().hooks.len(), 2);

    let modified = file.metadata().unwrap().modified().unwrap();
    let bytes = fs::read(&binary.stripped).unwrap();
    let name = memchr::memmem::find(&bytes, b"ssl_read_internal").unwrap();
    file.write_all_at(b"x", name as u64).unwrap();
    file.set_modified(modified).unwrap();
    assert_eq!(cache.hooks(&file).unwrap().hooks, []);
}
