//! One ZooKeeper session, and the few kinds of request that are made in it.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::net::{IpAddr, Ipv4Addr};
use std::path::Path;
use std::time::{Duration, Instant};

use executor_runtime::net::rustls::crypto::CryptoProvider;
use jiff::Timestamp;
use tokio::net::{UdpSocket, lookup_host};
use zookeeper_client::{
    Acls, AddWatchMode, Client, CreateMode, Error, MultiReadResult, MultiWriteError,
    MultiWriteResult, PersistentWatcher, Stat, TlsOptions,
};

use super::config::{Section, Tls};
use super::layout::{Layout, Name, Znode, instance_id};
use super::lease::Reading;
use super::ledger::Member;
use super::mirror::{Found, Read};
use super::node::Failure;
use super::tree::Stamp;
use super::txn::{Change, Op};

/// ZooKeeper drops the connection for a request of `jute.maxbuffer`, 1 MB by default.
const MAX_REQUEST_BYTES: usize = 1_000_000;
/// What an operation takes besides its path and data, at most.
const OP_BYTES: usize = 64;
/// A server that is silent for this long, or for a fifth of the session, is given up for another.
const LONGEST_SILENCE: Duration = Duration::from_secs(5);
/// For making a session, which the library would otherwise try for all of its time-out in silence.
const CONNECT_LIMIT: Duration = Duration::from_secs(10);

pub(crate) struct Connection {
    pub(crate) client: Client,
    pub(crate) id: Name,
    layout: Layout,
    acls: Acls<'static>,
}

/// What a request was overtaken by. Whether it was carried out is unknown.
pub(crate) type Lost = Error;

impl Connection {
    pub(crate) async fn open(section: &Section, layout: Layout) -> Result<Self, String> {
        let mut connector = Client::connector()
            .with_session_timeout(section.session_timeout)
            .with_connection_timeout(LONGEST_SILENCE.min(section.session_timeout / 5));
        let mut acls = Acls::anyone_all();
        if let Some(digest) = &section.digest {
            connector = connector.with_auth("digest", digest.expose().as_bytes());
            acls = Acls::creator_all();
        }
        // The library takes them in order, so all nodes would go to the first.
        let mut servers = section.servers.clone();
        fastrand::shuffle(&mut servers);
        let cluster = servers.join(",");
        let tls = section
            .tls
            .clone()
            .map(|tls| tokio::task::spawn_blocking(move || tls_options(&tls)));
        let connect = async {
            match tls {
                Some(options) => {
                    let options = options.await.map_err(|error| error.to_string())??;
                    Ok(connector.with_tls(options).secure_connect(&cluster).await)
                }
                None => Ok::<_, String>(connector.connect(&cluster).await),
            }
        };
        let client = match tokio::time::timeout(CONNECT_LIMIT, connect)
            .await
            .unwrap_or(Ok(Err(Error::Timeout)))?
        {
            Ok(client) => client,
            Err(Error::Timeout) => {
                return Err(format!(
                    "none of {} gives a session",
                    section.servers.join(", ")
                ));
            }
            Err(error) => return Err(explain(&error)),
        };
        let ip = match section.ip {
            Some(ip) => ip,
            None => own_address(&servers)
                .await
                .ok_or("this node's address is unknown; set `scheduler.ip`")?,
        };
        let id = instance_id(&ip.to_string(), client.session_id().0);
        Ok(Self {
            client,
            id,
            layout,
            acls,
        })
    }

    /// Watches both trees and becomes a member. Gives the zxid of that, which is below any token to come.
    pub(crate) async fn register(
        &self,
        member: &Member,
    ) -> Result<([PersistentWatcher; 2], u64), Error> {
        let Self {
            client,
            layout,
            acls,
            ..
        } = self;
        let directories = [
            layout.namespace.clone(),
            layout.path(&Znode::Members),
            layout.path(&Znode::Jobs),
        ];
        for directory in directories {
            // Creating needs a permission on the parent that may be withheld once the directory is there.
            if client.check_stat(&directory).await?.is_none() {
                client
                    .mkdir(&directory, &CreateMode::Persistent.with_acls(*acls))
                    .await?;
            }
        }
        let watch = |path| client.watch(path, AddWatchMode::PersistentRecursive);
        let watchers = [
            watch(&layout.namespace).await?,
            watch(&layout.ledger).await?,
        ];
        let (path, options) = (self.member_path(), CreateMode::Ephemeral.with_acls(*acls));
        let (stat, _) = client.create(&path, &encode(member), &options).await?;
        Ok((watchers, stamp(&stat).created_zxid))
    }

    fn member_path(&self) -> String {
        self.layout.path(&Znode::Member(self.id.clone()))
    }

    /// A write, since a server that has lost its quorum may still answer a read. Whatever is read after it
    /// is at least as new.
    pub(crate) fn heartbeat(
        &self,
        member: &Member,
    ) -> impl Future<Output = Result<Reading, Error>> + Send + use<'_> {
        let sent = Instant::now();
        let mut writer = self.client.new_multi_writer();
        let added = writer.add_set_data(&self.member_path(), &encode(member), None);
        let reply = writer.commit();
        async move {
            added?;
            let time = stamps(&reply.await?)
                .first()
                .copied()
                .unwrap_or_default()
                .modified;
            Ok(Reading {
                time,
                sent,
                answered: Instant::now(),
            })
        }
    }

    /// Sends the request at once, as do the others here, so they are answered in the order of the calls.
    pub(crate) fn read(
        &self,
        reads: &[Read],
    ) -> impl Future<Output = Result<Vec<Result<Option<Found>, String>>, Lost>> + Send + use<'_>
    {
        let mut reader = self.client.new_multi_reader();
        let added: Result<(), Error> = reads.iter().try_for_each(|read| {
            let path = self.layout.path(&read.znode);
            reader.add_get_data(&path)?;
            if read.with_children {
                reader.add_get_children(&path)
            } else {
                Ok(())
            }
        });
        let (reply, with_children): (_, Vec<_>) = (
            reader.commit(),
            reads.iter().map(|read| read.with_children).collect(),
        );
        async move {
            added?;
            let mut results = reply.await?.into_iter();
            let answer = |with_children: bool| {
                let (data, children) = (
                    results.next(),
                    with_children.then(|| results.next()).flatten(),
                );
                let children = match children {
                    Some(MultiReadResult::Children { children }) => children,
                    _ => Vec::new(),
                };
                match data {
                    Some(MultiReadResult::Data { data, stat }) => Ok(Some(Found {
                        data,
                        stamp: stamp(&stat),
                        children,
                    })),
                    Some(MultiReadResult::Error { err: Error::NoNode }) => Ok(None),
                    Some(MultiReadResult::Error { err }) => Err(explain(&err)),
                    _ => Err("the server's answer has no data".to_owned()),
                }
            };
            Ok(with_children.into_iter().map(answer).collect())
        }
    }

    pub(crate) fn write(
        &self,
        ops: &[Op],
    ) -> impl Future<Output = Result<Result<Vec<Stamp>, Failure>, Lost>> + Send + use<'_> {
        let (mut writer, mut bytes) = (self.client.new_multi_writer(), 0);
        let added = ops.iter().try_for_each(|Op { znode, change }| {
            let path = self.layout.path(znode);
            let data = match change {
                Change::Create { body, .. } | Change::Set { body, .. } => body.encode(),
                Change::Delete { .. } | Change::Check { .. } => Vec::new(),
            };
            bytes += OP_BYTES + path.len() + data.len();
            match *change {
                _ if bytes > MAX_REQUEST_BYTES => {
                    Err(Error::BadArguments(&"the transaction is larger than 1 MB"))
                }
                Change::Create { ephemeral, .. } => {
                    let mode = if ephemeral {
                        CreateMode::Ephemeral
                    } else {
                        CreateMode::Persistent
                    };
                    writer.add_create(&path, &data, &mode.with_acls(self.acls))
                }
                Change::Set { version, .. } => writer.add_set_data(&path, &data, Some(version)),
                Change::Delete { version } => writer.add_delete(&path, version),
                Change::Check { version } => writer.add_check_version(&path, version),
            }
        });
        let reply = added.map(|()| writer.commit());
        async move {
            let error = match reply {
                Ok(reply) => match reply.await {
                    Ok(results) => return Ok(Ok(stamps(&results))),
                    Err(
                        MultiWriteError::OperationFailed { source, .. }
                        | MultiWriteError::RequestFailed { source },
                    ) => source,
                },
                Err(error) => error,
            };
            match error {
                Error::NoNode | Error::NodeExists | Error::BadVersion | Error::NotEmpty => {
                    Ok(Err(Failure::Conflict))
                }
                Error::NoAuth
                | Error::InvalidAcl
                | Error::QuotaExceeded
                | Error::Throttled
                | Error::BadArguments(_)
                | Error::NoChildrenForEphemerals => Ok(Err(Failure::Refused(explain(&error)))),
                lost => Err(lost),
            }
        }
    }
}

pub(crate) fn explain(error: &Error) -> String {
    match error {
        Error::NoAuth | Error::AuthFailed | Error::InvalidAcl => {
            format!(
                "{error}; check `scheduler.digest`, and that `scheduler.ledger` is a path that it may create"
            )
        }
        Error::Unimplemented => format!("{error}; ZooKeeper 3.6 or later is needed"),
        _ => error.to_string(),
    }
}

fn encode(member: &Member) -> Vec<u8> {
    serde_json::to_vec(member).expect("a member is text and numbers")
}

fn stamp(stat: &Stat) -> Stamp {
    let time = |millis| Timestamp::from_millisecond(millis).unwrap_or_default();
    Stamp {
        version: stat.version,
        created_zxid: stat.czxid.cast_unsigned(),
        modified_zxid: stat.mzxid.cast_unsigned(),
        created: time(stat.ctime),
        modified: time(stat.mtime),
    }
}

fn stamps(results: &[MultiWriteResult]) -> Vec<Stamp> {
    let of_set = |result: &MultiWriteResult| match result {
        MultiWriteResult::SetData { stat } => Some(stamp(stat)),
        _ => None,
    };
    results.iter().filter_map(of_set).collect()
}

/// The library takes no provider but the process's. With none, it would install one, or panic if the build has two.
pub(crate) fn check_tls_provider() -> Result<(), &'static str> {
    CryptoProvider::get_default().map(drop).ok_or(
        "`scheduler.tls` needs the process's default rustls provider, and there is none. Begin `main` with \
         `let _ = executor_runtime::net::rustls::crypto::aws_lc_rs::default_provider().install_default();`",
    )
}

fn tls_options(tls: &Tls) -> Result<TlsOptions, String> {
    let read = |path: &Path| {
        std::fs::read_to_string(path)
            .map_err(|error| format!("scheduler.tls: {}: {error}", path.display()))
    };
    let unusable = |error| format!("scheduler.tls: {error}");
    let options = TlsOptions::new()
        .with_pem_ca(&read(&tls.ca)?)
        .map_err(unusable)?;
    match tls.cert.as_deref().zip(tls.key.as_deref()) {
        Some((cert, key)) => options
            .with_pem_identity(&read(cert)?, &read(key)?)
            .map_err(unusable),
        None => Ok(options),
    }
}

/// The address that routes to the ensemble. Nothing is sent to find it.
async fn own_address(servers: &[String]) -> Option<Ipv4Addr> {
    let mut only_v6 = None;
    for server in servers {
        for address in lookup_host(server).await.into_iter().flatten() {
            let Ok(socket) = UdpSocket::bind(if address.is_ipv4() {
                "0.0.0.0:0"
            } else {
                "[::]:0"
            })
            .await
            else {
                continue;
            };
            match socket
                .connect(address)
                .await
                .and_then(|()| socket.local_addr())
                .map(|local| local.ip())
            {
                Ok(IpAddr::V4(ip)) => return Some(ip),
                Ok(IpAddr::V6(ip)) => only_v6 = Some(ip),
                Err(_) => {}
            }
        }
    }
    // Java recognises a server only by an IPv4 address, so one is made up in the reserved range.
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(only_v6?);
    Some(Ipv4Addr::from_bits(hash as u32 | 0xf000_0000))
}
