//! Loads the config file and applies overrides from environment variables.

use std::path::Path;

use anyhow::{Context, anyhow, bail};
use toml::{Table, Value};

use super::Config;

const ENV_PREFIX: &str = "TIDINGS_";
/// Names, without `ENV_PREFIX`, of environment variables that are not settings.
const NON_SETTING_VARIABLES: [&str; 3] = ["CONFIG", "ADMIN_KEY", "KEY"];

impl Config {
    /// Loads `file`, if given, and applies overrides from the process environment.
    pub fn from_file_and_env(file: Option<&Path>) -> anyhow::Result<Self> {
        let text = file.map(|path| {
            std::fs::read_to_string(path)
                .with_context(|| format!("cannot read the config file {}", path.display()))
        });
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        Self::parse_toml(&text.transpose()?.unwrap_or_default(), variables)
    }

    /// Parses the TOML `text`, applies the environment `variables` and validates the result.
    /// For example, `TIDINGS_LIMITS__STREAMS=5` overrides `streams` in `[limits]`.
    pub fn parse_toml(
        text: &str,
        variables: impl IntoIterator<Item = (String, String)>,
    ) -> anyhow::Result<Self> {
        // The parser's full error message quotes the line, which may contain a password.
        let mut table: Table = text.parse().map_err(|error: toml::de::Error| {
            let preceding_bytes = &text.as_bytes()[..error.span().map_or(0, |span| span.start)];
            let line_number = preceding_bytes.iter().filter(|&&byte| byte == b'\n').count() + 1;
            anyhow!("line {line_number} of the config file: {}", error.message())
        })?;
        for (name, value) in variables {
            if let Some(key) = name.strip_prefix(ENV_PREFIX).filter(|key| is_setting(key, &value)) {
                set_nested_value(&mut table, &key.to_lowercase(), value)
                    .with_context(|| format!("the variable {name}"))?;
            }
        }
        let config: Self = serde_path_to_error::deserialize(table).map_err(|error| {
            anyhow!("the setting `{}`: {}", error.path(), error.inner().message())
        })?;
        config.detection.validate_settings()?;
        config.limits.validate_settings()?;
        Ok(config)
    }
}

fn is_setting(key: &str, value: &str) -> bool {
    // Kubernetes injects variables with the same prefix for a service named `tidings`.
    let is_kubernetes_variable =
        key.contains("SERVICE_") || key.split('_').any(|segment| segment == "PORT");
    !(value.is_empty() || is_kubernetes_variable || NON_SETTING_VARIABLES.contains(&key))
}

fn set_nested_value(table: &mut Table, key: &str, value: String) -> anyhow::Result<()> {
    let Some((section, nested_key)) = key.split_once("__") else {
        table.insert(key.to_owned(), value.parse().unwrap_or(Value::String(value)));
        return Ok(());
    };
    match table.entry(section).or_insert_with(|| Table::new().into()) {
        Value::Table(section) => set_nested_value(section, nested_key, value),
        _ => bail!("`{section}` is not a section"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_config(text: &str, variables: &[(&str, &str)]) -> Result<Config, String> {
        let variables = variables.iter().map(|&(name, value)| (name.into(), value.into()));
        Config::parse_toml(text, variables).map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn environment_overrides_config_file() {
        let variables = [
            ("TIDINGS_LIMITS__STREAMS", "5"),
            ("TIDINGS_LISTEN", "0.0.0.0:81"),
            ("TIDINGS_SERVICE_HOST", "tidings"),
        ];
        let config = parse_config("[limits]\nstreams = 3\nconnections = 7", &variables).unwrap();
        assert_eq!((config.limits.streams, config.limits.connections), (5, 7));
        assert_eq!(config.listen.port(), 81);
    }

    #[test]
    fn error_names_unknown_key() {
        assert!(parse_config("[limits]\nstreems = 3", &[]).unwrap_err().contains("streems"));
        assert!(parse_config("", &[("TIDINGS_LISEN", "x")]).unwrap_err().contains("lisen"));
    }

    #[test]
    fn syntax_error_omits_line_content() {
        let error = parse_config("\ndatabase = postgres://me:hunter2@db/x", &[]).unwrap_err();
        assert!(error.contains("line 2") && !error.contains("hunter2"), "{error}");
    }
}
