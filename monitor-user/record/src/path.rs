//! Paths as text. Nothing here looks at a file system.

/// Joins `path` to `base` unless it is absolute, and folds `.`, `..` and repeated slashes.
pub fn absolute(base: &str, path: &str) -> String {
    let base = if path.starts_with('/') { "" } else { base };
    let mut folded = String::with_capacity(base.len() + path.len() + 1);
    for name in base.split('/').chain(path.split('/')) {
        match name {
            "" | "." => {}
            ".." => folded.truncate(folded.rfind('/').unwrap_or(0)),
            _ => folded.extend(["/", name]),
        }
    }
    if folded.is_empty() {
        folded.push('/');
    }
    folded
}

/// Whether `path` is `folder` or lies below it. Both are absolute and folded.
pub fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder.trim_end_matches('/'))
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The last component of `path`.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn absolute_folds_dots_and_slashes() {
        assert_eq!(absolute("/work/repo", "../.././home//a/"), "/home/a");
        assert_eq!(absolute("/work", "/../etc/./passwd"), "/etc/passwd");
        assert_eq!(absolute("/work", ".."), "/");
    }

    #[test]
    fn is_within_compares_whole_components() {
        assert!(is_within("/home/a/.ssh/id", "/home/a/.ssh"));
        assert!(is_within("/home", "/home") && is_within("/home", "/"));
        assert!(!is_within("/home/a/.sshd", "/home/a/.ssh"));
    }
}
