//! The YAML in a job's `config` node.
//!
//! A key that Java does not know is fatal to it, and the set differs between its versions. So an edit
//! replaces single top-level entries and leaves every other byte alone.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

/// What Java's builder would write besides the keys of [`JavaConfig`]. Its readers default some otherwise.
const BOILERPLATE: &str = "description: ''\ndisabled: false\nmaxTimeDiffSeconds: -1\n\
    monitorExecution: true\noverwrite: false\nreconcileIntervalMinutes: 10\n";

/// The keys that our nodes follow. `props`, and so any command in it, is never read.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct JavaConfig {
    pub(crate) job_name: String,
    pub(crate) cron: Option<String>,
    pub(crate) time_zone: Option<String>,
    pub(crate) sharding_total_count: u32,
    pub(crate) sharding_item_parameters: Option<String>,
    pub(crate) job_parameter: Option<String>,
    pub(crate) failover: bool,
    pub(crate) misfire: bool,
    pub(crate) monitor_execution: bool,
    pub(crate) disabled: bool,
    pub(crate) static_sharding: bool,
    pub(crate) job_sharding_strategy_type: Option<String>,
}

impl JavaConfig {
    pub(crate) fn parse(yaml: &str) -> Result<Self, String> {
        let known = Self::default().fields();
        // Other entries may carry Java's class tags, and credentials that an error must not quote.
        let yaml: String = entries(yaml)
            .into_iter()
            .filter(|(key, _)| key.is_none_or(|key| known.contains_key(key)))
            .map(|(_, text)| text)
            .collect();
        let config: Self = serde_saphyr::from_str(&yaml).map_err(|error| {
            let error = error.to_string();
            error.lines().next().unwrap_or_default().to_owned()
        })?;
        if config.sharding_total_count == 0 {
            return Err("shardingTotalCount must be at least 1".to_owned());
        }
        Ok(config)
    }

    /// The text for a job that has none yet.
    pub(crate) fn to_yaml(&self) -> String {
        self.write(BOILERPLATE, |_| true)
    }

    /// `yaml`, which reads as `before`, changed to read as `self`.
    pub(crate) fn edit(&self, yaml: &str, before: &Self) -> String {
        let (before, after) = (before.fields(), self.fields());
        let edited = self.write(yaml, |key| before[key] != after[key]);
        match Self::parse(&edited) {
            Ok(reread) if reread == *self => edited,
            // Someone wrote it by hand, as something other than one block mapping.
            _ => self.to_yaml(),
        }
    }

    fn write(&self, yaml: &str, is_wanted: impl Fn(&str) -> bool) -> String {
        let mut fields = self.fields();
        fields.retain(|key, _| is_wanted(key));
        let mut text: String = entries(yaml)
            .into_iter()
            .filter(|(key, _)| key.is_none_or(|key| !fields.contains_key(key)))
            .map(|(_, text)| text)
            .collect();
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        for (key, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
            // JSON is YAML, but for the characters that YAML takes as line breaks or forbids.
            let is_special =
                |c: char| c.is_control() || "\u{2028}\u{2029}\u{feff}\u{fffe}\u{ffff}".contains(c);
            text += &format!("{key}: {}\n", super::escape(&value.to_string(), is_special));
        }
        text
    }

    fn fields(&self) -> serde_json::Map<String, Json> {
        match serde_json::to_value(self) {
            Ok(Json::Object(fields)) => fields,
            _ => unreachable!("a struct of text and numbers is a JSON object"),
        }
    }
}

/// Cuts `yaml` before each top-level key. What comes before the first has no key.
fn entries(yaml: &str) -> Vec<(Option<&str>, String)> {
    let mut entries = vec![(None, String::new())];
    for line in yaml.trim_start_matches('\u{feff}').split_inclusive('\n') {
        let key = line.split_once(':').map(|(key, _)| key.trim_end());
        match key.filter(|key| !key.is_empty() && key.chars().all(char::is_alphanumeric)) {
            Some(key) => entries.push((Some(key), line.to_owned())),
            None => entries.last_mut().expect("it starts with one").1 += line,
        }
    }
    entries
}

/// `0=north,1=south`, or `None` if a parameter would not survive that form, which has no escapes.
pub(crate) fn item_parameters(params: &[String]) -> Option<String> {
    let pairs = params
        .iter()
        .enumerate()
        .filter(|(_, param)| !param.is_empty());
    let pairs = pairs.map(|(index, param)| {
        (!param.contains([',', '=']) && param.trim() == param).then(|| format!("{index}={param}"))
    });
    Some(pairs.collect::<Option<Vec<_>>>()?.join(","))
}

/// The parameters of the first `shards` shards, by Java's rules.
pub(crate) fn parse_item_parameters(text: &str, shards: u32) -> Result<Vec<String>, String> {
    let mut params = Vec::new();
    for pair in text.split(',').filter(|pair| !pair.trim().is_empty()) {
        let (index, param) = pair
            .split_once('=')
            .filter(|(_, param)| !param.trim().is_empty() && !param.contains('='))
            .and_then(|(index, param)| Some((index.trim().parse::<usize>().ok()?, param.trim())))
            .ok_or_else(|| format!("shardingItemParameters: {pair:?} is not like \"0=north\""))?;
        if index < shards as usize {
            params.resize(params.len().max(index + 1), String::new());
            params[index] = param.to_owned();
        }
    }
    Ok(params)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FROM_JAVA: &str = "cron: 0/5 * * * * ?\ndescription: 'a long\n  text: folded'\nfailover: true\n\
        jobExecutorServiceHandlerType: CPU\njobExtraConfigurations:\n\
        - !!org.apache.shardingsphere.elasticjob.tracing.yaml.YamlTracingConfiguration\n  type: RDB\n\
        jobName: billing\njobParameter: '010'\nprops:\n  cron: never\nshardingTotalCount: 2\n";

    #[test]
    fn tags_and_unknown_keys_are_passed_over() {
        let config = JavaConfig::parse(FROM_JAVA).unwrap();
        assert_eq!(config.cron.as_deref(), Some("0/5 * * * * ?"));
        assert_eq!(config.job_parameter.as_deref(), Some("010"));
        assert!(config.failover && !config.misfire);
        let saved_on_windows = format!("\u{feff}{}", FROM_JAVA.replace('\n', "\r\n"));
        assert_eq!(JavaConfig::parse(&saved_on_windows).unwrap(), config);
    }

    #[test]
    fn an_edit_touches_only_what_changed() {
        let before = JavaConfig::parse(FROM_JAVA).unwrap();
        let after = JavaConfig {
            cron: None,
            sharding_total_count: 3,
            ..before.clone()
        };
        let expected = FROM_JAVA
            .replace("cron: 0/5 * * * * ?\n", "")
            .replace("Count: 2", "Count: 3");
        assert_eq!(after.edit(FROM_JAVA, &before), expected);
    }

    #[test]
    fn a_flow_mapping_can_be_read_and_edited() {
        let yaml = r#"{"jobName": "a", "shardingTotalCount": 2}"#;
        let before = JavaConfig::parse(yaml).unwrap();
        let after = JavaConfig {
            sharding_total_count: 3,
            ..before.clone()
        };
        assert_eq!(
            JavaConfig::parse(&after.edit(yaml, &before)).unwrap(),
            after
        );
    }

    #[test]
    fn item_parameters_follow_javas_rules() {
        assert_eq!(
            parse_item_parameters(" 2 = c,0=x,0=a,7=z", 3).unwrap(),
            ["a", "", "c"]
        );
        for bad in ["0=", "0=a=b", "a=b", "north"] {
            assert!(parse_item_parameters(bad, 3).is_err(), "{bad}");
        }
        assert_eq!(
            item_parameters(&["a", "", "c"].map(String::from)).unwrap(),
            "0=a,2=c"
        );
        assert_eq!(item_parameters(&["a,b".to_owned()]), None);
    }

    proptest::proptest! {
        #[test]
        fn any_parameter_stays_text(parameter in "(yes|010|\\*|\n|cron: |\u{85}|\u{2028}|.)*") {
            let config = JavaConfig {
                sharding_total_count: 1,
                job_parameter: Some(parameter),
                ..JavaConfig::default()
            };
            proptest::prop_assert_eq!(JavaConfig::parse(&config.to_yaml()), Ok(config));
        }

        #[test]
        fn no_text_panics(yaml in "(cron|: |\n|  |- |!!|'|\"|shardingTotalCount|[0-9]|.){0,30}") {
            if let Ok(config) = JavaConfig::parse(&yaml) {
                proptest::prop_assert_eq!(JavaConfig::parse(&config.edit(&yaml, &config)), Ok(config));
            }
        }
    }
}
