//! The certificate of the executor's own port.

use std::path::Path;

use executor_runtime::net::rustls::ServerConfig;
use executor_runtime::net::rustls::pki_types::pem::{self, PemObject};
use executor_runtime::net::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use executor_runtime::net::tls_provider;

pub(super) fn load(cert: &Path, key: &Path) -> Result<ServerConfig, String> {
    let unreadable = |setting: &str, path: &Path, error: pem::Error| {
        format!(
            "`scheduler.{setting}`: cannot read {} as PEM: {error}",
            path.display()
        )
    };
    let chain = CertificateDer::pem_file_iter(cert)
        .and_then(Iterator::collect)
        .map_err(|error| unreadable("tls_cert", cert, error))?;
    let key =
        PrivateKeyDer::from_pem_file(key).map_err(|error| unreadable("tls_key", key, error))?;
    ServerConfig::builder_with_provider(tls_provider())
        .with_safe_default_protocol_versions()
        .and_then(|config| config.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|error| {
            format!("`scheduler.tls_cert` and `tls_key` are not a usable pair: {error}")
        })
}
