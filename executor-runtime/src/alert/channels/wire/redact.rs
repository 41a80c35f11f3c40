//! Takes a channel's URL and secrets out of an answer, since servers quote the request back.

use reqwest::Url;

use crate::config::ChannelConfig;

/// A part of a URL that is shorter, such as `send`, is a common word and no credential.
const SHORTEST_PART: usize = 6;

pub(super) struct Redactor(Vec<String>);

impl Redactor {
    pub(super) fn new(config: &ChannelConfig) -> Self {
        let secrets = [&config.url, &config.secret, &config.token, &config.password];
        let secrets = secrets.into_iter().flatten().chain(config.headers.values());
        let mut hidden: Vec<_> = secrets.map(|secret| secret.expose().to_owned()).collect();
        if let Some(Ok(url)) = config.url.as_ref().map(|url| Url::parse(url.expose())) {
            hidden.extend(url.password().map(str::to_owned));
            let query = url.query().unwrap_or_default();
            let parts = [url.as_str(), url.username(), url.path(), query]
                .into_iter()
                .chain(url.host_str())
                .chain(url.path().split('/').skip(1))
                .chain(
                    query
                        .split('&')
                        .filter_map(|pair| pair.split('=').next_back()),
                )
                .map(str::to_owned)
                .chain(url.query_pairs().map(|(_, value)| value.into_owned()));
            hidden.extend(parts.filter(|part| part.len() >= SHORTEST_PART));
        }
        hidden.retain(|text| !text.is_empty());
        // A part that went first would leave the rest of the whole in view.
        hidden.sort_by_key(|text| std::cmp::Reverse(text.len()));
        Self(hidden)
    }

    pub(super) fn clean(&self, answer: &str) -> String {
        let hide = |answer: String, text: &String| answer.replace(text, "[hidden]");
        let mut answer = self.0.iter().fold(answer.to_owned(), hide);
        // DingTalk's signature ends the query. It is new for each request, and stands in for the secret for an hour.
        if let Some(at) = answer.find("&sign=") {
            answer.replace_range(at.., "&[hidden]");
        }
        answer
    }
}
