use whoasked_judge::Verdict;

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn name(verdict: impl std::borrow::Borrow<Verdict>) -> String {
    format!("{:?}", verdict.borrow()).to_lowercase()
}
