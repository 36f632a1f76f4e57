//! Reads the database URL, and the `PG*` variables behind it, as libpq does.
//!
//! sqlx passes over what it does not know, so a URL that protects `psql` would leave Hooke exposed.
//! Here each parameter is honoured, refused, or known to bear on nothing but speed.

use std::path::{Path, PathBuf};

use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use url::Url;

/// No message quotes the URL, which may hold a password.
#[derive(Debug, thiserror::Error)]
pub enum UrlError {
    #[error("the database URL must start with postgres://")]
    Scheme,
    #[error("the database URL cannot be read: {0}")]
    Malformed(String),
    #[error("the database URL has the unknown parameter {0:?}")]
    Unknown(String),
    #[error(
        "parameter number {0} of the database URL is unknown; if it is part of a password, write & as %26 and ? as %3F"
    )]
    Unnamed(usize),
    #[error("the database setting {setting} cannot be honoured: {advice}")]
    Refused { setting: String, advice: &'static str },
}

const USE_VERIFY_FULL: &str = "remove it, and protect the connection with sslmode=verify-full";
const REMOVE: &str = "remove it";

/// What sqlx cannot be told: the parameter, its variable, the values that hold anyway, and the advice for others.
const LIMITED: [(&str, &str, &[&str], &str); 20] = [
    ("channel_binding", "PGCHANNELBINDING", &["disable", "prefer"], USE_VERIFY_FULL),
    ("require_auth", "PGREQUIREAUTH", &[], USE_VERIFY_FULL),
    ("gssencmode", "PGGSSENCMODE", &["disable", "prefer"], USE_VERIFY_FULL),
    ("gssdelegation", "PGGSSDELEGATION", &["0"], REMOVE),
    ("requirepeer", "PGREQUIREPEER", &[], "remove it, and keep the socket in a folder that others cannot write to"),
    ("sslcrl", "PGSSLCRL", &[], NO_REVOCATION),
    ("sslcrldir", "PGSSLCRLDIR", &[], NO_REVOCATION),
    ("sslcertmode", "PGSSLCERTMODE", &["allow"], "remove it; a certificate is sent only if sslcert names one"),
    ("sslpassword", "", &[], "remove it, and give an sslkey that is not encrypted"),
    ("sslsni", "PGSSLSNI", &["1"], REMOVE),
    ("sslnegotiation", "PGSSLNEGOTIATION", &["postgres"], REMOVE),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", &["TLSv1", "TLSv1.1", "TLSv1.2"], TLS_VERSIONS),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION", &["TLSv1.3"], TLS_VERSIONS),
    ("min_protocol_version", "PGMINPROTOCOLVERSION", &["3.0"], REMOVE),
    ("max_protocol_version", "PGMAXPROTOCOLVERSION", &["3.0", "3.2", "latest"], REMOVE),
    // The store keeps no connection to a standby.
    ("target_session_attrs", "PGTARGETSESSIONATTRS", &["any", "primary", "read-write"], "Hooke needs the primary"),
    ("service", "PGSERVICE", &[], "put the service's parameters in the URL"),
    ("passfile", "", &[], "name the file in PGPASSFILE"),
    ("replication", "", &["0", "false", "off", "no"], REMOVE),
    ("requiressl", "PGREQUIRESSL", &["0"], "use sslmode"),
];
const NO_REVOCATION: &str = "Hooke cannot check a list of revoked certificates; remove it";
const TLS_VERSIONS: &str = "Hooke offers TLS 1.2 and 1.3; set the version on the server";

/// What sqlx reads as libpq does, and its own parameters.
const PASSED_ON: &str = "host hostaddr port dbname user password application_name options \
    sslcert ssl-cert sslkey ssl-key statement-cache-capacity";
const WITHOUT_EFFECT: &str = "connect_timeout tcp_user_timeout keepalives keepalives_idle keepalives_interval \
    keepalives_count client_encoding fallback_application_name load_balance_hosts sslcompression krbsrvname gsslib";
/// libpq's other parameters, which are refused as unknown.
const UNSUPPORTED: &str = "sslkeylogfile oauth_issuer oauth_client_id oauth_client_secret oauth_scope \
    scram_client_key scram_server_key";
const SSL_MODE: [&str; 2] = ["sslmode", "ssl-mode"];
const ROOT_CERTIFICATE: [&str; 3] = ["sslrootcert", "ssl-root-cert", "ssl-ca"];

pub fn connect_options(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<PgConnectOptions, UrlError> {
    if !["postgres://", "postgresql://"].iter().any(|scheme| text.starts_with(scheme)) {
        return Err(UrlError::Scheme);
    }
    let mut url = Url::parse(text).map_err(|error| UrlError::Malformed(error.to_string()))?;
    let settings = ConnectionParameters { parameters: url.query_pairs().map(in_libpq_terms).collect(), variable };
    let passed_on = settings.passed_on()?;
    settings.check_limited()?;
    url.query_pairs_mut().clear().extend_pairs(passed_on);
    settings.with_tls(PgConnectOptions::from_url(&url).map_err(|error| UrlError::Malformed(error.to_string()))?)
}

fn in_libpq_terms((name, value): (impl AsRef<str>, impl AsRef<str>)) -> (String, String) {
    let (name, value) = match (name.as_ref(), value.as_ref()) {
        ("ssl", "true") | ("requiressl", "1") => (SSL_MODE[0], "require"),
        (name, value) if SSL_MODE.contains(&name) => (SSL_MODE[0], value),
        (name, value) if ROOT_CERTIFICATE.contains(&name) => (ROOT_CERTIFICATE[0], value),
        other => other,
    };
    (name.into(), value.into())
}

struct ConnectionParameters<V> {
    parameters: Vec<(String, String)>,
    variable: V,
}

impl<V: Fn(&str) -> Option<String>> ConnectionParameters<V> {
    /// The value, and the name under which it was given. The last in the URL wins, and the variable comes after it.
    fn get<'a>(&self, parameter: &'a str, variable: &'a str) -> Option<(&'a str, String)> {
        let in_url = self.parameters.iter().rfind(|(name, _)| name == parameter);
        let in_variable = || Some((variable, (self.variable)(variable)?));
        in_url.map(|(_, value)| (parameter, value.clone())).or_else(in_variable).filter(|(_, value)| !value.is_empty())
    }

    /// Refuses what is unknown, as it may be a misspelt `sslmode`.
    fn passed_on(&self) -> Result<Vec<&(String, String)>, UrlError> {
        let mut passed_on = Vec::new();
        for (index, pair @ (name, _)) in self.parameters.iter().enumerate() {
            let is_in = |list: &str| list.split(' ').any(|known| known == name);
            if is_in(PASSED_ON) || name.starts_with("options[") {
                passed_on.push(pair);
            } else if is_in(WITHOUT_EFFECT) {
                tracing::warn!(parameter = name, "a parameter of the database URL has no effect");
            } else if !read_here().any(|known| known == name) {
                return Err(if is_like_a_parameter(name) {
                    UrlError::Unknown(name.clone())
                } else {
                    UrlError::Unnamed(index + 1)
                });
            }
        }
        Ok(passed_on)
    }

    fn check_limited(&self) -> Result<(), UrlError> {
        for (parameter, variable, met, advice) in LIMITED {
            if let Some((setting, value)) = self.get(parameter, variable)
                && !met.iter().any(|met| met.eq_ignore_ascii_case(&value))
            {
                return Err(refused(setting, advice));
            }
        }
        Ok(())
    }

    /// A file that libpq uses unasked, if it is there.
    fn default_file(&self, name: &str) -> Option<PathBuf> {
        Some(Path::new(&(self.variable)("HOME")?).join(".postgresql").join(name)).filter(|path| path.exists())
    }

    fn with_tls(&self, options: PgConnectOptions) -> Result<PgConnectOptions, UrlError> {
        let root = self.get(ROOT_CERTIFICATE[0], "PGSSLROOTCERT").map(|(_, root)| root);
        let root = root.or_else(|| Some(self.default_file("root.crt")?.display().to_string()));
        let is_system = root.as_deref() == Some("system");
        let asked = match self.get(SSL_MODE[0], "PGSSLMODE") {
            Some((setting, mode)) => mode.parse().map_err(|_| {
                refused(setting, "it must be disable, allow, prefer, require, verify-ca or verify-full")
            })?,
            None if is_system => PgSslMode::VerifyFull,
            None => PgSslMode::Prefer,
        };
        let mode = match asked {
            PgSslMode::VerifyFull => asked,
            _ if is_system => return Err(refused("sslrootcert=system", "it needs sslmode=verify-full")),
            PgSslMode::Disable | PgSslMode::Allow | PgSslMode::Prefer => return Ok(options.ssl_mode(asked)),
            PgSslMode::Require if root.is_none() => return Ok(options.ssl_mode(asked)),
            // sqlx trusts the public authorities beside the given one, and from those anybody can get
            // a certificate for some name. So checking the issuer is worth nothing without the name.
            PgSslMode::Require | PgSslMode::VerifyCa => {
                tracing::info!(
                    "the database's certificate must also name its host; if it has another name, \
                     give that as `host` and the address as `hostaddr`"
                );
                PgSslMode::VerifyFull
            }
        };
        Ok(match root.filter(|_| !is_system) {
            Some(_) if self.default_file("root.crl").is_some() => {
                return Err(refused("~/.postgresql/root.crl", NO_REVOCATION));
            }
            Some(root) => options.ssl_mode(mode).ssl_root_cert(root),
            None => options.ssl_mode(mode).ssl_root_cert_from_pem(Vec::new()),
        })
    }
}

fn read_here() -> impl Iterator<Item = &'static str> {
    LIMITED.iter().map(|(name, ..)| *name).chain([SSL_MODE[0], ROOT_CERTIFICATE[0]])
}

/// Any other name may be the rest of a password with an unescaped `&`, and is not to be shown.
fn is_like_a_parameter(name: &str) -> bool {
    let listed = [PASSED_ON, WITHOUT_EFFECT, UNSUPPORTED].into_iter().flat_map(|list| list.split(' '));
    let name = name.to_lowercase();
    listed.chain(read_here()).any(|known| strsim::osa_distance(known, &name) <= (known.len() / 4).min(2))
}

fn refused(setting: &str, advice: &'static str) -> UrlError {
    UrlError::Refused { setting: setting.into(), advice }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The mode and the root certificate that a query and variables lead to, or else the refusal.
    fn outcome(query: &str, variables: &[(&str, &str)]) -> String {
        let variable = |name: &str| variables.iter().find(|(set, _)| *set == name).map(|(_, value)| value.to_string());
        match connect_options(&format!("postgres://hooke:hunter2@db/hooke?{query}"), variable) {
            Ok(options) => options.to_url_lossy().query().unwrap().to_owned(),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn what_cannot_be_enforced_is_refused_by_name() {
        for (parameter, variable, value) in [
            ("channel_binding", "PGCHANNELBINDING", "require"),
            ("require_auth", "PGREQUIREAUTH", "scram-sha-256"),
            ("gssencmode", "PGGSSENCMODE", "require"),
            ("requirepeer", "PGREQUIREPEER", "postgres"),
            ("sslcrl", "PGSSLCRL", "/list.crl"),
            ("sslcrldir", "PGSSLCRLDIR", "/lists"),
            ("sslcertmode", "PGSSLCERTMODE", "require"),
            ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", "TLSv1.3"),
            ("target_session_attrs", "PGTARGETSESSIONATTRS", "standby"),
            ("service", "PGSERVICE", "production"),
            ("sslmode", "PGSSLMODE", "verify_full"),
        ] {
            assert!(
                outcome(&format!("{parameter}={value}"), &[]).contains(&format!("{parameter} cannot")),
                "{parameter}"
            );
            assert!(outcome("", &[(variable, value)]).contains(&format!("{variable} cannot")), "{variable}");
        }
        assert!(outcome("", &[("PGREQUIRESSL", "1")]).contains("use sslmode"));
        assert!(outcome("sslmod=verify-full", &[]).contains("unknown parameter \"sslmod\""));
        assert!(outcome("sslmode=require&sslrootcert=system", &[]).contains("needs sslmode=verify-full"));
        assert!(!outcome("sslpassword=hunter2", &[]).contains("hunter2"));
    }

    #[test]
    fn an_unknown_name_is_shown_only_if_it_is_like_a_parameter() {
        for name in ["sslMode", "ssl_mode", "prot", "oauth_issuer"] {
            assert!(outcome(&format!("{name}=1"), &[]).contains(&format!("{name:?}")), "{name}");
        }
        for query in ["password=open&sesame", "password=open&sesame=1", "password=open&password-sesame"] {
            let refusal = outcome(query, &[]);
            assert!(refusal.contains("parameter number 2") && !refusal.contains("sesame"), "{refusal}");
        }
    }

    #[test]
    fn what_holds_anyway_passes_and_the_url_wins_over_a_variable() {
        let query = "channel_binding=prefer&gssencmode=disable&ssl_min_protocol_version=TLSv1.2\
                     &target_session_attrs=read-write&connect_timeout=5&sslcrl=&sslmode=disable";
        let variables = [("PGCHANNELBINDING", "require"), ("PGSSLCRL", "/list.crl"), ("PGSSLMODE", "require")];
        assert!(outcome(query, &variables).starts_with("sslmode=disable"));
        let options = connect_options("postgres:///a?user=b%20c%2B&port=7&options=-c%20x%3D1", |_| None).unwrap();
        assert_eq!((options.get_username(), options.get_port()), ("b c+", 7));
        assert!(options.get_options().unwrap().ends_with("-c x=1"));
    }

    #[test]
    fn a_root_certificate_is_checked_wherever_libpq_checks_it() {
        for (query, variables, mode) in [
            ("", &[][..], "prefer"),
            ("sslmode=require", &[], "require"),
            ("ssl=true", &[], "require"),
            ("requiressl=1", &[], "require"),
            ("sslmode=require&sslrootcert=/ca.crt", &[], "verify-full"),
            ("", &[("PGSSLMODE", "require"), ("PGSSLROOTCERT", "/ca.crt")], "verify-full"),
            ("sslmode=verify-ca&sslrootcert=/ca.crt", &[], "verify-full"),
            ("sslrootcert=system", &[], "verify-full"),
        ] {
            assert!(outcome(query, variables).starts_with(&format!("sslmode={mode}&")), "{query} {variables:?}");
        }
        let home = tempfile::tempdir().unwrap();
        let (files, variables) = (home.path().join(".postgresql"), [("HOME", home.path().to_str().unwrap())]);
        std::fs::create_dir(&files).unwrap();
        std::fs::write(files.join("root.crt"), "").unwrap();
        let verified = outcome("sslmode=require", &variables);
        assert!(verified.starts_with("sslmode=verify-full") && verified.contains("root.crt"), "{verified}");
        std::fs::write(files.join("root.crl"), "").unwrap();
        assert!(outcome("sslmode=require", &variables).contains("root.crl cannot"));
    }
}
