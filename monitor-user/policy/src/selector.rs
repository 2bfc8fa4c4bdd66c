//! Kubernetes label selectors, as `kubectl --selector` spells them.

use std::{collections::BTreeMap, fmt, str::FromStr};

/// Requirements that must all hold. The empty selector matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selector {
    text: String,
    requirements: Vec<Requirement>,
}

impl Selector {
    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.requirements.iter().all(|requirement| requirement.holds(labels))
    }

    pub fn is_empty(&self) -> bool {
        self.requirements.is_empty()
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut is_in_set = false;
        let terms = text.split(|c| {
            is_in_set = c == '(' || (is_in_set && c != ')');
            c == ',' && !is_in_set
        });
        let requirements = terms.map(str::trim).map(|term| {
            Requirement::parse(term).ok_or_else(|| {
                format!(
                    "`{term}` is no label requirement: write KEY=VALUE, KEY!=VALUE, \
                     KEY in (A, B), KEY notin (A, B), KEY or !KEY"
                )
            })
        });
        Ok(Self { requirements: requirements.collect::<Result<_, _>>()?, text: text.trim().into() })
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Requirement {
    key: String,
    /// Any value will do when there are none.
    values: Vec<String>,
    is_negated: bool,
}

impl Requirement {
    fn parse(term: &str) -> Option<Self> {
        if let Some(key) = term.strip_prefix('!') {
            return Self::new(key, [], true);
        }
        for (operator, is_negated) in [("!=", true), ("==", false), ("=", false)] {
            if let Some((key, value)) = term.split_once(operator) {
                return Self::new(key, [value], is_negated);
            }
        }
        let Some((head, set)) = term.split_once('(') else { return Self::new(term, [], false) };
        let (key, operator) = head.trim_end().split_once(char::is_whitespace)?;
        let is_negated = match operator.trim_start() {
            "in" => false,
            "notin" => true,
            _ => return None,
        };
        Self::new(key, set.strip_suffix(')')?.split(','), is_negated)
    }

    fn new<'a>(
        key: &str,
        values: impl IntoIterator<Item = &'a str>,
        is_negated: bool,
    ) -> Option<Self> {
        let is_word =
            |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        let key = key.trim();
        let values: Vec<String> = values.into_iter().map(|value| value.trim().into()).collect();
        let is_valid = key.splitn(2, '/').all(|part| !part.is_empty() && is_word(part))
            && values.iter().all(|value| is_word(value));
        is_valid.then(|| Self { key: key.into(), values, is_negated })
    }

    fn holds(&self, labels: &BTreeMap<String, String>) -> bool {
        let is_wanted = |value| self.values.is_empty() || self.values.contains(value);
        labels.get(&self.key).is_some_and(is_wanted) != self.is_negated
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(selector: &str) -> bool {
        let labels = [("whoasked.io/watch", "true"), ("tier", "deploy"), ("blank", "")];
        let labels = labels.map(|(key, value)| (key.into(), value.into())).into();
        selector.parse::<Selector>().unwrap().matches(&labels)
    }

    #[test]
    fn each_operator_means_what_it_does_to_kubectl() {
        let hold = [
            "",
            "whoasked.io/watch=true",
            " tier == deploy ",
            "tier!=web",
            "absent!=x",
            "blank=",
            "tier in (web, deploy),blank,!absent",
            "absent notin (a,b), tier notin(web)",
        ];
        let fail = ["tier=web", "absent=", "!tier", "absent", "tier in (a,b)", "tier,tier!=deploy"];
        hold.iter().for_each(|selector| assert!(matches(selector), "{selector}"));
        fail.iter().for_each(|selector| assert!(!matches(selector), "{selector}"));
    }

    #[test]
    fn a_selector_that_could_match_no_pod_by_mistake_is_refused() {
        for text in ["a: b", "a=\"true\"", "a=b,", "=b", "a in (b", "a on (b)", "a/b/c", "!a=b"] {
            assert!(text.parse::<Selector>().unwrap_err().contains("KEY=VALUE"), "{text}");
        }
    }

    #[test]
    fn any_text_is_refused_or_reads_the_same_when_printed() {
        let pieces = ["a", "b/c", "=", "!", ",", "(", ")", " ", " in ", " notin ", "é"];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..20_000 {
            let text: String = (0..random.usize(..8)).flat_map(|_| random.choice(pieces)).collect();
            if let Ok(selector) = text.parse::<Selector>() {
                assert_eq!(selector.to_string().parse(), Ok(selector));
            }
        }
    }
}
