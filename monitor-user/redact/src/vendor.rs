//! Keys and tokens that their own form gives away.

use std::{ops::Range, sync::LazyLock};

use aho_corasick::{AhoCorasick, Input, MatchKind};

use crate::{
    payload::Payload,
    shape::{run_end, starts_word},
};

/// Each format's prefix, what may follow besides letters and digits, and the least length of that.
const FORMATS: [(&str, &str, usize); 47] = [
    ("sk-", "-_", 16),        // OpenAI, Anthropic, OpenRouter, DeepSeek
    ("sk_live_", "", 16),     // Stripe
    ("sk_test_", "", 16),     // Stripe
    ("rk_live_", "", 16),     // Stripe
    ("whsec_", "+", 24),      // Stripe, Svix
    ("ghp_", "", 20),         // GitHub
    ("gho_", "", 20),         // GitHub
    ("ghu_", "", 20),         // GitHub
    ("ghs_", "", 20),         // GitHub
    ("ghr_", "", 20),         // GitHub
    ("github_pat_", "_", 22), // GitHub
    ("glpat-", "-_.", 20),    // GitLab
    ("glrt-", "-_.", 20),     // GitLab
    ("AKIA", "", 16),         // AWS
    ("ASIA", "", 16),         // AWS
    ("AIza", "-_", 30),       // Google
    ("ya29.", "-_.", 20),     // Google
    ("GOCSPX-", "-_", 20),    // Google
    ("xox", "-", 20),         // Slack
    ("xapp-", "-", 20),       // Slack
    ("hooks.slack.com/services/", "/", 30),
    ("npm_", "", 30),         // npm
    ("pypi-AgE", "-_", 40),   // PyPI
    ("rubygems_", "", 40),    // RubyGems
    ("hf_", "", 30),          // Hugging Face
    ("gsk_", "", 40),         // Groq
    ("xai-", "", 40),         // xAI
    ("pplx-", "", 40),        // Perplexity
    ("r8_", "", 36),          // Replicate
    ("SG.", "-_.", 60),       // SendGrid
    ("dop_v1_", "", 60),      // DigitalOcean
    ("dckr_pat_", "-_", 20),  // Docker Hub
    ("hvs.", "-_", 24),       // Vault
    ("shpat_", "", 32),       // Shopify
    ("lin_api_", "", 32),     // Linear
    ("ntn_", "", 40),         // Notion
    ("sbp_", "", 40),         // Supabase
    ("sb_secret_", "-_", 20), // Supabase
    ("glsa_", "_", 32),       // Grafana
    ("sntrys_", "_+", 40),    // Sentry
    ("tskey-", "-", 20),      // Tailscale
    ("dp.st.", "-_.", 40),    // Doppler
    ("ATATT3", "-_=", 40),    // Atlassian
    ("dapi", "", 32),         // Databricks
    ("PMAK-", "-", 40),       // Postman
    ("AGE-SECRET-KEY-", "", 50),
    (JWT, "-_.", 30),
];
const JWT: &str = "eyJ";

/// Sorted, and with no overlaps.
pub fn find(text: &str) -> Vec<Range<usize>> {
    static PREFIXES: LazyLock<AhoCorasick> =
        LazyLock::new(|| literals(FORMATS.iter().map(|(prefix, ..)| *prefix)));

    let (bytes, mut secrets, mut from) = (text.as_bytes(), Vec::new(), 0);
    while let Some(found) = PREFIXES.find(Input::new(bytes).range(from..)) {
        from = found.start() + 1;
        if !starts_word(bytes, found.start()) {
            continue;
        }
        let (prefix, others, least) = FORMATS[found.pattern()];
        let accepts = |byte: u8| byte.is_ascii_alphanumeric() || others.as_bytes().contains(&byte);
        let rest = text[found.end()..run_end(bytes, found.end(), accepts)].trim_end_matches('.');
        if rest.len() < least {
            continue;
        }
        from = found.end() + rest.len();
        let is_words = !rest.bytes().any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase())
            && !others.is_empty();
        let is_other_json = prefix == JWT && rest.matches('.').count() < 2;
        if !is_words && !is_other_json && Payload::decode(rest).is_none() {
            // A host name stays, so that a reader sees where the data went.
            secrets.push(if prefix.ends_with('/') { found.end() } else { found.start() }..from);
        }
    }
    secrets
}

/// Up to 64 literals are searched with vector instructions.
pub fn literals<'a>(literals: impl Iterator<Item = &'a str>) -> AhoCorasick {
    let built = AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(literals);
    built.expect("a few short literals always fit")
}
