//! Compares globs with paths as a shell would: no wildcard matches a leading dot, and a `**`
//! component stands for any number of folders. Both sides are absolute and folded.

use ::glob::{MatchOptions, Pattern};

/// Whether `glob` can name `path`.
pub fn matches(glob: &str, path: &str) -> bool {
    Walk::new(glob, path).exact
}

/// Whether `glob` can name `folder` or something below it. That a `**` may pass through the folder
/// does not count, as it passes through all of them.
pub fn matches_within(glob: &str, folder: &str) -> bool {
    Walk::new(glob, folder).within
}

/// Whether `glob` can name `path` or a folder above it.
pub fn matches_above(glob: &str, path: &str) -> bool {
    Walk::new(glob, path).above
}

/// Whether one component of a glob can match one file name.
pub fn matches_name(glob: &str, name: &str) -> bool {
    const SHELL: MatchOptions = MatchOptions {
        case_sensitive: true,
        require_literal_separator: true,
        require_literal_leading_dot: true,
    };
    glob == name
        || glob.contains(['*', '?', '['])
            && Pattern::new(glob).is_ok_and(|pattern| pattern.matches_with(name, SHELL))
}

struct Walk {
    exact: bool,
    within: bool,
    above: bool,
}

impl Walk {
    fn new(glob: &str, path: &str) -> Self {
        let parts: Vec<_> = components(glob).collect();
        let end = parts.len();
        let skip_empty_stars = |reached: &mut [bool]| {
            for (at, part) in parts.iter().enumerate() {
                reached[at + 1] |= reached[at] && *part == "**";
            }
        };
        // `reached[n]`: the first `n` parts of the glob match the names so far.
        let mut reached = vec![false; end + 1];
        reached[0] = true;
        skip_empty_stars(&mut reached);
        let (mut within, mut above) = (true, reached[end]);
        for name in components(path) {
            reached[end] = false;
            within = false;
            for (at, part) in parts.iter().enumerate().rev() {
                if !std::mem::take(&mut reached[at]) {
                    continue;
                }
                if *part == "**" {
                    reached[at] = !name.starts_with('.');
                } else if matches_name(part, name) {
                    reached[at + 1] = true;
                    within = true;
                }
            }
            skip_empty_stars(&mut reached);
            above |= reached[end];
        }
        Self { exact: reached[end], within, above }
    }
}

fn components(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|name| !name.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_skip_dot_files_and_stay_in_one_folder() {
        assert!(matches("/h/.s?h/id_*", "/h/.ssh/id_rsa"));
        assert!(matches("/h/.[a-z]ws/*", "/h/.aws/config"));
        assert!(!matches("/h/*/id_rsa", "/h/.ssh/id_rsa"));
        assert!(!matches("/h/*", "/h/a/b"));
    }

    #[test]
    fn a_double_star_spans_folders() {
        assert!(matches("/w/**/.env", "/w/.env") && matches("/w/**/.env", "/w/a/b/.env"));
        assert!(!matches("/w/**/config", "/w/.git/config"));
    }

    #[test]
    fn a_glob_is_within_or_above_a_path() {
        assert!(matches_within("/h/.*/id", "/h/.ssh") && !matches_within("/h/*/id", "/h/.ssh"));
        assert!(!matches_within("/h/*", "/h/a/b") && !matches_within("/**/*.go", "/run/secrets"));
        assert!(
            matches_within("/w/**/secrets/*", "/w/a/secrets") && matches_within("/w/**/a", "/w")
        );
        assert!(matches_above("/h/.a*", "/h/.aws/config") && !matches_above("/h/*", "/h/.aws/x"));
    }
}
