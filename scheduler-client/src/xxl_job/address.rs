//! The address under which the admins know this executor.

use std::io;
use std::net::{IpAddr, SocketAddr, UdpSocket};

use executor_runtime::net::reqwest::Url;
use tokio::net::lookup_host;

use super::settings::{Settings, bracketed};

/// The address to register. `port` is where the routes are served, unless they are only mounted.
pub(super) async fn advertised(
    settings: &Settings,
    port: Option<SocketAddr>,
) -> io::Result<String> {
    if let Some(address) = &settings.address {
        return Ok(address.clone());
    }
    let port = port.expect("the settings have an `address` or a `listen`");
    let host = match &settings.ip {
        Some(ip) => ip.clone(),
        None if port.ip().is_unspecified() => {
            toward(&settings.admins, port.ip()).await?.to_string()
        }
        None => port.ip().to_string(),
    };
    let scheme = if settings.tls.is_some() {
        "https"
    } else {
        "http"
    };
    // With the closing slash, as Java's executor writes it: the admin compares the strings.
    Ok(format!("{scheme}://{}:{}/", bracketed(&host), port.port()))
}

/// This machine's address on its route to the admins. Loopback would do only for a local admin.
async fn toward(admins: &[Url], any: IpAddr) -> io::Result<IpAddr> {
    let mut found = Err(io::Error::other("no admin is configured"));
    for admin in admins {
        found = match source_toward(admin, any).await {
            Ok(source) if !source.is_loopback() => return Ok(source),
            other => found.or(other),
        };
    }
    found
}

async fn source_toward(admin: &Url, any: IpAddr) -> io::Result<IpAddr> {
    let host = admin.host_str().unwrap_or_default();
    let mut source = Err(io::Error::other(format!("{host} has no address")));
    for target in lookup_host(format!("{host}:1")).await? {
        // Connecting a datagram socket picks the route, and sends nothing.
        source = source.or_else(|_| {
            let socket = UdpSocket::bind((any, 0))?;
            socket.connect(target)?;
            Ok(socket.local_addr()?.ip().to_canonical())
        });
    }
    source
}
