//! The TOML file, and what stops a server from starting.

use koblitz_chain::Network;
use koblitz_server::{Config, Error, Server};

use crate::support::*;

fn read(content: impl AsRef<[u8]>) -> Result<Config, Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    Config::from_file(file)
}

#[test]
fn a_file_from_windows_is_read_and_its_paths_start_at_its_folder() {
    let config =
        read("\u{feff}index = 'ix'\r\nnetwork = 'signet'\r\n[limits]\r\nlabels = 20\r\n").unwrap();
    assert_eq!(config.index, Some(std::env::temp_dir().join("ix")));
    assert_eq!((config.network, config.limits.labels), (Some(Network::Signet), 20));
    assert!(config.listen.iter().all(|address| address.ip().is_loopback()));
}

#[test]
fn the_manuals_example_states_the_default_limits() {
    let settings = |page: &str| {
        let block = page.split("```toml").nth(1).unwrap().split("```").next().unwrap();
        read(block).unwrap()
    };
    assert!(settings(include_str!("../../../../docs/guides/server.md")).node.is_some());
    assert_eq!(
        format!("{:?}", settings(include_str!("../../../../docs/server.md")).limits),
        format!("{:?}", Config::default().limits)
    );
}

#[test]
fn a_fault_in_the_file_names_its_line_and_quotes_no_password() {
    for (content, words) in [
        (&b"index = 'a'\nauth = 'me:hunter2'"[..], "line 2: unknown field `auth`"),
        (b"\n\nnode = http://me:hunter2@host", "line 3: "),
        (b"listen = ['localhost']", "line 1: invalid socket address"),
        (b"[limits]\nlabels = -1", "line 2: "),
        (b"\xff\xfei\0n\0", "not UTF-8"),
    ] {
        let error = read(content).unwrap_err().to_string();
        assert!(error.contains(words) && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn a_server_that_cannot_work_does_not_start() {
    let running = serve(|_| {});
    let refusal = |change: &dyn Fn(&mut Config), words: &str| {
        let mut config = bundled();
        change(&mut config);
        let error = Server::start(config).unwrap_err().to_string();
        assert!(error.contains(words) && !error.contains("hunter2"), "{error}");
    };
    refusal(&|c| c.index = None, "no index");
    refusal(&|c| c.index = Some(env!("CARGO_MANIFEST_DIR").into()), "not an index");
    refusal(&|c| c.listen.clear(), "no address");
    refusal(&|c| c.listen = running.tcp_addresses().into(), "cannot listen on 127.0.0.1:");
    refusal(&|c| c.tls_listen = c.listen.clone(), "go together");
    refusal(&|c| c.limits.batch = 0, "limits.batch must be from 1");
    refusal(&|c| c.backend = Some("abacus".into()), "backend: ");
    refusal(
        &|c| c.network = Some(Network::Mainnet),
        "on regtest, but the configuration is on mainnet",
    );
    refusal(&|c| c.electrum = Some("http://127.0.0.1:1".into()), "tcp://HOST:PORT");
    refusal(&|c| c.electrum = Some("ssl://me:hunter2@127.0.0.1:1".into()), "ssl://HOST:PORT");
    refusal(&|c| c.electrum_cert = Some("cert.pem".into()), "no ssl:// address");
    refusal(&|c| c.zmq = Some("tcp://127.0.0.1:1".into()), "no node");
    refusal(&|c| (c.node, c.zmq) = (Some("x".into()), Some("28332".into())), "zmq: expected");
    refusal(&|c| c.node = Some("http://me:hunter2@127.0.0.1:1".into()), "cookie");
    let dir = tempfile::tempdir().unwrap();
    let table = Table::new(dir.path(), 10, 1);
    refusal(&|c| c.index = Some(table.dir.clone()), "the setting `network`");
}
