//! The JSON that ElasticJob gives to scripts and HTTP endpoints.

use serde::Serialize;

/// The fields are in Java's order.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ShardingContext<'a> {
    pub(crate) job_name: &'a str,
    pub(crate) task_id: String,
    pub(crate) sharding_total_count: u32,
    pub(crate) job_parameter: &'a str,
    pub(crate) sharding_item: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) sharding_parameter: Option<&'a str>,
}

/// `items` are all the shards that `node` has in the fire.
pub(crate) fn task_id(job: &str, items: &[u32], node: &str) -> String {
    let items: Vec<_> = items.iter().map(u32::to_string).collect();
    format!("{job}@-@{}@-@READY@-@{node}", items.join(","))
}

impl ShardingContext<'_> {
    /// As Gson writes it. None of the characters that it escapes is part of JSON's syntax.
    pub(crate) fn to_json(&self) -> String {
        let json = serde_json::to_string(self).expect("text and numbers always serialise");
        super::escape(&json, |c| "<>&='\u{7f}\u{2028}\u{2029}".contains(c))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_written_as_java_writes_it() {
        let mut context = ShardingContext {
            job_name: "billing",
            task_id: task_id("billing", &[0, 1], "10.0.0.9@-@4711"),
            sharding_total_count: 2,
            job_parameter: "",
            sharding_item: 0,
            sharding_parameter: Some("north"),
        };
        assert_eq!(
            context.to_json(),
            r#"{"jobName":"billing","taskId":"billing@-@0,1@-@READY@-@10.0.0.9@-@4711","shardingTotalCount":2,"jobParameter":"","shardingItem":0,"shardingParameter":"north"}"#
        );
        (context.job_parameter, context.sharding_parameter) = ("a=<b>", None);
        let end = r#""jobParameter":"a\u003d\u003cb\u003e","shardingItem":0}"#;
        assert!(context.to_json().ends_with(end));
    }
}
